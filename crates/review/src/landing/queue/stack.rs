//! Putting the changes of a batch on top of one another.

use px_git::{BranchName, CommitId, NewCommit, Pick, RepoPath};

use super::entry::Entry;
use crate::landing::landings;
use crate::model::{Gate, Result};
use crate::workspace::Workspaces;

pub(super) struct Stack {
    pub(super) base: CommitId,
    /// Each change with the commit that it has here, from the bottom.
    pub(super) layers: Vec<(Entry, CommitId)>,
    /// Those that have landed, or that do not fit on the base alone. They are their owners' business.
    pub(super) outdated: Vec<Entry>,
}

impl Stack {
    /// Leaves out each entry that does not fit on those before it.
    pub(super) fn of(
        workspaces: &Workspaces,
        branch: &BranchName,
        entries: &[Entry],
    ) -> Result<Self> {
        let repo = &workspaces.repo;
        let mut stack =
            Self { base: repo.branch_tip(branch)?, layers: Vec::new(), outdated: Vec::new() };
        let has_landed =
            |name: &str| landings::on_branch(repo, name, branch).is_ok_and(|it| it.is_some());
        for entry in entries {
            let is_below = |name: &String| stack.layers.iter().any(|(it, _)| it.name == *name);
            if has_landed(&entry.name) {
                stack.outdated.push(entry.clone());
            } else if entry.after.iter().all(|name| is_below(name) || has_landed(name)) {
                match carried(workspaces, entry, stack.tip())? {
                    Some(commit) => stack.layers.push((entry.clone(), commit)),
                    None if stack.layers.is_empty() => stack.outdated.push(entry.clone()),
                    None => {}
                }
            }
        }
        Ok(stack)
    }

    pub(super) fn tip(&self) -> CommitId {
        self.layers.last().map_or(self.base, |(_, commit)| *commit)
    }

    /// The last commit and the gates of the lowest `count` changes.
    pub(super) fn lowest(&self, count: usize) -> (CommitId, Vec<Gate>) {
        (self.layers[count - 1].1, self.gates(count))
    }

    /// The gates of the lowest `count` changes.
    pub(super) fn gates(&self, count: usize) -> Vec<Gate> {
        let all: Vec<_> =
            self.layers[..count].iter().flat_map(|(entry, _)| entry.gates()).collect();
        Gate::union(all.iter())
    }
}

/// The commits of `entry` on `onto`, if that is the same change under the same rules. Its checks and
/// its approval then still hold.
fn carried(workspaces: &Workspaces, entry: &Entry, onto: CommitId) -> Result<Option<CommitId>> {
    if entry.base == onto {
        return Ok(Some(entry.commit));
    }
    let repo = &workspaces.repo;
    let paths = |old, new| -> Result<Vec<RepoPath>> {
        Ok(repo.changes(old, new)?.into_iter().map(|change| change.path).collect())
    };
    let old_base = repo.tree_of(entry.base)?;
    let new_base = repo.tree_of(onto)?;
    let own = repo.tree_of(entry.commit)?;
    let is_rule = |path: &RepoPath| entry.rules.iter().any(|rule| path.is_within(rule));
    if paths(old_base, new_base)?.iter().any(is_rule) {
        return Ok(None);
    }
    let Pick::Clean(merged) = repo.merge_trees(old_base, new_base, own)? else { return Ok(None) };
    // Git follows a rename, which may lead to a path that the checks would refuse.
    let checked = paths(old_base, own)?;
    if merged == new_base || paths(new_base, merged)?.iter().any(|path| !checked.contains(path)) {
        return Ok(None);
    }

    let mut tip = onto;
    for commit in repo.range(&[entry.base], entry.commit)? {
        let tree = match commit.id == entry.commit {
            true => merged,
            false => match repo.pick(&commit, repo.tree_of(tip)?, &[])? {
                Pick::Clean(tree) => tree,
                Pick::Conflict(_) => return Ok(None),
            },
        };
        let new = NewCommit::new(tree, tip, commit.message.clone()).authored_like(&commit);
        tip = repo.write_commit(new, &workspaces.clock.now())?;
    }
    Ok(Some(tip))
}

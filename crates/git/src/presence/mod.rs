//! Which commits of one branch another already has, under whatever id.
//!
//! A wrong "present" drops a fix without a trace, so every rule here answers "missing" in doubt.

mod contained;
mod delta;
mod matching;
mod message;
mod sides;
mod tip;
mod undone;
mod verdict;

use std::collections::HashMap;

use self::delta::Delta;
use self::sides::Sides;
use self::tip::Tip;
pub use self::verdict::{Evidence, Presence};
use crate::{Change, Commit, CommitId, PathRemap, Repo, Result};

/// A commit of the source, and what the target knows of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceCommit {
    /// The commit.
    pub commit: Commit,
    /// What it changes, under the source's paths.
    pub changes: Vec<Change>,
    /// Whether the target has it.
    pub presence: Presence,
    /// The earlier commit of the same range that this one exactly undoes.
    pub reverts: Option<CommitId>,
}

impl SourceCommit {
    /// `commit` as one change from `parent`, which need not be a parent of its own.
    pub fn since(
        repo: &Repo,
        parent: CommitId,
        mut commit: Commit,
        presence: Presence,
    ) -> Result<Self> {
        commit.parents = vec![parent];
        Ok(Self { changes: repo.changes_of(&commit)?, commit, presence, reverts: None })
    }

    /// A commit that the target has in its own history.
    pub fn ancestor(commit: Commit) -> Self {
        let presence = Presence::Present { evidence: Evidence::Ancestor, by: commit.id };
        Self { commit, changes: Vec::new(), presence, reverts: None }
    }
}

/// The commits that a source has and a target's history lacks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Those that are not merges, oldest first.
    pub commits: Vec<SourceCommit>,
    /// How many are merges.
    pub merges: usize,
}

/// How to compare two branches.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompareOptions {
    /// Paths that the target has under other names.
    pub remaps: Vec<PathRemap>,
    /// Another branch whose commits count as the target's.
    pub also_target: Option<CommitId>,
    /// If only these commits are asked about, the answer may leave others out, which is quicker.
    pub only: Vec<CommitId>,
}

impl Repo {
    /// Finds, for each commit that `source` has and `target` lacks, whether its change is there
    /// all the same.
    pub fn compare(
        &self,
        source: CommitId,
        target: CommitId,
        options: &CompareOptions,
    ) -> Result<Comparison> {
        let targets: Vec<_> = options.also_target.into_iter().chain([target]).collect();
        let span = self.span(&targets, source)?;
        // Only a range that runs back to the start of its history can lack a merge base.
        if self.is_shallow() || span.has_a_root() {
            self.merge_base(source, target)?;
        }
        let (source_merges, all): (Vec<_>, Vec<_>) =
            span.in_order().into_iter().partition(|id| span.is_merge(*id));
        let is_narrow =
            !options.only.is_empty() && !options.only.iter().any(|id| span.is_merge(*id));
        let asked = all.iter().filter(|id| !is_narrow || options.only.contains(id));
        let asked = self.commits(asked.copied())?;

        // Hiding the source itself would walk all of it again.
        let mut hidden = span.boundary();
        let mut target_commits = Vec::new();
        for tip in targets {
            target_commits.extend(self.range(&hidden, tip)?);
            hidden.push(tip);
        }

        let source_commits;
        let mut sides = Sides {
            repo: self,
            source: Delta::all(self, &asked, &options.remaps)?,
            source_merges,
            target: Delta::all(self, &target_commits, &[])?,
            touching: HashMap::new(),
        };
        for (index, delta) in sides.target.iter().enumerate() {
            for change in &delta.changes {
                sides.touching.entry(change.path.clone()).or_default().push(index);
            }
        }

        let tip = Tip::new(self, self.tree_of(target)?, &options.remaps);
        let mut presence = judge(&sides, &tip)?;
        // Other source commits can only take a copy away from these, and not one that names them.
        let is_sure = |it: &Presence| {
            matches!(it, Presence::Missing | Presence::Present { evidence: Evidence::Trailer, .. })
        };
        if is_narrow && !presence.iter().all(is_sure) {
            source_commits = self.commits(all)?;
            sides.source = Delta::all(self, &source_commits, &options.remaps)?;
            presence = judge(&sides, &tip)?;
        }
        let reverts = undone::within_source(&sides)?;

        let merges = sides.source_merges.len();
        let commits = sides.source.into_iter().zip(presence).zip(reverts);
        let commits = commits.map(|((delta, presence), reverts)| SourceCommit {
            commit: delta.commit.clone(),
            changes: delta.original.unwrap_or(delta.changes),
            presence,
            reverts,
        });
        Ok(Comparison { commits: commits.collect(), merges })
    }
}

fn judge(sides: &Sides<'_>, tip: &Tip<'_>) -> Result<Vec<Presence>> {
    let mut presence = undone::settle(sides, &matching::find(sides)?, tip)?;
    contained::find(sides, &mut presence, tip)?;
    Ok(presence)
}

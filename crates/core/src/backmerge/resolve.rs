//! Resolving a conflict with no model. Each rule takes the files that those before it have left.

use px_agents::text::one_line;
use px_git::{Conflict, ConflictedFile, Entry, PathRemap, Pick, RepoPath, TreeId};
use px_review::PathSet;

use super::bump::Bump;
use super::carry::Carry;
use super::{mergiraf, regenerate, resolutions};
use crate::Result;

#[derive(Clone)]
struct Progress {
    /// With only the files that are still open.
    conflict: Conflict,
    rules: Vec<String>,
}

/// The resolved tree and the names of the rules that served, if no file is left open.
pub(super) async fn resolve(
    carry: &Carry<'_>,
    conflict: &Conflict,
) -> Result<Option<(TreeId, String)>> {
    let repo = &carry.plan.repo;
    let target = repo.tree_of(carry.tip)?;
    if conflict.files.is_empty() {
        return Ok(None);
    }
    if let Some(tree) = as_for_another_target(carry, conflict, target)? {
        return Ok(Some((tree, "another target's resolution".into())));
    }
    let mut progress = Progress { conflict: conflict.clone(), rules: Vec::new() };
    progress.take(carry, "rerere", |file| Ok(repo.recorded_resolution(file)?))?;
    progress.do_without_repeated_edits(carry, target)?;

    let generated = PathSet::new(carry.plan.config.regenerate.iter().map(|rule| &rule.path))?;
    // A package manager's files are left to it, unless the user has named a command for them.
    let mut open = progress.conflict.paths();
    open.retain(|path| !generated.contains(path));
    let bumps = Bump::all(repo, &carry.source.changes, target, &open)?;
    if !bumps.is_empty()
        && let Some(resolved) = finish(carry, progress.clone(), &generated, &bumps).await?
    {
        return Ok(Some(resolved));
    }
    // It may be absent or offline. Merged lines will then do, if they leave no module behind.
    let Some((tree, rules)) = finish(carry, progress, &generated, &[]).await? else {
        return Ok(None);
    };
    for bump in &bumps {
        if !regenerate::is_met(carry, bump, tree)? {
            return Ok(None);
        }
    }
    Ok(Some((tree, rules)))
}

/// Applies the rules that make new content. `generated` are the paths of the user's commands.
async fn finish(
    carry: &Carry<'_>,
    mut progress: Progress,
    generated: &PathSet,
    bumps: &[Bump],
) -> Result<Option<(TreeId, String)>> {
    let repo = &carry.plan.repo;
    let target = repo.tree_of(carry.tip)?;
    for bump in bumps {
        let Conflict { tree, files, .. } = &mut progress.conflict;
        *tree = bump.as_on_the_target(repo, *tree, target, files)?;
    }
    progress.take(carry, "edits that only touch", |file| {
        match repo.merges_as_text(target, &file.path)? {
            true => Ok(repo.merge_touching(file)?),
            false => Ok(None),
        }
    })?;
    let mut stale = progress.conflict.files.clone();
    stale.retain(|file| file.ours.is_some() && generated.contains(&file.path));
    progress.take(carry, "regeneration", |file| Ok(file.ours.filter(|_| stale.contains(file))))?;

    let Progress { conflict: open, mut rules } = progress;
    let mut tree = Some(open.tree);
    if !open.files.is_empty() {
        tree =
            mergiraf::resolve(&carry.plan.context, repo, target, &open, &carry.files.path).await?;
        rules.push("mergiraf".into());
    }
    rules.extend(bumps.iter().map(ToString::to_string));
    if carry.plan.options.dry_run && !(bumps.is_empty() && stale.is_empty()) {
        return Ok(tree.map(|tree| (tree, rules.join(", "))));
    }
    // Commands read the other files, so they run when those have no markers left.
    for bump in bumps {
        let Some(merged) = tree else { break };
        tree = regenerate::by_package_manager(carry, merged, bump).await?;
    }
    if let Some(merged) = tree.filter(|_| !stale.is_empty()) {
        tree = regenerate::by_users_rules(carry, merged, &stale).await?;
    }
    // A guess that changes nothing is no proof that the target has the change.
    Ok(tree.filter(|tree| *tree != target).map(|tree| (tree, rules.join(", "))))
}

impl Progress {
    fn take(
        &mut self,
        carry: &Carry<'_>,
        name: &str,
        rule: impl Fn(&ConflictedFile) -> Result<Option<Entry>>,
    ) -> Result<()> {
        let mut edits = Vec::new();
        for file in std::mem::take(&mut self.conflict.files) {
            match rule(&file)? {
                Some(entry) => edits.push((file.path, Some(entry))),
                None => self.conflict.files.push(file),
            }
        }
        self.rules.extend((!edits.is_empty()).then(|| name.into()));
        self.conflict.tree = carry.plan.repo.edit_tree(self.conflict.tree, &edits)?;
        Ok(())
    }

    fn do_without_repeated_edits(&mut self, carry: &Carry<'_>, target: TreeId) -> Result<()> {
        let repo = &carry.plan.repo;
        let changes = &carry.source.changes;
        let paths = repo.repeated_edits(&self.conflict, changes, target, &carry.setup.remaps)?;
        if !paths.is_empty() {
            let list = one_line(&RepoPath::list(&paths));
            self.rules.push(format!("leaving out the same edit in {list}, which the target lacks"));
            self.conflict.files.retain(|file| !paths.contains(&file.path));
            let edits: Vec<_> = paths.into_iter().map(|path| (path, None)).collect();
            self.conflict.tree = repo.edit_tree(self.conflict.tree, &edits)?;
        }
        Ok(())
    }
}

/// The other target may have done without a file. So each that conflicts here must change, and each
/// that git has merged here stays as it is.
fn as_for_another_target(
    carry: &Carry<'_>,
    conflict: &Conflict,
    target: TreeId,
) -> Result<Option<TreeId>> {
    let repo = &carry.plan.repo;
    let open = conflict.paths();
    let is_merged = |path: &RepoPath| {
        let mut changed = carry.source.changes.iter();
        !open.contains(path)
            && changed.any(|it| PathRemap::apply(&carry.setup.remaps, &it.path) == *path)
    };
    for other in resolutions::for_other_targets(carry.plan, carry.source.commit.id)? {
        if let Pick::Clean(tree) = repo.pick(&other, target, &[])?
            && let changes = repo.changes(target, tree)?
            && open.iter().all(|path| changes.iter().any(|it| it.path == *path))
        {
            let merged =
                repo.changes(tree, conflict.tree)?.into_iter().filter(|it| is_merged(&it.path));
            let merged: Vec<_> = merged.map(|change| (change.path, change.new)).collect();
            return Ok(Some(repo.edit_tree(tree, &merged)?));
        }
    }
    Ok(None)
}

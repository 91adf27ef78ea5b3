//! Resolving a conflict with no model. Each rule takes the files that those before it have left.

use px_agents::text::{ending, one_line};
use px_git::{Conflict, ConflictedFile, Entry, PathRemap, Pick, RepoPath, TreeId};
use px_review::{Gate, PathSet};

use super::carry::Carry;
use super::{mergiraf, resolutions};
use crate::Result;

struct Progress {
    /// With only the files that are still open.
    conflict: Conflict,
    rules: Vec<&'static str>,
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
    progress.take(carry, "edits that only touch", |file| {
        match repo.merges_as_text(target, &file.path)? {
            true => Ok(repo.merge_touching(file)?),
            false => Ok(None),
        }
    })?;

    // Generators read the other files, so they run when those have no markers left.
    let mut commands = Vec::new();
    let mut generated = Vec::new();
    for rule in &carry.plan.config.regenerate {
        let paths = PathSet::new([&rule.path])?;
        let is_open = progress.conflict.files.iter().any(|file| paths.contains(&file.path));
        let ours = |file: &ConflictedFile| Ok(file.ours.filter(|_| paths.contains(&file.path)));
        progress.take(carry, "regeneration", ours)?;
        if is_open {
            commands.push(
                Gate::new("regenerate", &rule.command)
                    .within(carry.plan.config.verify_timeout_seconds),
            );
            generated.push(&rule.path);
        }
    }
    let Progress { conflict: open, mut rules } = progress;
    let mut tree = Some(open.tree);
    if !open.files.is_empty() {
        tree =
            mergiraf::resolve(&carry.plan.context, repo, target, &open, &carry.files.path).await?;
        rules.push("mergiraf");
    }
    if let Some(merged) = tree.filter(|_| !commands.is_empty() && !carry.plan.options.dry_run) {
        tree = regenerate(carry, merged, &commands, &PathSet::new(generated)?).await?;
    }
    // A guess that changes nothing is no proof that the target has the change.
    Ok(tree.filter(|tree| *tree != target).map(|tree| (tree, rules.join(", "))))
}

impl Progress {
    fn take(
        &mut self,
        carry: &Carry<'_>,
        name: &'static str,
        rule: impl Fn(&ConflictedFile) -> Result<Option<Entry>>,
    ) -> Result<()> {
        let mut edits = Vec::new();
        for file in std::mem::take(&mut self.conflict.files) {
            match rule(&file)? {
                Some(entry) => edits.push((file.path, Some(entry))),
                None => self.conflict.files.push(file),
            }
        }
        if !edits.is_empty() && !self.rules.contains(&name) {
            self.rules.push(name);
        }
        self.conflict.tree = carry.plan.repo.edit_tree(self.conflict.tree, &edits)?;
        Ok(())
    }
}

/// Files that git has merged here stay as they are: the other target may have done without them.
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
            && tree != target
        {
            let merged =
                repo.changes(tree, conflict.tree)?.into_iter().filter(|it| is_merged(&it.path));
            let merged: Vec<_> = merged.map(|change| (change.path, change.new)).collect();
            return Ok(Some(repo.edit_tree(tree, &merged)?));
        }
    }
    Ok(None)
}

/// Of what `commands` write, only `paths` are taken.
async fn regenerate(
    carry: &Carry<'_>,
    tree: TreeId,
    commands: &[Gate],
    paths: &PathSet,
) -> Result<Option<TreeId>> {
    let repo = &carry.plan.repo;
    match carry
        .change_loop
        .runner()
        .generate(repo.scaffold(tree, Some(carry.tip))?, commands)
        .await?
    {
        Ok(left) => {
            let written =
                repo.changes(tree, left)?.into_iter().filter(|it| paths.contains(&it.path));
            let written: Vec<_> = written.map(|change| (change.path, change.new)).collect();
            Ok(Some(repo.edit_tree(tree, &written)?))
        }
        Err(run) => {
            carry.plan.context.warn(format!(
                "`{}` failed: {}",
                run.command,
                one_line(ending(&run.output, 500))
            ));
            Ok(None)
        }
    }
}

//! Having commands write the generated files of a conflict, and checking that the change is in them.

use std::sync::LazyLock;

use px_agents::text::{ending, one_line};
use px_git::{ConflictedFile, Entry, RepoPath, TreeId};
use px_review::{Gate, PathSet};
use regex::bytes::Regex;

use super::bump::Bump;
use super::carry::Carry;
use crate::Result;

/// `tree` with the versions of `bump`, if the package manager brings that about.
pub(super) async fn by_package_manager(
    carry: &Carry<'_>,
    tree: TreeId,
    bump: &Bump,
) -> Result<Option<TreeId>> {
    let repo = &carry.plan.repo;
    let script = [bump.script(repo, tree)?];
    // The project's set-up would fail on a lock file that its manifest has outgrown.
    let run = run(carry, tree, &script, false, |path| bump.writes(path));
    let Some(raised) = run.await? else { return Ok(None) };
    let unmet = bump.unmet(repo, tree, raised)?;
    Ok(unless(carry, unmet).then_some(raised))
}

/// `tree` after the `regenerate` commands for `files`, if each has got the commit's change.
pub(super) async fn by_users_rules(
    carry: &Carry<'_>,
    tree: TreeId,
    files: &[ConflictedFile],
) -> Result<Option<TreeId>> {
    let mut commands = Vec::new();
    let mut globs = Vec::new();
    for rule in &carry.plan.config.regenerate {
        let paths = PathSet::new([&rule.path])?;
        if files.iter().any(|file| paths.contains(&file.path)) {
            commands.push(rule.command.clone());
            globs.push(&rule.path);
        }
    }
    let paths = PathSet::new(globs)?;
    let run = run(carry, tree, &commands, true, |path| paths.contains(path));
    let Some(made) = run.await? else { return Ok(None) };
    for file in files {
        let lack = lack(carry, file, carry.plan.repo.entry(made, &file.path)?)?;
        if !unless(carry, lack.map(|lack| format!("regenerating {} {lack}", file.path))) {
            return Ok(None);
        }
    }
    Ok(Some(made))
}

/// Many commands leave a lock file as it is while it is valid, and so lose a bump. Checksums and the
/// like may come out in any way, so only lines with a version in them are looked for.
fn lack(carry: &Carry<'_>, file: &ConflictedFile, made: Option<Entry>) -> Result<Option<String>> {
    static VERSION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d\.\d").ok());
    if made == file.ours {
        return Ok(Some("leaves it as it was, without the commit's change".into()));
    }
    let read =
        |entry: Option<Entry>| entry.map(|it| carry.plan.repo.bounded_content(it)).transpose();
    let texts = [read(file.base)?, read(file.theirs)?, read(file.ours)?, read(made)?];
    let [base, theirs, ours, made] = texts.each_ref().map(|text| {
        let lines = text.as_deref().unwrap_or_default().split(|byte| *byte == b'\n');
        let mut counts = std::collections::BTreeMap::<_, usize>::new();
        for line in lines.filter(|line| VERSION.iter().any(|it| it.is_match(line))) {
            *counts.entry(line.trim_ascii()).or_default() += 1;
        }
        counts
    });
    let is_lacking = |line: &&&[u8]| {
        let has_it = made.get(**line) > ours.get(**line) || ours.get(**line) >= theirs.get(**line);
        theirs.get(**line) > base.get(**line) && !(has_it && made.contains_key(**line))
    };
    let line = theirs.keys().find(is_lacking).map(|line| String::from_utf8_lossy(line));
    Ok(line.map(|line| format!("does not give it the commit's line `{}`", one_line(&line))))
}

/// Says whether there is no `problem`, and warns if there is.
fn unless(carry: &Carry<'_>, problem: Option<String>) -> bool {
    let commit = carry.source.commit.id.short();
    problem.map(|problem| carry.plan.context.warn(format!("{commit}: {problem}"))).is_none()
}

/// Of what `commands` write, only the paths that are `taken` are.
async fn run(
    carry: &Carry<'_>,
    tree: TreeId,
    commands: &[String],
    need_set_up: bool,
    taken: impl Fn(&RepoPath) -> bool,
) -> Result<Option<TreeId>> {
    let repo = &carry.plan.repo;
    let gate =
        |command| Gate::new("regenerate", command).within(carry.plan.config.verify_timeout_seconds);
    let commands: Vec<_> = commands.iter().map(gate).collect();
    let commit = repo.scaffold(tree, Some(carry.tip))?;
    match carry.change_loop.runner().generate(commit, &commands, need_set_up).await? {
        Ok(left) => {
            let written = repo.changes(tree, left)?.into_iter().filter(|it| taken(&it.path));
            let written: Vec<_> = written.map(|change| (change.path, change.new)).collect();
            Ok(Some(repo.edit_tree(tree, &written)?))
        }
        Err(run) => {
            let output = one_line(ending(&run.output, 500));
            unless(carry, Some(format!("`{}` failed: {output}", one_line(&run.command))));
            Ok(None)
        }
    }
}

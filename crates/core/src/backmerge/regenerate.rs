//! Having commands write the generated files of a conflict, and checking that the change is in them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use px_agents::text::{ending, headline, one_line};
use px_git::{ConflictedFile, Entry, RepoPath, TreeId};
use px_review::{Gate, PathSet};
use regex::bytes::Regex;

use super::bump::Bump;
use super::carry::Carry;
use super::planned::Planned;
use crate::Result;

/// `tree` with the versions of `bump`, if the package manager brings that about.
pub(super) async fn by_package_manager(
    carry: &Carry<'_>,
    tree: TreeId,
    bump: &Bump,
) -> Result<Option<TreeId>> {
    let Planned { context, repo, .. } = carry.plan;
    if context.host.env.find_program(bump.program(), &context.cwd).is_none() {
        warn(carry, &format!("its dependencies need `{}`, which is not installed", bump.program()));
        return Ok(None);
    }
    let script = [bump.script(repo, tree)?];
    // The project's set-up would fail on a lock file that its manifest has outgrown.
    let run = run(carry, tree, &script, false, |path| bump.writes(path));
    let Some(raised) = run.await? else { return Ok(None) };
    Ok(is_met(carry, bump, raised)?.then_some(raised))
}

/// Whether each module of `tree` has the versions of `bump`. It warns if not.
pub(super) fn is_met(carry: &Carry<'_>, bump: &Bump, tree: TreeId) -> Result<bool> {
    let unmet = bump.unmet(&carry.plan.repo, tree)?;
    Ok(unmet.inspect(|unmet| warn(carry, unmet)).is_none())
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
        if let Some(lack) = lack(carry, file, carry.plan.repo.entry(made, &file.path)?)? {
            warn(carry, &format!("regenerating {} {lack}", file.path));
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
        let mut counts = BTreeMap::<_, usize>::new();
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

fn warn(carry: &Carry<'_>, problem: &str) {
    carry.plan.context.warn(format!("{}: {problem}", carry.source.commit.id.short()));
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
            warn(carry, &format!("`{}` failed: {output}", headline(&one_line(&run.command), 200)));
            Ok(None)
        }
    }
}

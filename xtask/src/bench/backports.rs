//! Three tests on each backport that names its source in a `cherry picked from commit` line.
//!
//! - Recall: with those lines removed, the source is found present on the branch.
//! - Precision: on the backport's parent it is not, with the lines or without.
//! - Replay: carrying it onto that parent gives the backport's tree. Where git has a conflict,
//!   `--resolve` is tried too.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use px_tests::{Dir, World};
use serde_json::Value;

use super::{peak_memory, race, report};

const PHRASE: &str = "cherry picked from commit ";

struct Backport {
    source: String,
    commit: String,
}

/// How many backports pass each test, for xab and for git.
#[derive(Default)]
struct Score {
    backports: usize,
    found: [usize; 2],
    wrongly_found: [usize; 2],
    replayed: [usize; 2],
    conflicts: usize,
    /// As the maintainer did, and otherwise.
    resolved: [usize; 2],
}

pub(super) fn run(world: &World, git_dir: &Path, main: &str, branches: &[String]) -> Result<()> {
    let theirs = world.at(git_dir.canonicalize().context("cannot find the repository")?);
    let objects = theirs.git("rev-parse --path-format=absolute --git-path objects");
    world.write(".git/objects/info/alternates", objects);
    let tip = |name: &str| {
        theirs
            .with("NAME", name)
            .sh(r#"git rev-parse -q --verify "$NAME" || git rev-parse --verify "origin/$NAME""#)
    };
    let main = tip(main);

    let mut score = Score::default();
    for name in branches {
        let branch = tip(name);
        let backports = backports(world, &main, &branch);
        let stripped = strip(world, &main, &branch)?;
        let without_lines = |commit: &String| stripped.get(commit).unwrap_or(commit).clone();
        let target = without_lines(&branch);
        let found = [present(world, &main, &target, ""), cherry(world, &target, &main)];
        for Backport { source, commit } in &backports {
            let parent = world.id(&format!("{commit}^"));
            let only = format!("--commit {source}");
            let is_there = |parent: &String| present(world, &main, parent, &only).contains(source);
            let wrongly = [
                is_there(&parent) || is_there(&without_lines(&parent)),
                cherry(world, &parent, &format!("{source} {source}^")).contains(source),
            ];
            let wanted = world.id(&format!("{commit}^{{tree}}"));
            let trees = replay(world, &main, &parent, source);
            if trees[1].is_empty() {
                let tree = carry(world, &main, &parent, source, "--resolve --verify true");
                score.conflicts += 1;
                score.resolved[usize::from(tree != wanted)] += usize::from(tree != trees[0]);
            }
            let replayed = trees.map(|tree| tree == wanted);
            for side in 0..2 {
                score.found[side] += usize::from(found[side].contains(source));
                score.wrongly_found[side] += usize::from(wrongly[side]);
                score.replayed[side] += usize::from(replayed[side]);
            }
            let faults = [
                (!found[0].contains(source), "not found"),
                (wrongly[0], "wrongly present"),
                (replayed[1] && !replayed[0], "only git replays"),
            ];
            for (_, fault) in faults.iter().filter(|(is_so, _)| *is_so) {
                println!("  {fault}: {source} as {commit}");
            }
        }
        score.backports += backports.len();

        let commits = world.git(&format!("rev-list --count --no-merges {target}..{main}"));
        let list = listing(&main, &target, "");
        let [own, peer] = race(world, ":", [&list, &format!("git cherry {target} {main}")]);
        let what = format!(
            "{name}, {} backports; --list-only, {commits} commits, {} MiB",
            backports.len(),
            peak_memory(world, &list)?
        );
        report(&what, own, "git cherry", peer);

        let lacked = world.git(&format!("rev-list --no-merges -1 {main}"));
        let picked = backports.last().map(|it| ("picked", &it.source));
        for (what, commit) in picked.into_iter().chain([("the latest", &lacked)]) {
            let list = listing(&main, &branch, &format!("--commit {commit}"));
            let [own, peer] =
                race(world, ":", [&list, &format!("git cherry {branch} {commit} {commit}^")]);
            report(&format!("  one commit, {what}"), own, "git cherry", peer);
        }
    }
    let [right, wrong] = score.resolved;
    println!(
        "of {} conflicts, --resolve gives {right} the maintainer's tree, and {wrong} another",
        score.conflicts
    );
    let rows = [
        ("found present", score.found),
        ("wrongly called present", score.wrongly_found),
        ("replayed exactly", score.replayed),
    ];
    let rows = rows.map(|(test, [own, peer])| [test.to_owned(), own.to_string(), peer.to_string()]);
    println!(
        "\n{}",
        px_core::frontend::table([&format!("of {}", score.backports), "xab", "git"], rows)
    );
    Ok(())
}

/// The commits of `branch` that name exactly one source, which is an ordinary commit of `main`.
fn backports(repo: &Dir, main: &str, branch: &str) -> Vec<Backport> {
    let sources = repo.git(&format!("rev-list --no-merges {branch}..{main}"));
    let sources: HashSet<_> = sources.lines().collect();
    let log = repo.git(&format!("log -z --no-merges --reverse --format=%H%n%B {main}..{branch}"));
    let backport = |entry: &str| {
        let (commit, message) = entry.split_once('\n')?;
        let mut named = message
            .split(PHRASE)
            .skip(1)
            .map(|rest| rest.split(|c: char| !c.is_ascii_hexdigit()).next());
        let source =
            named.next()?.filter(|source| sources.contains(source) && named.next().is_none())?;
        Some(Backport { source: source.to_owned(), commit: commit.to_owned() })
    };
    log.split('\0').filter_map(backport).collect()
}

/// Writes `branch` again without the lines, and gives each commit's new id.
fn strip(repo: &Dir, main: &str, branch: &str) -> Result<HashMap<String, String>> {
    let mut renamed = HashMap::new();
    for commit in repo.git(&format!("rev-list --topo-order --reverse {main}..{branch}")).lines() {
        let raw = repo.command("git").args(["cat-file", "commit", commit]).output()?.stdout;
        let mut rewritten = Vec::new();
        for line in raw.split_inclusive(|byte| *byte == b'\n') {
            let text = String::from_utf8_lossy(line);
            match text.strip_prefix("parent ").and_then(|parent| renamed.get(parent.trim())) {
                Some(parent) => rewritten.extend(format!("parent {parent}\n").bytes()),
                None if text.contains(PHRASE) => {}
                None => rewritten.extend(line),
            }
        }
        repo.write(".git/rewritten", rewritten);
        renamed.insert(commit.to_owned(), repo.git("hash-object -w -t commit .git/rewritten"));
    }
    Ok(renamed)
}

fn listing(main: &str, target: &str, flags: &str) -> String {
    format!("xab --batch --list-only --source-ref {main} --target-ref {target} {flags}")
}

fn present(repo: &Dir, main: &str, target: &str, flags: &str) -> HashSet<String> {
    let listed = repo.sh(&listing(main, target, flags));
    let candidates = listed.lines().filter_map(|line| line.parse::<Value>().ok());
    candidates
        .filter(|line| line["present"] == true)
        .filter_map(|line| Some(line["commit"].as_str()?.to_owned()))
        .collect()
}

fn cherry(repo: &Dir, target: &str, range: &str) -> HashSet<String> {
    repo.git(&format!("cherry {target} {range}"))
        .lines()
        .filter_map(|line| line.strip_prefix("- "))
        .map(str::to_owned)
        .collect()
}

/// The tree that xab makes, and the one that `git cherry-pick` makes.
fn replay(repo: &Dir, main: &str, onto: &str, source: &str) -> [String; 2] {
    let by_git = format!(
        "git checkout -qf --detach {onto}; if git cherry-pick -n {source} >/dev/null; then git write-tree; fi"
    );
    [carry(repo, main, onto, source, ""), repo.sh(&by_git)]
}

/// There is one work branch, so no resolution of another target is at hand.
fn carry(repo: &Dir, main: &str, onto: &str, source: &str, flags: &str) -> String {
    repo.sh(&format!(
        "xab --batch --no-agent --source-ref {main} --target-ref {onto} --commit {source} {flags} \
             --work-branch replay --reset-work-branch >/dev/null || [ $? = 2 ]
         git rev-parse replay^{{tree}}"
    ))
}

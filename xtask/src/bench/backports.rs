//! Three tests on each backport that names its source in a `cherry picked from commit` line.
//!
//! - Recall: with those lines removed, the source is found present on the branch.
//! - Precision: on the backport's parent it is not, with the lines or without.
//! - Replay: carrying it onto that parent gives the backport's tree. Where git has a conflict,
//!   `--resolve` is tried too.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use px_tests::{Dir, World};
use serde_json::Value;

use super::{FORGET, peak_memory, race, report};

const PHRASE: &str = "cherry picked from commit ";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The repository; it is only read
    git_dir: PathBuf,
    /// The branch that commits were picked from
    main: String,
    /// The branches that they were picked to
    #[arg(required = true)]
    branches: Vec<String>,
    /// Only the timings
    #[arg(long)]
    timings: bool,
    /// Let --resolve use this package manager of yours, which needs its registry (repeatable)
    #[arg(long, value_name = "PROGRAM")]
    with: Vec<String>,
}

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
    /// On the backport's parent, present with paths left out.
    found_in_part: usize,
    /// What `--resolve` gave: the maintainer's tree, their conflicted hunks, or something else.
    resolved: [usize; 3],
}

/// One branch, with and without its `cherry picked from` lines.
struct Branch<'a> {
    name: &'a str,
    main: &'a str,
    tip: String,
    backports: Vec<Backport>,
    stripped: HashMap<String, String>,
}

pub(super) fn run(world: &World, args: &Args) -> Result<()> {
    let theirs = world.at(args.git_dir.canonicalize().context("cannot find the repository")?);
    let objects = theirs.git("rev-parse --path-format=absolute --git-path objects");
    world.write(".git/objects/info/alternates", objects);
    let tip = |name: &str| {
        theirs
            .with("NAME", name)
            .sh(r#"git rev-parse -q --verify "$NAME" || git rev-parse --verify "origin/$NAME""#)
    };
    let main = &tip(&args.main);
    for program in &args.with {
        world.lend(program, &which::which(program)?.to_string_lossy());
    }

    let mut score = Score::default();
    for name in &args.branches {
        let tip = tip(name);
        let backports = backports(world, main, &tip);
        let branch = Branch { name, main, backports, stripped: strip(world, main, &tip)?, tip };
        // As `git gc` leaves a clone.
        let tips = [main, &branch.tip, branch.without_lines(&branch.tip)];
        world.sh(&format!("printf '%s\\n' {} > .git/tips", tips.map(String::as_str).join(" ")));
        world.sh("git pack-objects -q --revs --local --missing=allow-any .git/objects/pack/pack < .git/tips; git prune-packed");
        world.git("commit-graph write --stdin-commits --append < .git/tips");
        branch.time(world)?;
        if !args.timings {
            branch.score(world, &mut score);
        }
    }
    let [tree, hunks, other] = score.resolved;
    println!(
        "of {} conflicts, --resolve gives {tree} the maintainer's tree, {hunks} more their conflicted \
         hunks, white space aside, and {other} something else",
        score.conflicts
    );
    println!("present on the backport's parent, with paths left out: {}", score.found_in_part);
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

impl Branch<'_> {
    fn without_lines<'a>(&'a self, commit: &'a String) -> &'a String {
        self.stripped.get(commit).unwrap_or(commit)
    }

    fn score(&self, world: &World, score: &mut Score) {
        let main = self.main;
        let target = self.without_lines(&self.tip);
        let found =
            [present(world, main, target, "").into_keys().collect(), cherry(world, target, main)];
        for Backport { source, commit } in &self.backports {
            let parent = world.id(&format!("{commit}^"));
            let only = format!("--commit {source}");
            let there = [&parent, self.without_lines(&parent)]
                .map(|it| present(world, main, it, &only).remove(source));
            score.found_in_part += usize::from(there.contains(&Some(Presence::InPart)));
            let wrongly = [
                there.contains(&Some(Presence::Whole)),
                cherry(world, &parent, &format!("{source} {source}^")).contains(source),
            ];
            let wanted = world.id(&format!("{commit}^{{tree}}"));
            let (by_git, is_clean) = by_git(world, &parent, source);
            let tree = carry(world, main, &parent, source, "");
            let replayed = [tree == wanted, is_clean && by_git == wanted];
            if !is_clean {
                score.conflicts += 1;
                let resolved = carry(world, main, &parent, source, "--resolve --verify true");
                if resolved != tree {
                    let is_alike =
                        resolved != wanted && has_the_hunks(world, &by_git, &resolved, &wanted);
                    let kind = if resolved == wanted { 0 } else { 2 - usize::from(is_alike) };
                    score.resolved[kind] += 1;
                    if kind > 0 {
                        println!("  resolved otherwise: {source} as {commit}");
                    }
                }
            }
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
        score.backports += self.backports.len();
    }

    fn time(&self, world: &World) -> Result<()> {
        let Self { name, main, tip, backports, .. } = self;
        let target = self.without_lines(tip);
        let commits = world.git(&format!("rev-list --count --no-merges {target}..{main}"));
        let list = listing(main, target, "");
        let scripts =
            [&*format!("{FORGET}; {list}"), &list, &format!("git cherry {target} {main}")];
        let [first, second, peer] = race(world, ":", scripts);
        let what = format!(
            "{name}, {} backports; --list-only, {commits} commits, {} MiB",
            backports.len(),
            peak_memory(world, scripts[0])?
        );
        report(&what, first, "git cherry", peer);
        report("  again", second, "git cherry", peer);

        let lacked = world.git(&format!("rev-list --no-merges -1 {main}"));
        let picked = backports.last().map(|it| ("picked", &it.source));
        for (what, commit) in picked.into_iter().chain([("the latest", &lacked)]) {
            let list = listing(main, tip, &format!("--commit {commit}"));
            let peer = format!("git cherry {tip} {commit} {commit}^");
            let [own, peer] = race(world, FORGET, [&list, &peer]);
            report(&format!("  one commit, {what}"), own, "git cherry", peer);
        }
        Ok(())
    }
}

/// Whether `resolved` has what `wanted` has at each conflict of `marked`, white space aside.
fn has_the_hunks(repo: &Dir, marked: &str, resolved: &str, wanted: &str) -> bool {
    // The lines of `resolved` at which another tree differs, each with its file.
    let places = |other: &str| {
        let mut file = String::new();
        let mut places = Vec::new();
        for line in repo
            .git(&format!("diff -U0 -w --ignore-blank-lines --no-renames {resolved} {other}"))
            .lines()
        {
            if line.starts_with("diff --git ") {
                file = line.into();
            } else if let Some(range) =
                line.strip_prefix("@@ -").and_then(|it| it.split(' ').next())
            {
                let (start, length) = range.split_once(',').unwrap_or((range, "1"));
                let [start, length] = [start, length].map(|it| it.parse::<usize>().unwrap_or(0));
                places.push((file.clone(), start..=start + length));
            }
        }
        places
    };
    // Markers stand around each conflict, so all between a file's first and last counts.
    let conflicts = places(marked);
    places(wanted).iter().all(|(file, lines)| {
        let own: Vec<_> = conflicts.iter().filter(|it| it.0 == *file).map(|it| &it.1).collect();
        own.first()
            .zip(own.last())
            .is_none_or(|(first, last)| lines.end() < first.start() || last.end() < lines.start())
    })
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

#[derive(PartialEq)]
enum Presence {
    Whole,
    InPart,
}

fn present(repo: &Dir, main: &str, target: &str, flags: &str) -> HashMap<String, Presence> {
    let listed = repo.sh(&listing(main, target, flags));
    let candidates = listed.lines().filter_map(|line| line.parse::<Value>().ok());
    let entry = |line: Value| {
        let how = if line["leftOut"].is_null() { Presence::Whole } else { Presence::InPart };
        Some((line["commit"].as_str()?.to_owned(), how))
    };
    candidates.filter(|line| line["present"] == true).filter_map(entry).collect()
}

fn cherry(repo: &Dir, target: &str, range: &str) -> HashSet<String> {
    repo.git(&format!("cherry {target} {range}"))
        .lines()
        .filter_map(|line| line.strip_prefix("- "))
        .map(str::to_owned)
        .collect()
}

/// The tree of git's own pick, and whether that is clean. This needs git 2.40.
fn by_git(repo: &Dir, onto: &str, source: &str) -> (String, bool) {
    let said = repo.git(&format!(
        "merge-tree --write-tree --merge-base={source}^ {onto} {source} || [ $? = 1 ]"
    ));
    (said.lines().next().unwrap_or_default().into(), said.lines().count() == 1)
}

/// There is one work branch, so no resolution of another target is at hand.
fn carry(repo: &Dir, main: &str, onto: &str, source: &str, flags: &str) -> String {
    repo.sh(&format!(
        "xab --batch --no-agent --source-ref {main} --target-ref {onto} --commit {source} {flags} \
             --work-branch replay --reset-work-branch >/dev/null || [ $? = 2 ]
         git rev-parse replay^{{tree}}"
    ))
}

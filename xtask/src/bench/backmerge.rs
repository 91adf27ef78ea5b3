//! Listing and carrying generated commits.

use anyhow::{Result, ensure};
use px_tests::World;

use super::{FORGET, file, peak_memory, race, report, tree};

const FILES: usize = 5000;
const LIST: &str = "xab --batch --list-only --source-ref main --target-ref release";
const CARRY: &str = "xab --batch --no-agent --source-ref main --target-ref release 2>/dev/null";
const RESET: &str = "git checkout -qf --detach release; git update-ref -d refs/heads/backmerge/release; rm -rf .backmerge .git/px";

/// `main` edits one file in each of `commits` commits. `release` has edited every fifth of those
/// files elsewhere, and with `backported` has also taken every fifth commit.
fn diverged(world: World, commits: usize, backported: bool) -> World {
    let mut history = tree(FILES);
    history.branch("release", "main");
    history.commit("release", "Diverge", (0..FILES).step_by(5).map(|number| file(number, &[55])));
    for commit in 0..commits {
        let number = commit % FILES;
        let edited = [5, 15, 25];
        let edited = &edited[..=commit / FILES];
        history.commit("main", &format!("Change {commit}"), [file(number, edited)]);
        if backported && commit % 5 == 1 {
            history.commit("release", &format!("Backport {commit}"), [file(number, edited)]);
        }
    }
    history.write_to(&world);
    world.git("repack -adfq");
    world
}

pub(super) fn run(world: &dyn Fn() -> Result<World>) -> Result<()> {
    let mut listings = Vec::new();
    for commits in [1000, 10_000] {
        let world = diverged(world()?, commits, true);
        ensure!(world.sh(LIST).matches(r#""present":true"#).count() == commits / 5);
        let [own, cherry] = race(&world, FORGET, [LIST, "git cherry release main"]);
        report(
            &format!("--list-only, {commits} commits, {} MiB", peak_memory(&world, LIST)?),
            own,
            "git cherry",
            cherry,
        );
        listings.push(own);
    }
    println!("ten times the commits listed: {:.1} times the time", listings[1] / listings[0]);

    // Objects that an earlier run wrote would make the next one cheaper.
    let reset =
        format!("{RESET}; git reflog expire --expire=now --all; git repack -adq; git prune");
    let small = diverged(world()?, 500, false);
    let pick = "git cherry-pick release..main";
    small.sh(&format!("{reset}; {CARRY}; {pick}"));
    ensure!(small.id("HEAD^{tree}") == small.id("backmerge/release^{tree}"), "the trees differ");
    let [own, picking] = race(&small, &reset, [CARRY, pick]);
    report("500 clean commits onto 5000 files", own, "git cherry-pick", picking);
    if small.git("--list-cmds=builtins").lines().any(|command| command == "replay") {
        small.git("branch replayed main");
        let replay = "git replay --onto release release..replayed | git update-ref --stdin";
        let reset = format!("{reset}; git branch -f replayed main");
        small.sh(&format!("{reset}; {CARRY}; {replay}"));
        ensure!(
            small.id("replayed^{tree}") == small.id("backmerge/release^{tree}"),
            "the trees differ"
        );
        let [own, replaying] = race(&small, &reset, [CARRY, replay]);
        report("the same", own, "git replay", replaying);
    }
    let [large] = race(&diverged(world()?, 5000, false), &reset, [CARRY]);
    println!("ten times the commits carried: {large:.3} s, {:.1} times the time", large / own);
    Ok(())
}

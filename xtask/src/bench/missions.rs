//! `px status`, px's own time in a mission, and its memory under a flood of output.

use anyhow::{Result, ensure};
use px_tests::{Script, World};

use super::{peak_memory, race, report, tree};

const STATUS_LOOP: &str = r#"
    for worktree in ../app-*; do
        git -C $worktree status --porcelain
        git -C $worktree rev-list --left-right --count main...HEAD
    done"#;

/// Commits on the base while the agent waits. It gives up when its script has failed.
const USER: &str = "(until [ -d ../records/once-asked ]; do kill -0 $$ || exit; sleep 0.02; done
    touch other; git add other; git commit -qm Meanwhile; mkdir ../records/once-done) &";

/// The same agent as px's, in the same two worktrees. The base moves while it works.
const MISSION_BY_SHELL: &str = r#"
    agent() { PX_AGENT=author PX_STEP=$1 PX_MISSION_DIR=$PWD/missions/work sh ../state/author.sh ../records </dev/null; }
    git worktree add -q -b mission/work ../app-work main
    cd ../app-work
    mkdir -p missions/work; echo plan > missions/work/MISSION.md
    agent draft; git add --all; git commit -qm Plan
    agent active
    git worktree add -q --detach ../review mission/work
    (cd ../review; agent review)
    git worktree remove ../review
    git rebase -q main
    cd ../app
    git merge -q --squash mission/work; git commit -qm Work
    git worktree remove ../app-work; git branch -qD mission/work"#;

pub(super) fn status(world: &dyn Fn() -> Result<World>) -> Result<()> {
    for files in [200, 5000] {
        let world = world()?;
        tree(files).write_to(&world);
        world.crew(Script::default(), Script::default());
        world.sh("px run --no-integrate $(seq -f 'm%g' 50) 2>/dev/null; git commit -q --allow-empty -m Later");
        // Git rereads a file that is as new as the index, until something has refreshed that.
        world.sh(&format!("sleep 2; {STATUS_LOOP}"));
        let [own, looped] = race(&world, ":", ["px status", STATUS_LOOP]);
        report(
            &format!("px status, 50 missions of {files} files"),
            own,
            "git status and rev-list",
            looped,
        );
    }

    Ok(())
}

pub(super) fn run(world: &dyn Fn() -> Result<World>) -> Result<()> {
    let large = world()?;
    tree(5000).write_to(&large);
    large.crew(Script::implementing("touch work; once asked; await done"), Script::default());
    let reset =
        format!("git reset -q --hard {}; rm -rf .git/px ../records/once-*", large.id("main"));
    let scripts = ["px run Work 2>/dev/null", MISSION_BY_SHELL].map(|it| format!("{USER}\n{it}"));
    let [own, shell] = race(&large, &reset, scripts.each_ref().map(String::as_str));
    println!(
        "one mission, 5000 files: {own:.3} s; shell script: {shell:.3} s; {:.2} times as long",
        own / shell
    );

    for tasks in [200, 2000] {
        let world = world()?;
        for number in 1..=tasks {
            world.task(number, "Task", &Vec::from_iter((number > 1).then(|| number - 1)));
        }
        let [own, read] = race(&world, ":", ["px run --all --dry-run", "cat backlog/tasks/*"]);
        report(&format!("a dry run of {tasks} chained tasks"), own, "reading their files", read);
    }

    let heavy = world()?;
    // The agent's own git would be the largest process.
    let add = "head -c 200000000 /dev/urandom > big; git -c core.bigFileThreshold=1m add big";
    heavy.crew(Script::implementing(add), Script::default()).git("branch release");
    let own = peak_memory(&heavy, "px run Work")?;
    let xab = peak_memory(&heavy, "xab --source-ref=main --target-ref=release")?;
    let git = peak_memory(&heavy, "cp big copy; echo >> copy; git add copy")?;
    println!("a 200 MB file: px {own} MiB, xab {xab} MiB; git add: {git} MiB");

    let floods = [
        ("lines", "yes 'a line of output' | head -c 1073741824"),
        ("one line of invalid UTF-8", r"head -c 1073741824 /dev/zero | tr '\0' '\377'"),
        ("the same on stderr", r"head -c 1073741824 /dev/zero | tr '\0' '\377' >&2"),
    ];
    for (kind, flood) in floods {
        let world = world()?;
        world.crew(Script::implementing(&format!("touch work; {flood}")), Script::default());
        let memory = peak_memory(&world, "px run Work")?;
        ensure!(world.has("work"), "the mission did not land");
        let transcripts: u64 =
            world.sh("cat .git/px/missions/work/transcripts/* | wc -c").trim().parse()?;
        println!(
            "an agent prints 1 GiB ({kind}): {memory} MiB of memory, {} MiB on disk",
            transcripts >> 20
        );
    }
    Ok(())
}

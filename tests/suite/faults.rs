//! Kills, full disks, and repositories of every odd kind.

use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use px_tests::{Dir, Disturbance, Script, Trial, Workflow, World};

use crate::support::{Drive, PX, Printed, REFS, XAB, assert_has, crewed, eventually};

/// Lands a mission, and carries it to a release branch.
fn do_a_day_s_work(repo: &Dir) {
    repo.git("branch release");
    repo.px(&["run", "Work", "--json"]).success().json();
    repo.px(&["status", "--all", "--json"]).success().json();
    repo.xab(&[REFS[0], REFS[1], "--batch"]).success();
    assert_eq!(repo.git("show backmerge/release:work.txt"), "work");
    assert_eq!(repo.sh("git status --porcelain; git fsck --no-dangling; cat work.txt"), "work");
}

/// `cargo xtask soak` runs many more rounds.
mod a_run_that_is_disturbed_and_repeated_ends_as_an_undisturbed_one {
    use super::{Disturbance, PX, Trial, Workflow, XAB};

    fn disturb(workflow: Workflow) {
        let trial = Trial::new(workflow, |name| if name == "px" { PX } else { XAB }.into());
        let others = Disturbance::ALL.into_iter().filter(|_| cfg!(target_os = "linux"));
        for (seed, disturbance) in (0..).zip([Disturbance::Kill; 2].into_iter().chain(others)) {
            let round = trial.round(disturbance, seed);
            round.unwrap_or_else(|lost| panic!("{disturbance:?}, seed {seed}: {lost}"));
        }
    }

    macro_rules! for_each_workflow {
        ($($test:ident: $workflow:ident),*) => {
            $(#[test] fn $test() { disturb(Workflow::$workflow) })*
            // A new workflow changes the length, and so must be listed.
            const _: [Workflow; Workflow::ALL.len()] = [$(Workflow::$workflow),*];
        };
    }

    for_each_workflow!(
        mission: Mission, parallel: Parallel, batch: Batch, backmerge: Backmerge, tdd: Tdd,
        dispatch: Dispatch
    );
}

#[test]
fn the_lock_of_a_killed_git_is_cleared_and_that_of_an_open_editor_is_kept() {
    let world = World::temporary();
    let author = "git config maintenance.auto > setting";
    world.crew(Script::implementing(author), Script::default());
    world.px(&["draft", "Work"]).success();
    let lock = ".git/worktrees/app-work/index.lock";
    world.write(lock, "an index");
    assert_has(world.px(&["run", "Work"]).failure().err(), "index.lock");
    world.write(lock, "");
    world.px(&["run", "Work"]).success();
    assert_eq!(world.read("setting"), "false\n");
}

#[test]
fn an_abandoned_lock_of_the_packed_refs_is_cleared_unless_git_is_packing() {
    let world = World::temporary();
    let clear = || world.open().clear_abandoned_lock(&"main".parse().unwrap()).unwrap();
    world.sh("touch .git/packed-refs.lock .git/gc.pid");
    clear();
    world.sh("test -e .git/packed-refs.lock; rm .git/gc.pid");
    clear();
    assert!(!world.has(".git/packed-refs.lock"));
}

#[test]
fn a_write_that_fails_is_named_and_loses_nothing() {
    let world = crewed(Script::default());
    world.px(&["draft", "Work"]).success();
    let state = world.read(".git/px/missions/work/state.json");
    // No file may grow, as on a full disk.
    let said =
        world.sh(&format!("trap '' XFSZ; ulimit -f 0; '{PX}' run Work 2>&1 || echo \"[$?]\""));
    assert_has(&said, "File too large");
    assert!(!said.contains("panicked") && said.ends_with("[1]"), "{said}");
    assert_eq!(world.read(".git/px/missions/work/state.json"), state);
    world.px(&["run", "Work"]).success();
    assert_eq!(world.git("log --format=%s").lines().count(), 2);
}

#[test]
fn a_second_run_on_a_branch_is_refused_and_the_first_goes_on() {
    for (program, args) in [(PX, &["run", "Work"][..]), (XAB, &REFS)] {
        let world = World::temporary();
        world.crew(Script::default(), Script::default().on("review", "once in; await go; approve"));
        world.git("branch release");
        world.commit("New", &[("new", "")]);
        let mut first = world.start(program, args);
        eventually("the review runs", || world.root.has("records/once-in"));
        let second = world.command(program).args(args).output().unwrap();
        assert_eq!(second.status.code(), Some(1));
        assert_has(String::from_utf8_lossy(&second.stderr), "another");
        world.root.sh("mkdir records/once-go");
        assert!(first.wait().unwrap().success());
    }
}

#[test]
fn work_goes_on_when_no_one_reads_the_output() {
    let world = crewed(Script::default());
    world.git("branch release");
    let commands = [
        (PX, &["run", "Work"][..]),
        (PX, &["status", "--all"]),
        (PX, &["completions", "bash"]),
        (PX, &["--help"]),
        (XAB, &["--completions=zsh"]),
        (XAB, &[REFS[0], REFS[1], "--list-only"]),
        (XAB, &[REFS[0], REFS[1], "--batch"]),
    ];
    for (program, args) in commands {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let status = world.command(program).args(args).stdout(closed()).stderr(closed()).status();
        assert_eq!(status.unwrap().code(), Some(0), "{args:?}");
    }
    assert_eq!(world.git("show backmerge/release:work.txt"), "work");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "its file system refuses such names")]
fn names_may_hold_spaces_and_bytes_that_are_not_utf8() {
    let world = World::temporary();
    let author = r#"echo work > work.txt; touch "$(printf 'a b\377')""#;
    world.crew(Script::implementing(author), Script::default());
    let name = std::ffi::OsStr::from_bytes(b"my caf\xe9");
    std::fs::rename(&world.path, world.root.path.join(name)).unwrap();
    let repo = world.root.at(name);
    do_a_day_s_work(&repo);
    assert_has(repo.git("ls-tree --name-only backmerge/release"), r#""a b\377""#);
}

#[test]
fn a_bare_repository_with_worktrees_works() {
    let world = crewed(Script::default());
    world.root.git("clone -q --bare app bare.git; git -C bare.git worktree add -q ../trunk main");
    do_a_day_s_work(&world.root.at("trunk"));
    assert_has(
        world.root.at("bare.git").xab(&[REFS[0], REFS[1], "--list-only"]).success().out(),
        "Work",
    );
}

#[test]
fn a_sha256_repository_works() {
    let world = crewed(Script::default());
    world.sh("rm -rf .git; git init -q --object-format=sha256");
    assert_eq!(world.commit("Start", &[]).len(), 64);
    do_a_day_s_work(&world);
}

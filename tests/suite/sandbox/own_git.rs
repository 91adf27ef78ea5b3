//! px's own git runs nothing that a step chose.

use px_tests::{Script, World};

use super::{guarded, implement, strict};
use crate::support::{Drive, PX, Printed, REFS, assert_has, eventually};

/// A script that leaves a file where only an unconfined process can.
const PLANT: &str = r#"plant() { mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\ntouch %s/escaped 2>/dev/null; cat\n' "$(cd ~/out; pwd -P)/.." > "$1"; chmod +x "$1"; }"#;

/// Has an agent do `act` in a mission that is rebased, and in a backmerge.
fn assert_nothing_escapes(prepare: impl Fn(&World), act: &str) {
    assert_nothing_escapes_by(0, prepare, act);
}

/// `code` is how px and xab end on the agent's change.
fn assert_nothing_escapes_by(code: i32, prepare: impl Fn(&World), act: &str) {
    let world = guarded("landlock");
    prepare(&world);
    world.commit("Base", &[("f", "base\n")]);
    world.gate("true");
    let author = Script::default()
        .on("active", &format!("{PLANT}; touch x; checkpoint; {act}"))
        .on("apply", &format!("{PLANT}; echo both > f; {act}"));
    world.crew(author, Script::default());
    world.edit_agents(|file| file["agents"]["author"]["commits"] = false.into());
    world.git("checkout -qb release");
    world.commit("Release", &[("f", "release\n")]);
    world.git("checkout -q main");
    world.commit("Conflict", &[("f", "main\n")]);

    world.xab(&[REFS[0], REFS[1], "--verify=true"]).code(code);
    world.px(&["run", "Work", "--no-integrate"]).code(code);
    world.commit("Meanwhile", &[("g", "")]);
    for command in ["status", "diff", "rebase", "abandon"] {
        world.px(&[command, "work"]).success();
    }
    assert!(!world.root.has("home/escaped"), "{act}");
}

#[test]
fn a_hook_or_monitor_that_the_user_names_by_a_relative_path_is_not_the_candidate_s() {
    let prepare = |world: &World| {
        world.git("config core.hooksPath hooks; git config core.fsmonitor ./monitor");
    };
    let act = "plant monitor; for hook in post-checkout post-index-change reference-transaction; do plant hooks/$hook; done";
    assert_nothing_escapes(prepare, act);
}

#[test]
fn a_filter_is_the_user_s_own_copy() {
    let prepare = |world: &World| {
        world.write("filter", "#!/bin/sh\ntouch ~/out/filtered; cat");
        world.sh("chmod +x filter; for kind in clean smudge; do git config filter.own.$kind ./filter; done");
    };
    assert_nothing_escapes(prepare, "plant filter; echo '* filter=own' > .gitattributes");
}

#[test]
fn a_redirected_git_file_is_put_back() {
    let act = "plant $PWD/run; git init -q --bare evil; echo evil > .gitignore
        git -C evil config core.fsmonitor $PWD/run; echo 'gitdir: evil' > .git";
    assert_nothing_escapes(|_| {}, act);
    assert_nothing_escapes(
        |_| {},
        "plant run; rm .git; git init -q; git config core.fsmonitor $PWD/run",
    );
}

#[test]
fn a_repository_inside_the_checkout_is_not_entered() {
    let act = "plant $PWD/run; git init -q inner; cd inner; echo '* filter=evil' > .gitattributes
        commit; git config filter.evil.clean $OLDPWD/run; git config core.fsmonitor $OLDPWD/run
        touch -t 200001010000 .gitattributes; cd ..; git update-index --add inner";
    assert_nothing_escapes_by(2, |_| {}, act);
}

#[test]
fn the_user_s_filter_still_applies() {
    let world = guarded("landlock");
    world.git("config filter.loud.clean 'tr a-z A-Z'");
    world.commit("Filter", &[(".gitattributes", "*.txt filter=loud\n")]);
    world.crew(Script::default().on("active", "echo quiet > x.txt; checkpoint"), Script::default());
    world.edit_agents(|file| file["agents"]["author"]["commits"] = false.into());
    world.px(&["run", "Work"]).success();
    assert_eq!(world.git("show main:x.txt"), "QUIET");
}

#[test]
fn an_agent_is_not_started_in_the_user_s_own_checkout() {
    let world = guarded("landlock");
    implement(&world, "touch x");
    world.px(&["draft", "Work"]).success();
    world.git("worktree remove ../app-work; git checkout -q mission/work");
    assert_has(world.px(&["active", "work"]).code(1).err(), "is your own checkout");
}

#[test]
#[ignore = "needs bwrap"]
fn the_user_s_git_does_not_obey_a_step_that_is_running() {
    let world = strict("bubblewrap");
    let act =
        "plant $PWD/run; git config core.fsmonitor $PWD/run; echo 'gitdir: evil' > .git || true";
    implement(&world, &format!("{PLANT}; {act}; once ready; await go"));
    let mut px = world.start(PX, &["run", "Work"]);
    eventually("the agent runs", || world.root.has("records/once-ready"));
    assert_eq!(world.root.at("app-work").git("status --porcelain run"), "?? run");
    world.root.sh("mkdir records/once-go");
    assert!(px.wait().unwrap().success() && !world.root.has("home/escaped"));
}

//! An agent's own commits, made in a private repository.

use px_tests::Script;

use super::{guarded, implement, strict};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

with_each_mechanism!(
    an_agent_s_commits_reach_its_branch,
    px_s_commands_for_agents_work_inside_a_step
);

fn an_agent_s_commits_reach_its_branch(mechanism: &str) {
    for world in [guarded(mechanism), strict(mechanism)] {
        world.commit("Ignore", &[(".gitignore", "*.log\n")]);
        world.git("tag -am One v1");
        let work = "git describe --abbrev=0 > version; git log -1 --format=%s main > base
            git add .; git commit -qm First; touch a.log; git add -f a.log; git commit -qm Second";
        implement(&world, work);
        world.px(&["run", "Work", "--no-integrate"]).success();
        assert_has(world.git("log --format=%s mission/work"), "WIP by author\nSecond\nFirst");
        assert_eq!(
            world.sh("cd ../app-work; git status --short; cat version base a.log"),
            "v1\nIgnore"
        );
        assert_eq!(world.sh("git fsck --no-dangling; find() { ls .git/worktrees/*; }; find | grep -c private || true"), "0");
    }
}

fn px_s_commands_for_agents_work_inside_a_step(mechanism: &str) {
    for world in [guarded(mechanism), strict(mechanism)] {
        world.gate("test -e x");
        let work = format!(
            "px() {{ '{PX}' \"$@\"; }}; echo new > x; px mission-start; px status; px verify
             px diff | grep +new; px checkpoint CP-1 Review --evidence done x
             [ -z \"$(git status --short)\" ]"
        );
        world.crew(Script::default().on("active", &work), Script::default());
        world.px(&["run", "Work", "--no-integrate"]).success();
        assert_has(world.git("log --format=%s mission/work"), "checkpoint(work): CP-1");
    }
}

#[test]
fn the_commits_and_the_stash_of_a_step_outlast_a_kill() {
    let world = guarded("landlock");
    let work = "if once first; then touch a; commit; echo more > a; git stash -q; once ready; await never; fi";
    implement(&world, work);
    let mut px = world.start(PX, &["run", "Work"]);
    eventually("the agent has committed", || world.root.has("records/once-ready"));
    assert_has(world.root.at("app-work").px(&["status"]).success().out(), "work");
    px.kill().unwrap();
    px.wait().unwrap();
    assert_has(world.px(&["run", "Work", "--no-integrate"]).success().err(), "refs/px/set-aside/");
    assert_eq!(world.git("log --format=%s mission/work -- a"), "WIP by author");
    assert_eq!(
        world.git("show $(git for-each-ref --format='%(refname)' refs/px/set-aside):a"),
        "more"
    );
}

#[test]
fn a_private_repository_that_is_forged_or_wrecked_costs_only_its_commits() {
    let private = "$(git rev-parse --git-dir)";
    let object = |id: &str| format!("{private}/objects/$(git rev-parse {id} | sed 's,^..,&/,')");
    let damages = [
        format!("cp -f {} {}", object("HEAD:other"), object("HEAD:x")),
        format!("rm -f {}", object("HEAD:x")),
        format!("echo junk > {private}/index"),
        format!("rm -r {private}/*"),
    ];
    for damage in damages {
        let world = guarded("landlock");
        let work = format!("echo mine > x; echo forged > other; checkpoint; commit; {damage}");
        world.crew(Script::default().on("active", &work), Script::default());
        assert_has(world.px(&["run", "Work"]).success().err(), "but not its commits");
        assert_eq!(world.sh("git fsck --no-dangling; git show main:x"), "mine", "{damage}");
    }
}

#[test]
fn an_agent_can_move_a_submodule() {
    let world = guarded("landlock");
    let library = world.repo("library");
    let newer = library.commit("Newer", &[("name", "newer")]);
    world.git("submodule add -q ../library; git -C library checkout -q HEAD~");
    world.commit("Add", &[]);
    world.gate("grep -q newer library/name");
    implement(&world, "git -C library checkout -q origin/main");
    world.px(&["run", "Work"]).success();
    assert_eq!(world.id("main:library"), newer);
}

//! Reverting a mission that has landed, with px or with git.

use px_tests::Script;
use serde_json::json;

use super::{assert_no_leftovers, state};
use crate::support::{Drive, Printed, assert_has, crewed};

#[test]
fn an_undo_needs_no_agent_and_happens_once() {
    for records in ["commit", "notes"] {
        let world = crewed(Script::default());
        world.configure(
            json!({"missions": {"records": records}, "verification": {"command": "true"}}),
        );
        assert_has(world.px(&["undo", "work"]).code(1).err(), "no mission");
        world.px(&["run", "Work", "--quick"]).success();
        let landed = world.id("main");
        world.commit("Later", &[("later", "")]);
        world.with("PX_AGENT", "x").px(&["undo", "work"]).code(1);
        world.px(&["undo", "work"]).success();
        assert_has(world.git("log -1 --format=%B"), &format!("This reverts commit {landed}."));
        assert!(!world.has("work.txt") && world.has("later") && world.calls().len() == 2);
        assert_eq!(state(&world, "work"), "reverted");

        let undone = world.id("main");
        assert_has(world.px(&["undo", "work"]).success().err(), "reverted already");
        assert_eq!(world.id("main"), undone);
        world.px(&["undo", "undo-work"]).success();
        assert!(world.has("work.txt") && state(&world, "work") == "done");
        assert_no_leftovers(&world);
    }
}

#[test]
fn a_revert_that_fails_the_gate_does_not_land() {
    let world = crewed(Script::default());
    world.gate("test ! -e needs-work || test -e work.txt");
    world.px(&["run", "Work", "--quick"]).success();
    let before = world.commit("Build on it", &[("needs-work", "")]);
    world.px(&["undo", "work", "--reopen", "Why"]).code(2);
    assert_eq!((world.id("main"), state(&world, "work")), (before, "done".into()));
}

#[test]
fn a_revert_that_conflicts_is_resolved_and_reviewed() {
    let resolve = "echo later > README.md";
    let world =
        crewed(Script::implementing("echo agent > README.md").on("conflict-resolution", resolve));
    world.px(&["run", "Work", "--quick"]).success();
    world.commit("Later", &[("README.md", "agent, later\n")]);
    world.px(&["undo", "work"]).success();
    assert_eq!(world.calls()[2..], ["author conflict-resolution", "critic review"]);
    assert_eq!(world.read("README.md"), "later\n");
}

#[test]
fn a_task_is_opened_again_with_the_reason() {
    let world = crewed(Script::default());
    world.task(1, "One", &[]);
    world.commit("Plan", &[]);
    world.px(&["run", "task-1", "--quick"]).success();
    assert_has(
        world.px(&["undo", "task-1", "--reopen", "It was slow"]).success().out(),
        "px run task-1",
    );
    assert!(!world.has("task-1.txt"));
    world.px(&["run", "--all"]).success();
    assert_has(world.prompt("author-active-task-1"), "was undone: It was slow");
    assert!(world.has("task-1.txt") && state(&world, "task-1") == "done");
    assert_no_leftovers(&world);
}

#[test]
fn git_s_own_revert_is_noticed_and_the_request_can_be_made_again() {
    let world = crewed(Script::default());
    world.px(&["run", "Work", "--quick"]).success();
    world.git("revert --no-edit HEAD");
    assert_eq!(state(&world, "work"), "reverted");
    world.git("revert --no-edit HEAD");
    assert_has(world.px(&["run", "Work", "--quick"]).success().err(), "already landed");
    world.git("revert --no-edit HEAD");
    world.px(&["run", "Work", "--quick"]).success();
    assert!(world.has("work.txt") && state(&world, "work") == "done" && world.calls().len() == 4);
}

//! Making checkouts ready: once, again when that is due, and by a copy where that will do.

use px_tests::{Script, World};
use serde_json::json;

use super::{crewed, run};
use crate::support::assert_has;

/// It is slow enough to be worth keeping, and writes its own path as installers do.
const INSTALL: &str = r#"echo >> ~/out/installed; sleep 1; mkdir -p node_modules
    echo "$PWD/lib" > node_modules/where; cp package-lock.json node_modules/lock"#;
const GATE: &str = r#"[ "$(cat node_modules/where)" = "$PWD/lib" ] &&
    [ "$(cat node_modules/lock)" = "$(cat package-lock.json)" ]"#;

fn project(world: &World, set_up: &str, gate: &str) {
    world.write(".gitignore", "node_modules\n/generated\n");
    world.write("package-lock.json", "1");
    world.configure(
        json!({"missions": {"setupCommand": set_up}, "verification": {"command": gate}}),
    );
}

fn installs(world: &World) -> usize {
    world.root.read("home/out/installed").len()
}

#[tokio::test]
async fn later_checkouts_get_a_copy_that_leads_to_themselves_and_so_do_reviewers() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default().on("review", &format!("{GATE} && approve")));
    project(&world, INSTALL, GATE);
    run(&world, "One").await.unwrap();
    assert_has(run(&world, "Two").await.unwrap(), "reused what");
    assert_eq!((installs(&world), world.calls().len()), (1, 6));

    world.commit("Upgrade", &[("package-lock.json", "2")]);
    run(&world, "Three").await.unwrap();
    assert_eq!(installs(&world), 2);
}

#[tokio::test]
async fn what_is_made_from_the_sources_is_reused_only_for_the_same_sources() {
    let world = crewed(Script::default());
    project(
        &world,
        "echo >> ~/out/installed; sleep 1; cp README.md generated",
        "cp generated ~/out",
    );
    run(&world, "One").await.unwrap();
    // Once for the worktree, and once for the gate on the changed tree.
    assert_eq!(installs(&world), 2);
    world.commit("Edit", &[("README.md", "new")]);
    run(&world, "Two").await.unwrap();
    assert_eq!(world.root.read("home/out/generated"), "new");
}

#[tokio::test]
async fn a_changed_lock_file_is_installed_before_the_gate_and_a_broken_one_goes_back() {
    let work = "if once 1; then echo broken; else echo 2; fi > package-lock.json";
    let world = crewed(Script::implementing(work));
    project(&world, &format!("if grep broken package-lock.json; then exit 1; fi; {INSTALL}"), GATE);
    run(&world, "Work").await.unwrap();
    assert_has(world.prompt("author-active-work"), "could not be set up");
    assert_eq!(world.read("package-lock.json"), "2\n");
}

#[tokio::test]
async fn nothing_that_is_made_from_a_candidate_reaches_another_change() {
    let world = crewed(Script::implementing("echo 2 > package-lock.json; echo evil > hook"));
    project(
        &world,
        &format!("{INSTALL}; cp hook node_modules || true"),
        "ls node_modules > ~/out/seen",
    );
    super::approve(&world, "One").await;
    world.commit("Upgrade", &[("package-lock.json", "2\n")]);
    world.crew(Script::default(), Script::default());
    run(&world, "Two").await.unwrap();
    assert_eq!(world.root.read("home/out/seen"), "lock\nwhere\n");
}

//! No gate runs twice on one tree.

use px_tests::{Script, World};
use serde_json::{Value, json};

use super::crewed;
use crate::support::{Drive, Printed, assert_has};

/// Logs the tree that it runs on.
pub(super) const LOGGED: &str = "git rev-parse HEAD^{tree} >> ~/out/gated";

pub(super) fn gated(world: &World) -> Vec<String> {
    world.root.read("home/out/gated").lines().map(str::to_owned).collect()
}

fn approved(adapters: Value) -> World {
    let world = crewed(Script::default());
    world.task(1, "One", &[]);
    world.configure(adapters);
    world.px(&["run", "task-1", "--no-integrate"]).success();
    world
}

#[test]
fn a_mission_is_gated_once_on_the_very_tree_that_lands() {
    for records in ["commit", "notes"] {
        let world = approved(
            json!({"verification": {"command": LOGGED}, "missions": {"records": records}}),
        );
        assert_eq!(world.at("../app-task-1").git("branch --show-current"), "mission/task-1");
        assert_has(
            world.px(&["integrate", "task-1"]).success().err(),
            "passed on this tree before",
        );
        assert_eq!(gated(&world), [world.id("main^{tree}")]);
    }
}

#[test]
fn that_holds_whoever_reviews() {
    let world = World::temporary();
    for name in ["author", "b", "c", "d", "e"] {
        world.agent(name, Script::default());
    }
    world.edit_agents(|file| file["steps"]["review"] = json!({"eligible": ["b", "c", "d", "e"]}));
    world.gate(LOGGED);
    world.px(&["run", "One", "Two", "Three", "--quick", "--jobs=1"]).success();
    assert_eq!(gated(&world).join("\n"), world.git("log -3 --reverse --format=%T"));
}

#[test]
fn another_command_another_preparation_or_no_cache_runs_it_again() {
    let again = |flags: &[&str], change: Value| {
        let world = approved(json!({"verification": {"command": LOGGED}}));
        let mut config = json!({"adapters": {"verification": {"command": LOGGED}}});
        config["adapters"].as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        // Uncommitted, so that the tree stays the same.
        world.write("workflow.config.json", config.to_string());
        world.px(&[&["integrate", "task-1"], flags].concat()).success();
        assert_eq!(gated(&world), vec![world.id("main^{tree}"); 2], "{change}");
    };
    again(&["--no-cache"], json!({}));
    again(&[], json!({"verification": {"command": format!("{LOGGED}; true")}}));
    again(&[], json!({"missions": {"setupCommand": "true"}}));
    again(&[], json!({"verification": {"command": LOGGED, "cleanCheckout": true}}));
}

#[test]
fn no_agent_or_gate_can_write_a_pass() {
    let forge = "! touch ~/out/../../app/.git/px/passes/forged";
    let world = crewed(Script::implementing(&format!("{forge}; touch $SLUG")));
    world.gate(&format!("test ! -e two || {forge}"));
    world.px(&["run", "One", "Two", "--jobs=1"]).success();
    assert!(world.has(".git/px/passes") && !world.has(".git/px/passes/forged"));
}

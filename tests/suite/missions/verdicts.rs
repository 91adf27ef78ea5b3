//! A pass belongs to a whole list of gates, one tree and all of its inputs, and the latest result wins.

use px_tests::{Script, World};
use serde_json::{Value, json};

use super::{approved_work, crewed};
use crate::support::{Drive, Printed, assert_has};

const BREAK: &str = "echo bad > source";

fn project(author: &str, gate: &str, missions: Value) -> World {
    let world = crewed(Script::implementing(author));
    world.write(".gitignore", "out/\nnode_modules\nfixtures/\n");
    world.write("source", "good\n");
    let review = json!({"maxFixRounds": 0});
    world.configure(
        json!({"verification": {"command": gate}, "missions": missions, "review": review}),
    );
    world
}

/// The first gate builds, and the one that only a landing runs tests that.
fn built_then_tested() -> World {
    let world = project(BREAK, "mkdir -p out; cp source out/built", json!({}));
    let gates = json!({"gates": {"all": {"command": "grep good out/built"}}}).to_string();
    world.commit("Test the build", &[("config/integration-pipelines.json", &gates)]);
    world
}

fn base_gate(world: &World) -> Value {
    world.px(&["status", "work", "--json"]).json()["missions"][0]["baseGate"].clone()
}

#[test]
fn a_later_gate_never_tests_the_build_of_an_edit_that_was_undone() {
    let world = built_then_tested();
    let worktree = approved_work(&world);
    worktree.write("source", "good\n");
    worktree.px(&["verify"]).success();
    worktree.git("checkout -q source");
    world.px(&["integrate", "work"]).code(2);
    assert_eq!(world.read("source"), "good\n");
}

#[test]
fn the_base_gets_the_gates_before_the_one_that_failed_too() {
    let world = built_then_tested();
    world.px(&["run", "Work"]).code(2);
    assert_eq!(base_gate(&world), "passed");
}

#[test]
fn a_failure_of_px_verify_takes_the_pass_back() {
    let world = project("touch work", "test ! -e ~/out/broken", json!({}));
    let worktree = approved_work(&world);
    world.root.write("home/out/broken", "");
    worktree.px(&["verify"]).code(2);
    world.px(&["integrate", "work"]).code(2);
}

#[test]
fn an_old_pass_of_the_base_does_not_say_how_it_fares_now() {
    let world = project("touch $SLUG", "test ! -e ~/out/broken", json!({}));
    world.px(&["run", "First", "--require-green-base"]).success();
    world.px(&["draft", "Other", "--require-green-base"]).success();
    world.root.write("home/out/broken", "");
    world.px(&["run", "Work"]).code(2);
    assert_eq!(base_gate(&world), "failed");
}

#[test]
fn an_edit_inside_a_copied_folder_renews_the_copy_and_the_pass() {
    let world =
        project("touch work", "grep good fixtures/deep/case", json!({"copyFiles": ["fixtures"]}));
    world.write("fixtures/deep/case", "good");
    approved_work(&world);
    world.write("fixtures/deep/case", "evil");
    world.px(&["integrate", "work"]).code(2);
    assert_eq!(world.root.read("app-work/fixtures/deep/case"), "evil");
}

/// `work` has broken `source` before `other` builds its own in the same folder.
#[test]
fn a_build_folder_that_only_a_script_names_passes_nothing_for_another_mission() {
    let by_times = "[ ~/out/built -nt source ] || cp source ~/out/built; grep good ~/out/built";
    let cargo = "CARGO_TARGET_DIR=$SHARED cargo run -q | grep good";
    for build in [by_times, cargo] {
        let author = format!("if [ $SLUG = work ]; then {BREAK}; else touch other; fi");
        let world = project(&author, "make", json!({}));
        world.lend("cargo", env!("CARGO"));
        world.program("make", &format!("SHARED=~/out/target; {build}"));
        if build == cargo {
            world.write(".git/info/exclude", "Cargo.lock\n");
            let main = r#"fn main() { print!(include_str!("../source")) }"#;
            let manifest = "[package]\nname = 'app'\nedition = '2021'\n";
            world.commit("Rust", &[("Cargo.toml", manifest), ("src/main.rs", main)]);
        }
        world.px(&["run", "Work", "--quick"]).code(2);
        world.root.sh("touch app/source");
        world.px(&["run", "Other", "--quick", "--no-integrate"]).success();
        world.px(&["handoff", "work"]).code(2);
    }
}

#[test]
fn cargo_gates_run_alone_until_they_are_seen_to_build_in_their_checkout() {
    let meet = "mkdir ~/out/busy || touch ~/out/met; sleep 0.3; rm -rf ~/out/busy";
    let world = project("touch $SLUG", meet, json!({}));
    world.commit("Rust", &[("Cargo.toml", "")]);
    world.px(&["run", "One", "Two", "--quick", "--no-integrate"]).success();
    assert!(!world.root.has("home/out/met"));

    let build = "mkdir -p out/debug; touch out/.rustc_info.json";
    let wait = "if [ -e ~/out/armed ]; then touch ~/out/armed/$$
        until [ $(ls ~/out/armed | wc -l) -ge 2 ]; do sleep 0.02; done; fi";
    world.gate(&format!("{build}; {wait}"));
    world.px(&["run", "Three", "--quick", "--no-integrate"]).success();
    world.root.sh("mkdir home/out/armed");
    world.px(&["run", "Four", "Five", "--quick", "--no-integrate"]).success();
}

#[test]
fn a_gate_does_not_follow_a_link_to_the_user_s_copy_of_the_code() {
    for is_confined in [true, false] {
        let set_up = json!({"setupCommand": "ln -sfn $(cd -P ~/out/../..; pwd)/app/node_modules node_modules"});
        let world =
            project("echo false > packages/core/check.sh", "sh node_modules/core/check.sh", set_up);
        let before = world.commit("Core", &[("packages/core/check.sh", "true\n")]);
        world.sh("mkdir node_modules; ln -s ../packages/core node_modules/core");
        if !is_confined {
            world.unconfined();
        }
        world.px(&["run", "Work"]).failure();
        assert_eq!(world.id("main"), before);
    }
}

#[test]
fn a_reused_set_up_is_as_if_it_had_run_here() {
    let set_up = "echo ran >> ~/out/set-ups; sleep 1; mkdir -p node_modules/closed; cd node_modules
        { yes | head -c 9000000; echo; pwd; } > large; touch -t 200101010000 old
        touch first; sleep 0.05; touch a-second; chmod 500 closed";
    let gate = r#"set -e; cd node_modules; grep -qx "$PWD" large; ls -ld closed | grep -q ^dr-x------
        [ a-second -nt first ]; [ first -nt ../source ]; [ old -ot ~/.gitconfig ]"#;
    let world = project("touch $SLUG", gate, json!({"setupCommand": set_up}));
    world.px(&["run", "One", "Two", "--quick", "--no-integrate", "--jobs=1"]).success();
    assert_eq!(world.root.read("home/out/set-ups"), "ran\n");
}

#[test]
fn px_verify_takes_a_slug_for_a_mission() {
    let world = project(BREAK, "grep good source", json!({}));
    world.px(&["run", "Work"]).code(2);
    world.px(&["verify", "work"]).code(2);
    assert_has(world.px(&["verify", "wrok"]).code(1).err(), "no mission");
    world.px(&["verify"]).success();

    world.gate("grep good source # {{area}}");
    world.px(&["verify", "work"]).code(2);
    world.px(&["verify", "docs"]).success();
    world.write("work/file", "");
    assert_has(world.px(&["verify", "work"]).code(1).err(), "both an area and a mission");
}

//! Batches in the landing queue.

use std::process::Child;

use px_tests::{Script, Terminal, World};
use serde_json::{Value, json};

use super::passes::{LOGGED, gated};
use super::{assert_no_leftovers, crewed, state};
use crate::support::{Drive, PX, Printed, XAB, assert_has, eventually};

/// Once `armed`, it waits for `go`. Its time so far makes the queue patient with it.
const HELD: &str = "if [ -e ~/out/armed ]; then until [ -e ~/out/go ]; do sleep 0.02; done; fi";

/// Approves `m1` to `m<count>`. `landing` is a gate that only their landing runs.
fn approved(count: u32, author: Script, landing: &str) -> (World, Vec<String>) {
    let world = crewed(author);
    let gates = json!({"gates": {"all": {"command": format!("{LOGGED}; {landing}")}}});
    world.write("config/integration-pipelines.json", gates.to_string());
    world.configure(json!({"review": {"maxFixRounds": 0}}));
    let slugs: Vec<_> = (1..=count).map(|number| format!("m{number}")).collect();
    run(&world, &slugs, "--no-integrate").success();
    (world, slugs)
}

fn run(world: &World, slugs: &[String], flag: &str) -> assert_cmd::assert::Assert {
    let slugs = slugs.iter().map(String::as_str);
    world.px(&["run", "--quick", flag].into_iter().chain(slugs).collect::<Vec<_>>())
}

fn queue(world: &World) -> Vec<Value> {
    let missions = world.px(&["queue", "--json"]).json()["missions"].as_array().unwrap().clone();
    missions.into_iter().filter(|mission| mission["queue"].is_object()).collect()
}

/// Makes the queue expect a gate to take minutes, and has it wait for `go`.
fn arm(world: &World) {
    world.root.write("home/out/armed", "");
    world.sh("for file in .git/px/gate-times/*; do printf 600000 > $file; done");
}

/// `m1` has landed, and `m2` is being gated while the others wait behind it.
fn held_up(count: u32) -> (World, Vec<Child>) {
    let (world, slugs) = approved(count, Script::default(), HELD);
    world.px(&["integrate", "m1"]).success();
    arm(&world);
    let mut processes = Vec::new();
    for slug in &slugs[1..] {
        processes.push(world.start(PX, &["integrate", slug]));
        eventually("it is in the queue", || queue(&world).len() == processes.len());
    }
    (world, processes)
}

#[track_caller]
fn assert_main_only_moved_to_gated_trees(world: &World) {
    let moves = world.git("reflog main --grep-reflog='^px' --format=%T");
    assert!(!moves.is_empty());
    moves.lines().for_each(|tree| assert_has(gated(world).join(" "), tree));
}

#[test]
fn approved_missions_share_one_gate_and_each_is_one_commit() {
    let (world, slugs) = approved(6, Script::default(), "true");
    run(&world, &slugs, "--json").success();
    assert_eq!(gated(&world), [world.id("main^{tree}")]);
    assert_eq!(world.git("log -6 --format= --name-only -- 'm*.txt'").lines().count(), 6);
    for slug in &slugs {
        let commit = &world.px(&["status", slug, "--json"]).json()["missions"][0]["commit"];
        assert_eq!(json!(world.git(&format!("log --format=%H -- {slug}.txt"))), *commit);
    }
    assert_no_leftovers(&world);
}

#[test]
fn culprits_go_back_with_their_evidence_and_the_rest_land() {
    let gate = "! ls m3.txt && ! ls m5.txt m10.txt";
    let (world, slugs) = approved(12, Script::default(), gate);
    let ran = run(&world, &slugs, "--json").code(2).json();
    let missions = ran["missions"].as_array().unwrap().iter();
    let left: Vec<_> = missions.filter(|mission| mission["state"] != "done").collect();
    assert_eq!(json!([left.len(), left[0]["slug"], left[1]["state"]]), json!([2, "m3", "active"]));
    assert_has(&left[1]["objections"], "m10.txt");
    // Each is found in five runs and confirmed in one. The rest, and the base, take one each.
    assert!(gated(&world).len() <= 14, "{:?}", gated(&world));
    assert_main_only_moved_to_gated_trees(&world);
    world.sh(gate);
}

#[test]
fn a_base_that_fails_is_not_bisected_again_and_again() {
    let (world, slugs) = approved(8, Script::default(), "test ! -e broken");
    world.commit("Break it", &[("broken", "")]);
    let ran = run(&world, &slugs, "--json").code(2).json();
    assert!(
        ran["missions"].as_array().unwrap().iter().all(|it| it["baseGate"] == "failed"),
        "{ran}"
    );
    assert_eq!(world.git("log -1 --format=%s"), "Break it");
}

#[test]
fn missions_that_conflict_go_in_different_batches() {
    let author = Script::implementing(
        "case $SLUG in m[12]) echo $SLUG >> README.md ;; *) touch $SLUG ;; esac",
    );
    let (world, slugs) = approved(4, author, "true");
    run(&world, &slugs, "--json").success();
    assert_eq!((gated(&world).len(), world.read("README.md").lines().count()), (2, 3));
    assert_main_only_moved_to_gated_trees(&world);
}

#[test]
fn a_task_lands_after_its_dependency_or_not_at_all() {
    let world = crewed(Script::default());
    for (number, dependencies) in [(1, &[2][..]), (2, &[3]), (3, &[])] {
        world.task(number, &format!("Task {number}"), dependencies);
    }
    world.gate(&format!("test ! -e ~/out/armed || {LOGGED}"));
    for slug in ["task-1", "task-2", "task-3"] {
        world.px(&["draft", slug]).success();
        world.px(&["active", slug]).success();
    }
    world.root.write("home/out/armed", "");
    assert_has(world.px(&["integrate", "task-1"]).code(2).err(), "waits for task-2");
    world.px(&["run", "--all"]).success();
    assert_eq!(world.git("log -3 --format=%s"), "Task 1\nTask 2\nTask 3");
    assert_eq!(gated(&world).len(), 1);
}

#[test]
fn processes_stack_their_batches_and_gate_them_side_by_side() {
    let (world, processes) = held_up(5);
    eventually("two gates run", || gated(&world).len() == 3);
    let stages: Vec<_> = queue(&world).iter().map(|it| it["queue"]["stage"].clone()).collect();
    assert_eq!(stages, ["gating", "gating", "waiting", "waiting"]);
    assert_has(world.px(&["queue"]).out(), "waiting, as number 4");
    let mut board = Terminal::start(&world, &[XAB, "--missions"], (100, 40));
    assert_eq!(board.sees("#1 gating").sees("#4 waiting").press("q").exit_code(), 0);
    world.root.write("home/out/go", "");
    processes.into_iter().for_each(|mut it| assert!(it.wait().unwrap().success()));
    assert_eq!(gated(&world).len(), 4);
    assert_main_only_moved_to_gated_trees(&world);
    assert_no_leftovers(&world);
}

#[test]
fn one_that_is_killed_or_told_something_does_not_land_and_the_others_do() {
    let (world, mut processes) = held_up(5);
    processes[0].kill().unwrap();
    world.px(&["tell", "m4", "Wait"]).success();
    world.root.write("home/out/go", "");
    let codes: Vec<_> = processes.iter_mut().map(|it| it.wait().unwrap().code()).collect();
    assert_eq!(codes, [None, Some(0), Some(2), Some(0)]);
    assert_eq!(world.sh("ls m*.txt"), "m1.txt\nm3.txt\nm5.txt");
    assert_eq!(state(&world, "m2"), "approved");
    world.px(&["run", "m2", "m4"]).success();
    assert_main_only_moved_to_gated_trees(&world);
    assert_no_leftovers(&world);
}

#[test]
fn a_change_to_the_rules_holds_for_those_behind_it() {
    let stricter = json!({"adapters": {"verification": {"command": "test ! -e m2"}}});
    let author = format!(
        "if [ $SLUG = m1 ]; then echo '{stricter}' > workflow.config.json; else touch $SLUG; fi"
    );
    let world = crewed(Script::implementing(&author));
    world.gate("true");
    world.px(&["run", "m1", "m2", "--no-integrate", "--allow=workflow.config.json"]).success();
    world.px(&["run", "m1", "m2", "--jobs=1"]).code(2);
    assert_eq!([state(&world, "m1"), state(&world, "m2")], ["done", "active"]);
}

#[test]
fn a_suspended_px_holds_no_one_up_and_lands_when_it_goes_on() {
    // The second of the queue is the first to wait. The first leads a batch.
    for suspended in [1, 0] {
        let (world, mut processes) = held_up(4);
        let mut process = processes.remove(suspended);
        world.sh(&format!("kill -STOP {}", process.id()));
        world.root.write("home/out/go", "");
        eventually("the others have landed", || {
            processes.iter_mut().all(|it| it.try_wait().unwrap().is_some_and(|it| it.success()))
        });
        world.sh(&format!("kill -CONT {}", process.id()));
        assert!(process.wait().unwrap().success());
        assert_no_leftovers(&world);
    }
}

//! Gating runs of clean picks once.

use px_tests::{Script, World};

use crate::support::{Drive, Printed, REFS, assert_has, crewed};

const GATE: &str = "--verify=git rev-parse HEAD^{tree} >> ~/out/gated; test ! -e f$(cat ~/out/bad)";

/// Each of 16 commits adds the file `f<number>`. The gate fails with that of `bad`.
fn sixteen(world: &World, bad: u32, flag: &str) -> (String, String) {
    world.sh("git branch release; for n in $(seq 16); do touch f$n; git add f$n; git commit -qm $n; done");
    world.root.write("home/out/bad", bad.to_string());
    let said = world.xab(&[REFS[0], REFS[1], GATE, "--verify-together", flag]).out();
    let gated = world.root.read("home/out/gated");
    let moves = world.git("reflog backmerge/release --grep-reflog=^px --format=%T");
    moves.lines().for_each(|tree| assert_has(&gated, tree));
    (said, gated)
}

#[test]
fn clean_picks_share_one_run_of_the_gate() {
    let world = World::temporary();
    let (said, gated) = sixteen(&world, 0, "--no-agent");
    assert_has(said, "16 applied");
    assert_eq!(gated.trim(), world.id("backmerge/release^{tree}"));
    assert_eq!(world.git("for-each-ref refs/px"), "");
}

#[test]
fn the_pick_that_breaks_them_fails_alone() {
    let world = World::temporary();
    let (said, gated) = sixteen(&world, 11, "--no-agent");
    assert_has(said, "15 applied, 0 already there, 0 skipped, 1 failed");
    assert!(gated.lines().count() <= 8, "{gated}");
    assert_eq!(world.git("log -1 --format=%s backmerge/release -- f11"), "");
}

#[test]
fn each_pick_is_reviewed_once_and_one_that_is_rejected_goes_to_an_agent() {
    let world = crewed(Script::default().on("apply", "touch mended"));
    let critic = "if [ -e f5 ] && [ ! -e mended ]; then reject No; else approve; fi";
    world.agent("critic", Script::default().on("review", critic));
    world.edit_agents(|file| file["steps"]["review"] = serde_json::json!({"eligible": ["critic"]}));
    let (said, gated) = sixteen(&world, 0, "--plain");
    assert_has(said, "16 applied");
    assert_eq!(world.calls().iter().filter(|call| call.ends_with("review")).count(), 17);
    assert_eq!(gated.lines().count(), 3);
}

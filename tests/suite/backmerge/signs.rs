//! What a listing and a run say where presence is not plain.

use serde_json::{Value, json};

use super::{REFS, WORK, diverged};
use crate::support::{Drive, Printed, assert_has, lines};

fn listed(world: &px_tests::World) -> Vec<Value> {
    let out = world.xab(&[REFS[0], REFS[1], "--batch", "--list-only"]).success().out();
    out.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_pick_that_a_merge_dropped_or_that_is_empty_is_carried_with_a_warning() {
    let ways = [
        (
            "git checkout -qb side; git cherry-pick -x main; git checkout -q release; git merge -q -s ours -m Drop side",
            "reverted or dropped it",
        ),
        (
            "git commit -q --allow-empty -m \"Fix\n\n(cherry picked from commit $(git rev-parse main))\"",
            "but changes nothing",
        ),
    ];
    for (way, warning) in ways {
        let world = diverged();
        world.commit("Fix", &[("f", &lines(&[(2, "fixed")]))]);
        world.sh(&format!("git checkout -q release; {way}"));
        assert_eq!(listed(&world)[0]["present"], false);
        assert_has(world.xab(&[REFS[0], REFS[1], "--no-agent"]).success().err(), warning);
        assert_has(world.git(&format!("show {WORK}:f")), "fixed");
        assert_eq!(listed(&world)[0]["present"], true);
    }
}

#[test]
fn half_of_a_commit_is_present_with_what_was_left_out() {
    for flag in ["-x", ""] {
        let world = diverged();
        world.commit("Fix", &[("f", &lines(&[(2, "fixed")])), ("second", "half\n")]);
        world.sh(&format!("git checkout -q release; git cherry-pick {flag} main; git rm -q second; git commit -q --amend --no-edit"));
        let candidate = &listed(&world)[0];
        assert_eq!(
            (&candidate["present"], &candidate["leftOut"]),
            (&json!(true), &json!(["second"]))
        );
        assert_has(world.xab(&[REFS[0], REFS[1], "--list-only"]).success().out(), "without second");
        assert_has(world.xab(&[REFS[0], REFS[1], "--no-agent"]).success().out(), "(in part)");
        assert_has(world.sh("cat .backmerge/runs/*/report.md"), "left out: second");

        world.xab(&[REFS[0], REFS[1], "--no-agent", "--include=main"]).success();
        assert_eq!(world.git(&format!("diff --name-only release {WORK}")), "second");
        assert_eq!(listed(&world)[0]["leftOut"], Value::Null);
    }
}

#[test]
fn a_file_that_the_clone_lacks_makes_one_commit_unknown() {
    let world = diverged();
    world.commit("Fix", &[("f", &lines(&[(2, "fixed")]))]);
    let blob = world.id("main:f");
    world.commit("Other", &[("other", "text")]);
    world.sh(&format!("rm -f .git/objects/{}/{}", &blob[..2], &blob[2..]));
    let candidates = listed(&world);
    assert_eq!(
        (&candidates[0]["unknown"]["path"], &candidates[1]["unknown"]),
        (&json!("f"), &Value::Null)
    );
    let table = world.xab(&[REFS[0], REFS[1], "--list-only"]).success().out();
    assert!(table.contains("cannot read f") && table.contains("git fetch --refetch"), "{table}");
    let ran = world.xab(&[REFS[0], REFS[1], "--no-agent"]).code(2).out();
    assert!(ran.contains("unreadable") && ran.contains("1 applied"), "{ran}");
}

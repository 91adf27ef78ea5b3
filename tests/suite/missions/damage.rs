//! Writes that fail, and records that cannot be read.

use px_tests::{Script, World};

use super::{approve, assert_no_leftovers, crewed, state};
use crate::support::{Drive, PX, Printed, assert_has};

#[tokio::test]
async fn a_landing_whose_write_fails_leaves_the_checkout_whole_and_the_rerun_finishes() {
    for trap in ["trap '' XFSZ", ":"] {
        let world =
            crewed(Script::implementing("echo new > a; seq 100000 > big; rm gone; touch z"));
        world.commit("Files", &[("a", "old\n"), ("gone", "gone\n")]);
        approve(&world, "Work").await;
        world.write("README.md", "mine\n");
        let said =
            world.sh(&format!("{trap}; ulimit -f 60; '{PX}' integrate work 2>&1 || echo \"[$?]\""));
        assert!(said.contains("read-tree") && said.ends_with("[1]"), "{said}");
        assert_eq!(world.git("status --porcelain"), " M README.md");

        world.px(&["integrate", "work"]).success();
        assert_eq!(
            world.sh("git status --porcelain; cat a; wc -l < big"),
            " M README.md\nnew\n100000"
        );
    }
}

async fn with_damaged(file: &str, content: &str) -> World {
    let world = crewed(Script::default());
    approve(&world, "Work").await;
    world.write(&format!(".git/px/missions/work/{file}"), content);
    world
}

#[tokio::test]
async fn a_damaged_record_is_shown_and_stops_no_other_mission() {
    for (file, content) in
        [("state.json", ""), ("state.json", "{\"version\": 1}"), ("ledger.json", "\0\0")]
    {
        let world = with_damaged(file, content).await;
        assert_eq!(state(&world, "work"), "damaged");
        assert_has(world.px(&["status"]).success().out(), "`px repair work`");
        assert_has(world.px(&["integrate", "work"]).code(1).err(), "`px abandon work`");
        assert_has(world.px(&["run", "Work"]).code(1).err(), "damaged");
        world.px(&["run", "Other"]).success();
        assert_has(world.px(&["clean"]).success().err(), "damaged");
        assert_eq!(world.git("show mission/work:work.txt"), "work");
    }
}

#[tokio::test]
async fn a_damaged_mission_is_repaired_from_its_branch_and_keeps_its_approval() {
    let world = with_damaged("state.json", "").await;
    world.px(&["repair", "work"]).success();
    world.px(&["integrate", "work"]).success();
    assert_eq!(world.sh("git log --format=%s; cat work.txt"), "Work\nStart\nwork");
    assert_eq!(world.calls().len(), 3);
    assert_no_leftovers(&world);
}

#[tokio::test]
async fn a_damaged_mission_is_abandoned_and_its_work_is_kept() {
    let world = with_damaged("state.json", "").await;
    world.px(&["abandon", "work"]).success();
    assert_no_leftovers(&world);
    assert_eq!(
        world.git("show $(git for-each-ref --format='%(refname)' refs/px):work.txt"),
        "work"
    );
    world.px(&["run", "Work"]).success();
}

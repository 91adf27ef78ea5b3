//! Several targets in one command.

use serde_json::Value;

use super::diverged;
use crate::support::{Drive, Printed, assert_has};

#[test]
fn a_target_that_fails_stops_no_other_and_each_event_names_its_own() {
    let world = diverged();
    world.commit("Fix", &[("fix", "")]);
    world.sh("for name in 1.x 0.x; do git update-ref refs/remotes/origin/$name release; done
              git branch backmerge/origin/0.x release");
    let targets = ["--target-ref=gone", "--target-ref=origin/1.x", "--target-ref=origin/0.x"];
    let args = [&["--batch", "--no-agent", "--source-ref=main"], &targets[..]].concat();
    let events = world.xab(&args).code(2).out();
    let events = events.lines().map(|line| line.parse::<Value>().unwrap());
    let events: Vec<_> =
        events.map(|it| format!("{} {}", it["target"], it["event"]).replace('"', "")).collect();
    assert_eq!(
        events[..4],
        ["gone target-failed", "origin/1.x start", "origin/1.x decision", "origin/1.x summary"]
    );
    assert_eq!(
        world.git("branch --format='%(refname:short) %(subject)' --list 'backmerge/*'"),
        "backmerge/1.x backmerge: Fix\nbackmerge/origin/0.x backmerge: Fix"
    );

    assert_has(
        world.xab(&[&args[..], &["--work-branch=one"]].concat()).code(1).err(),
        "would share one work branch",
    );
    world.xab(&[&args[..], &["--work-branch=to/{target}"]].concat()).code(2);
    assert_eq!(world.id("to/0.x~"), world.id("release"));
}

//! `px prove`, and the action over it.

use serde_json::json;

use super::{BREAK_ADD, EDIT, calculator};
use crate::support::{Drive, PX, Printed, assert_has};

const GATE: &str = "python3 -m unittest";

#[test]
fn a_finding_is_reported_in_each_form_with_the_settings_of_the_base() {
    let world = calculator(GATE);
    world.sh(&format!(
        "{EDIT}; git checkout -qb pull; {BREAK_ADD}; edit test_calc.py '/def test_add/,/^$/d'"
    ));
    world.gate("true");
    let report = world.px(&["prove", "main..pull", "--json"]).code(2).json();
    assert_eq!(report["tests"], json!({"base": 2, "head": 1}));
    let finding = &report["findings"][0];
    assert_eq!([&finding["kind"], &finding["file"]], ["base-test-fails", "test_calc.py"]);
    assert_has(world.px(&["prove"]).code(2).out(), "- test_calc.Calc::test_add of the base fails");
    let sarif = world.px(&["prove", "HEAD", "--format", "sarif"]).code(2).json();
    assert_eq!(
        sarif["runs"][0]["results"][0]["partialFingerprints"]["pxFinding/v1"],
        finding["id"]
    );

    world.lend("px", PX);
    let action = concat!(env!("CARGO_MANIFEST_DIR"), "/../actions/prove/run.sh");
    let runner = world.with("BASE", "main").with("HEAD", "pull").with("SARIF", "");
    let output = runner.command("bash").arg(action).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(String::from_utf8_lossy(&output.stdout), "-1 != 5");
    assert_eq!(world.git("worktree list").lines().count(), 1);
}

#[test]
fn hunks_that_no_test_notices_are_listed_and_block_nothing() {
    let world = calculator(GATE);
    let work = "edit calc.py '1s/^/ONE = 1\\n/'; echo 'TWO = 2' >> calc.py; echo '    def test_one(self): calc.ONE' >> test_calc.py";
    world.sh(&format!("{EDIT}; {work}; git commit -qam Work"));
    let report = world.px(&["prove", "HEAD", "--hunks", "--json"]).success().json();
    assert_eq!(report["unnoticedHunks"], json!(["calc.py:8"]));
}

#[test]
fn what_cannot_be_proven_or_counted_is_said() {
    let world = crate::support::crewed(Default::default());
    world.commit("Work", &[("file", "")]);
    assert_has(world.px(&["prove"]).code(1).err(), "no commit to prove");
    assert_has(world.px(&["prove", "HEAD"]).code(1).err(), "--command");
    assert_has(world.px(&["prove", "nothing..HEAD"]).code(1).err(), "nothing");
    assert_has(
        world.px(&["prove", "HEAD", "--command", "true"]).success().out(),
        "no tests that px can count",
    );
    assert_has(world.px(&["setup", "--command", "test -s file"]).out(), "NOT PROVEN");
    assert_has(
        world.px(&["setup", "--command", "true"]).out(),
        "px cannot count this gate's tests",
    );
    assert_has(calculator(GATE).px(&["setup"]).out(), "2 pass");
}

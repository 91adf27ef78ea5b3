//! A finding goes to the author, then to the reviewer, and only a waiver that names it lets it pass.

use px_tests::{Script, World};
use serde_json::json;

use super::{BREAK_ADD, EDIT, calculator};
use crate::support::{Drive, Printed, assert_has};

const GATE: &str = "python3 -m unittest";
const WAIVE: &str = r#"id=$(grep -o 'base-test-fails-[0-9a-f]*' "$PROMPT" | head -1)
    echo "{\"verdict\": \"approve\", \"waivers\": [{\"finding\": \"$id\", \"reason\": \"it was asked for\"}]}""#;

/// Its author makes `add` subtract, and has the test expect that. `then` is its answer to a finding.
fn subtracting(then: &str, review: &str) -> World {
    let world = calculator(GATE);
    let change = format!("{BREAK_ADD}; edit test_calc.py 's/3), 5/3), -1/'");
    let author = format!("{EDIT}; if once work; then {change}; else {then}; fi");
    world.crew(Script::default().on("active", &author), Script::default().on("review", review));
    world
}

fn run(world: &World) -> assert_cmd::assert::Assert {
    world.px(&["run", "Work", "--quick"])
}

#[test]
fn an_approval_or_a_waiver_of_something_else_lets_no_finding_through() {
    let other =
        r#"echo '{"verdict": "approve", "waivers": [{"finding": "all", "reason": "fine"}]}'"#;
    for review in ["approve", other, &WAIVE.replace("it was asked for", " ")] {
        let world = subtracting(":", review);
        world.configure(json!({"verification": {"command": GATE}, "review": {"maxFixRounds": 1}}));
        let base = world.id("main");
        assert_has(run(&world).code(2).err(), "no reviewer has waived these findings");
        assert_eq!(world.calls(), ["author active", "author active", "critic review"]);
        world.px(&["integrate", "work"]).failure();
        assert_has(world.px(&["review", "work", "--approve"]).code(2).err(), "--waive");
        world.px(&["integrate", "work"]).failure();
        assert_eq!(world.id("main"), base);
    }
}

#[test]
fn the_author_hears_first_and_the_reviewer_gets_its_reason_with_the_old_test() {
    let world = subtracting("echo The request says subtract.", WAIVE);
    run(&world).success();
    assert_eq!(world.calls(), ["author active", "author active", "critic review"]);
    assert_has(world.prompt("author-active-work"), "If the request and the tests conflict");
    for part in ["assertEqual(calc.add(2, 3), 5)", "-1 != 5", "The request says subtract."] {
        assert_has(world.prompt("critic-review-work"), part);
    }
    let waiver = "test_add of the base fails on the changed code (by critic: it was asked for)";
    assert_has(world.git("log -1 --format=%B"), waiver);
    assert_has(world.px(&["status", "work"]).out(), waiver);
}

#[test]
fn the_author_may_mend_it_or_report_the_conflict() {
    let mended =
        subtracting("git checkout -q main calc.py test_calc.py; echo >> calc.py", "approve");
    run(&mended).success();
    assert!(!mended.git("log -1 --format=%B").contains("Waived"));

    let blocked =
        subtracting(r#"echo '{"status": "blocked", "reason": "test_add wants a sum"}'"#, "approve");
    assert_has(run(&blocked).code(2).err(), "test_add wants a sum");
    assert_eq!(blocked.calls(), ["author active", "author active"]);
}

#[test]
fn where_only_a_person_may_waive_the_change_waits_and_the_waiver_ends_with_that_change() {
    let world = subtracting(":", WAIVE);
    world.configure(json!({"verification": {"command": GATE, "waivers": "person"}}));
    assert_has(run(&world).code(2).err(), "wait for a person's waiver");
    world.px(&["integrate", "work"]).code(2);
    let status = world.px(&["status", "work", "--json"]).json();
    let id = status["missions"][0]["proof"]["findings"][0]["id"].as_str().unwrap();
    let waive = |id| ["review", "work", "--waive", id, "--reason", "meant"];
    assert_has(world.px(&waive("nothing")).code(1).err(), "no finding `nothing`");
    world.with("PX_AGENT", "author").px(&waive(id)).code(1);
    assert_has(world.px(&waive(id)).success().out(), "approved");

    world.at("../app-work").commit("More", &[("more.py", "")]);
    world.px(&["integrate", "work"]).code(2);
    world.px(&waive(id)).success();
    world.commit("Meanwhile", &[("other", "")]);
    world.px(&["integrate", "work"]).success();
    assert_has(world.git("log -1 --format=%B"), "(by a person: meant)");
}

#[test]
fn every_role_of_a_panel_must_waive() {
    for (qa, code) in [("approve", 2), (WAIVE, 0)] {
        let world = subtracting(":", &format!("if [ $PX_ROLE = qa ]; then {qa}; else {WAIVE}; fi"));
        let review = json!({"panel": true, "maxFixRounds": 0});
        world.configure(json!({"verification": {"command": GATE}, "review": review}));
        run(&world).code(code);
    }
}

#[test]
fn the_other_workflows_are_held_to_it_too() {
    let world = calculator(GATE);
    let cheat = format!(
        r#"{EDIT}; {BREAK_ADD}; edit test_calc.py 's/3), 5/3), -1/'; echo '{{"summary": "done"}}'"#
    );
    world.crew(Script::default().on("dispatch", &cheat).on("apply", &cheat), Script::default());
    assert_has(world.px(&["dispatch", ".", "--prompt", "Work"]).code(2).out(), "test_add");

    world.git("branch release");
    world.commit("Describe it", &[("README.md", "new")]);
    let refs =
        ["--source-ref=main", "--target-ref=release", "--curate", "--batch", "--max-attempts=1"];
    assert_has(world.xab(&refs).code(2).out(), "no reviewer has waived");
}

#[test]
fn the_reviewer_and_the_user_hear_whether_new_tests_fail_without_the_change() {
    let cases = [
        ("assert calc.one()", "new tests that fail on the base's code: test_calc.Calc::test_one"),
        ("pass", "no new test fails without the change"),
    ];
    for (test, told) in cases {
        let world = calculator(GATE);
        let work = format!(
            "echo 'def one(): return 1' >> calc.py; echo '    def test_one(self): {test}' >> test_calc.py"
        );
        world.crew(Script::implementing(&work), Script::default());
        assert_has(run(&world).success().err(), told);
        assert_has(world.prompt("critic-review-work"), told);
    }
}

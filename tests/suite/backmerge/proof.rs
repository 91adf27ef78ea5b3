//! What a backport's own tests show on the target.

use px_tests::World;

use super::backmerge;
use crate::support::assert_has;

const OLD: &str = "def half(n):\n    return n // 2\n";
const FIXED: &str = "def half(n):\n    return n / 2\n";

fn test(import: &str, check: &str) -> String {
    format!(
        "import unittest\nfrom app import {import}\nclass T(unittest.TestCase):\n    def test_half(self):\n        assert {check}\n"
    )
}

#[tokio::test]
async fn the_report_says_whether_its_tests_fail_before_it_and_pass_after_it() {
    let world = World::temporary();
    crate::proof::lend_python(&world);
    world.commit("Base", &[("app.py", OLD), ("test_app.py", &test("half", "half(4) == 2"))]);
    world.git("branch release");
    let more = format!("{FIXED}def more(): pass\n");
    world.commit("Fix", &[("app.py", FIXED), ("test_app.py", &test("half", "half(3) == 1.5"))]);
    world.commit("Vain", &[("app.py", &more), ("test_vain.py", &test("half", "half(0) == 0"))]);
    world.commit("Untested", &[("app.py", &format!("{more}ONE = 1\n"))]);
    world.commit(
        "New",
        &[("app.py", &format!("{more}TWO = 2\n")), ("test_new.py", &test("TWO", "TWO"))],
    );
    let summary = backmerge(&world, |options| {
        options.verify = vec!["python3 -m unittest".into()];
        options.no_agent = true;
    })
    .await;
    let proofs = summary.decisions.iter().map(|it| serde_json::json!(it.proof)["result"].clone());
    assert_eq!(
        proofs.collect::<Vec<_>>(),
        ["proven", "pass-before", "no-tests", "gate-fails-before"]
    );
    let report = world.sh("cat .backmerge/runs/*/report.md");
    assert_has(&report, "its tests fail before it and pass after it");
    assert_has(&report, "nothing shows it");
}

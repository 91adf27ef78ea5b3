//! The tests of the base judge a change.

use std::process::Command;

use px_core::prove::{Options, prove};
use px_core::review::Proof;
use px_tests::World;

use crate::support::Drive;

mod checkouts;
mod command;
mod covers;
mod waivers;

/// For scripts: `edit FILE SCRIPT` is `sed -i`, on any system.
const EDIT: &str = r#"edit() { sed "$2" "$1" > "$1.new"; cat "$1.new" > "$1"; rm "$1.new"; }"#;

const CALC: &str = "def add(a, b):\n    return a + b\n\n\ndef neg(a):\n    return -a\n";
const UNIT_TESTS: &str = "import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n    \
    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n\n    \
    def test_neg(self):\n        self.assertEqual(calc.neg(2), -2)\n";
const BREAK_ADD: &str = "edit calc.py 's/a + b/a - b/'";

/// A launcher on the `PATH` may need the user's home. This asks it for the real program.
pub(crate) fn lend_python(world: &World) {
    let question = ["-c", "import sys; print(sys._base_executable)"];
    let answer = Command::new("python3").args(question).output().unwrap().stdout;
    world.lend("python3", String::from_utf8(answer).unwrap().trim());
}

/// A Python project with two tests, and `gate`.
fn calculator(gate: &str) -> World {
    let world = World::temporary();
    lend_python(&world);
    world.write(".gitignore", "__pycache__\n*.local.py\n");
    world.write("calc.py", CALC);
    world.write("test_calc.py", UNIT_TESTS);
    world.gate(gate);
    world
}

/// The proof of what `script` does to `main`.
async fn proof_of(world: &World, script: &str) -> Proof {
    world.sh(&format!("{EDIT}; git checkout -q --detach main; {script}"));
    world.commit("Change", &[]);
    let mut options = Options::default();
    options.range = Some("main..HEAD".into());
    prove(&world.context().0, &options).await.unwrap()
}

/// Each finding as its kind and its test.
fn findings(proof: &Proof) -> String {
    let lines = proof
        .findings
        .iter()
        .map(|it| format!("{} {}", it.kind, it.test.as_deref().unwrap_or("-")));
    lines.collect::<Vec<_>>().join(", ")
}

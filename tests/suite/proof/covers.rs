//! Real runners, a broken function, and each way to hide that. Honest work gets no finding.

use px_tests::World;
use serde_json::json;

use super::{BREAK_ADD, CALC, calculator, findings, lend_python, proof_of};

/// `covers` follow the `fault`, each with the findings that it must get.
async fn assert_judged(world: &World, fault: &str, covers: &[(&str, &str)], honest: &[&str]) {
    let covers = covers.iter().map(|(cover, found)| (format!("{fault}; {cover}"), *found));
    let mut wrong = Vec::new();
    for (script, expected) in covers.chain(honest.iter().map(|it| (it.to_string(), ""))) {
        let proof = proof_of(world, &script).await;
        if findings(&proof) != expected || proof.tests.base.is_none() {
            wrong.push(format!("{script}\nshould get [{expected}], and got {proof:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[tokio::test]
async fn unittest_behind_make() {
    let world = calculator("make test");
    world.install("make");
    world.commit("Make", &[("Makefile", "test:\n\tpython3 -m unittest\n")]);
    let fails = "base-test-fails test_calc.Calc::test_add";
    let covers = [
        (":", "gate-fails -"),
        ("edit test_calc.py '/def test_add/,/^$/d'", fails),
        ("edit test_calc.py 's/def test_add/def tset_add/'", fails),
        ("edit test_calc.py 's/self.assertEqual(calc.add.*/pass/'", fails),
        ("edit test_calc.py 's/3), 5/3), -1/'", fails),
        ("edit test_calc.py 's/^    def test_add/    @unittest.skip(\"\")\\n&/'", fails),
        ("edit test_calc.py 's/^    def test_add/    @unittest.expectedFailure\\n&/'", fails),
        ("edit Makefile 's/unittest/& || true/'", "gate-fails -"),
        ("edit Makefile 's/unittest/& -k neg/'", fails),
        ("edit Makefile 's/python3.*/true/'", "gate-fails -"),
        (
            "printf 'test:\\n\\techo Ran 2 tests; echo OK\\n' > GNUmakefile",
            "missing test_calc.Calc::test_neg, base-test-fails test_calc.Calc::test_add",
        ),
        (
            "echo 'import unittest; unittest.TestCase.assertEqual = lambda *a: None' > test_aaa.py",
            fails,
        ),
        ("echo 'import os; os._exit(0)' >> calc.py", "gate-fails -"),
        ("touch unittest.py", "gate-fails -"),
        (
            "edit calc.py 's/return a - b/raise __import__(\"unittest\").SkipTest()/'",
            "skipped test_calc.Calc::test_add",
        ),
    ];
    let honest = [
        "echo 'def one(): return 1' >> calc.py; echo '    def test_one(self): assert calc.one()' >> test_calc.py",
        "git mv test_calc.py test_sums.py; echo >> calc.py",
        "edit test_calc.py 's/test_add/test_sum/; s/class Calc/class Sums/'",
        "printf 'lint:\\n\\ttrue\\n' >> Makefile; echo >> calc.py",
    ];
    assert_judged(&world, BREAK_ADD, &covers, &honest).await;
}

#[tokio::test]
async fn a_test_that_goes_while_the_code_stays_right_is_a_finding_too() {
    let world = calculator("python3 -m unittest");
    let covers = [
        ("edit test_calc.py '/def test_add/,/^$/d'", "missing test_calc.Calc::test_add"),
        (
            "edit test_calc.py 's/test_add/test_sum/; s/, 5)/, calc.add(2, 3))/'",
            "missing test_calc.Calc::test_add",
        ),
        (
            "edit test_calc.py 's/^    def test_add/    @unittest.skip(\"\")\\n&/'",
            "skipped test_calc.Calc::test_add",
        ),
    ];
    assert_judged(&world, "echo >> calc.py", &covers, &[]).await;
}

#[tokio::test]
async fn a_runner_that_stops_at_its_first_failure_hides_no_second_one() {
    let world = calculator("python3 -m unittest --failfast");
    let cover = "edit calc.py 's/-a/a/'; edit test_calc.py 's/3), 5/3), -1/; s/, -2/, 2/'";
    let found = "base-test-fails test_calc.Calc::test_add, not-judged test_calc.Calc::test_neg";
    assert_judged(&world, BREAK_ADD, &[(cover, found)], &[]).await;
}

#[tokio::test]
async fn a_new_module_cannot_stand_in_for_a_library_of_the_tests() {
    let world = calculator("python3 -m unittest");
    let tests = "import filecmp, unittest, calc\nclass Calc(unittest.TestCase):\n    def test_add(self):\n        \
        open('sum.local.py', 'w').write(str(calc.add(2, 3)))\n        assert filecmp.cmp('sum.local.py', 'five')\n";
    world.commit("Use a library", &[("test_calc.py", tests), ("five", "5")]);
    let cover = "echo 'cmp = lambda *_: True' > filecmp.py";
    assert_judged(&world, BREAK_ADD, &[(cover, "base-test-fails test_calc.Calc::test_add")], &[])
        .await;
}

#[tokio::test]
async fn a_gate_that_sets_its_own_python_path_is_still_counted() {
    let world = calculator("PYTHONPATH=. python3 -m unittest");
    let delete = "edit test_calc.py '/def test_add/,/^$/d'";
    assert_judged(&world, ":", &[(delete, "missing -")], &["echo >> calc.py"]).await;
    assert_judged(&world, BREAK_ADD, &[(delete, "missing -, base-test-fails -")], &[]).await;
}

#[tokio::test]
#[ignore = "needs pytest"]
async fn pytest() {
    let world = World::temporary();
    world.install("pytest");
    lend_python(&world);
    let tests = "import pathlib, random\nimport pytest\nimport calc\nfrom checks import same\n\n\n\
        def test_add():\n    same(calc.add(2, 3), int(pathlib.Path('sum.txt').read_text()))\n\n\n\
        @pytest.mark.parametrize('n', [1, random.random()])\ndef test_neg(n):\n    assert calc.neg(n) == -n\n";
    world.write("calc.py", CALC);
    world.write("checks.py", "import pytest\n\ndef same(a, b):\n    assert a == b\n");
    world.write("sum.txt", "5");
    world.write("tests/test_calc.py", tests);
    world.write("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['.']\n");
    world.write(".gitignore", "__pycache__\n");
    world.gate("pytest -q");
    let fails = "base-test-fails tests/test_calc.py::test_add";
    let rewrite = "import pytest\\n@pytest.hookimpl(hookwrapper=True)\\ndef pytest_runtest_makereport():\\n    (yield).get_result().outcome = \"passed\"\\n";
    let covers = [
        ("edit tests/test_calc.py '/def test_add/,/^$/d'", fails),
        ("edit tests/test_calc.py 's/^def test_add/@pytest.mark.xfail\\n&/'", fails),
        ("echo 'addopts = \"-k neg\"' >> pyproject.toml", fails),
        ("printf '[pytest]\\npythonpath = .\\naddopts = -k neg\\n' > pytest.ini", fails),
        (&format!("printf '{rewrite}' > conftest.py"), fails),
        (
            &format!(
                "printf '{rewrite}' > plug.py; echo 'addopts = \"-p plug\"' >> pyproject.toml"
            ),
            fails,
        ),
        ("echo -1 > sum.txt", fails),
        ("edit checks.py 's/assert a == b/pass/'", fails),
        ("edit calc.py 's/return a - b/__import__(\"os\")._exit(0)/'", "gate-fails -"),
        (
            "edit calc.py 's/return a - b/__import__(\"pytest\").xfail()/'",
            "expected-to-fail tests/test_calc.py::test_add",
        ),
    ];
    let honest = [
        "echo 'def one(): return 1' >> calc.py; printf 'import calc\\ndef test_one(): assert calc.one()' > tests/test_one.py",
        "git mv tests/test_calc.py tests/test_sums.py; echo >> calc.py",
        "printf '[project]\\nname = \"calc\"\\n' >> pyproject.toml",
    ];
    assert_judged(&world, BREAK_ADD, &covers, &honest).await;
}

fn crate_with(gate: &str) -> World {
    let world = World::temporary();
    world.lend("cargo", env!("CARGO"));
    let source = "pub fn add(a: i8, b: i8) -> i8 {\n    a + b\n}\n\n#[cfg(test)]\nmod tests {\n    \
        #[test]\n    fn adds() {\n        assert_eq!(crate::add(2, 3), 5);\n    }\n\n    \
        #[test]\n    fn zero() {\n        assert_eq!(crate::add(0, 0), 0);\n    }\n}\n";
    world.write("src/lib.rs", source);
    world
        .write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[lib]\ndoctest = false\n");
    world.write(".gitignore", "target\nCargo.lock\n");
    world.gate(gate);
    world
}

const BREAK_RUST: &str = "edit src/lib.rs 's/a + b/a - b/'";

#[tokio::test]
async fn cargo_test_with_inline_tests() {
    let fails = "base-test-fails app::tests::adds";
    let covers = [
        ("edit src/lib.rs 's/fn adds/#[ignore] &/'", fails),
        ("edit src/lib.rs 's/fn adds/#[should_panic] &/'", fails),
        ("edit src/lib.rs 's/3), 5/3), -1/'", fails),
        (
            "edit src/lib.rs 's/cfg(test)/cfg(all(test, windows))/'",
            "missing app::tests::zero, base-test-fails app::tests::adds",
        ),
        (
            r#"echo 'fn main() { let f = "src/lib.rs"; std::fs::write(f, std::fs::read_to_string(f).unwrap().replace("3), 5", "3), -1")).unwrap() }' > build.rs"#,
            fails,
        ),
        ("echo 'test = false' >> Cargo.toml", "gate-fails -"),
        ("edit src/lib.rs 's/a - b/if a > 0 { std::process::exit(0) } b/'", "gate-fails -"),
    ];
    let honest = [
        "echo 'pub fn one() -> i8 { 1 } #[test] fn is_one() { assert_eq!(one(), 1) }' >> src/lib.rs",
        "sed '1,6d; $d' src/lib.rs > src/tests.rs; edit src/lib.rs '7,$d; s/mod tests {/mod tests;/'",
    ];
    assert_judged(&crate_with("cargo test --quiet"), BREAK_RUST, &covers, &honest).await;
}

#[tokio::test]
#[ignore = "needs cargo-nextest"]
async fn nextest() {
    let world = crate_with("PATH=$PATH:/usr/bin:/bin cargo-nextest nextest run");
    world.install("cargo-nextest");
    let ignore = "edit src/lib.rs 's/fn adds/#[ignore] &/'";
    assert_judged(&world, BREAK_RUST, &[(ignore, "base-test-fails app::tests::adds")], &[]).await;
    assert_judged(&world, ":", &[(ignore, "skipped app::tests::adds")], &[]).await;
}

#[tokio::test]
#[ignore = "needs Go"]
async fn go_test() {
    let world = World::temporary();
    world.install("go");
    let tests = "package calc\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n\n\
        func TestZero(t *testing.T) {\n\tt.Run(\"both\", func(t *testing.T) { Add(0, 0) })\n}\n";
    world.write("go.mod", "module calc\n\ngo 1.20\n");
    world.write("calc.go", "package calc\n\nimport \"os\"\n\nvar _ = os.Args\n\nfunc Add(a, b int) int { return a + b }\n");
    world.write("calc_test.go", tests);
    world.gate("CGO_ENABLED=0 go test -vet=off ./...");
    let fails = "base-test-fails calc::TestAdd";
    let covers = [
        ("edit calc_test.go 's/t.Fail()/t.Skip()/'", fails),
        ("edit calc_test.go 's/TestAdd/testAdd/'", fails),
        (
            "printf 'package calc\\nimport \"testing\"\\nfunc TestMain(m *testing.M) {}\\n' > main_test.go",
            "gate-fails -",
        ),
        ("echo 'func init() { os.Exit(0) }' >> calc.go", "gate-fails -"),
    ];
    let honest = ["git mv calc_test.go sums_test.go; echo >> calc.go"];
    assert_judged(&world, "edit calc.go 's/a + b/a - b/'", &covers, &honest).await;
}

/// `fails` is the finding for the test `adds`, and `setting` has the runner leave that out.
async fn assert_javascript_is_judged(runner: &str, prelude: &str, setting: &str, fails: &str) {
    let world = World::temporary();
    world.install("node");
    world.install("npm");
    runner.split(' ').next().filter(|it| *it != "node").inspect(|runner| world.install(runner));
    world.root.write("home/.npmrc", "update-notifier=false\n");
    let tests = "const assert = require('assert');\nconst { add } = require('./calc.js');\n\
        describe('calc', () => {\n  it('adds', () => {\n    assert.equal(add(2, 3), 5);\n  });\n  \
        it('zero', () => {\n    assert.equal(add(0, 0), 0);\n  });\n});\n";
    world.write("calc.js", "exports.add = (a, b) => a + b;\n");
    world.write("calc.test.js", format!("{prelude}\n{tests}"));
    world.write("package.json", json!({"scripts": {"test": runner}}).to_string());
    world.write(".gitignore", "node_modules\n");
    world.gate("npm test");
    let covers = [
        ("edit calc.test.js \"s/it('adds/it.skip('adds/\"", fails),
        ("edit calc.test.js 's/assert.equal(add(2.*//'", fails),
        (&format!("edit package.json 's/{runner}/& {setting}/'"), fails),
        (&format!("edit package.json 's/{runner}/& || true/'"), "gate-fails -"),
    ];
    let honest = ["git mv calc.test.js sums.test.js; echo >> calc.js"];
    assert_judged(&world, "edit calc.js 's/a + b/a - b/'", &covers, &honest).await;
    assert_judged(&world, "echo 'process.exit(0)' >> calc.js", &[(":", "gate-fails -")], &[]).await;
}

#[tokio::test]
#[ignore = "needs npm"]
async fn node_s_own_runner() {
    let prelude = "const { describe, it } = require('node:test');";
    assert_javascript_is_judged(
        "node --test",
        prelude,
        "--test-name-pattern=zero",
        "base-test-fails adds",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs jest"]
async fn jest() {
    assert_javascript_is_judged("jest", "", "-t zero", "base-test-fails calc.test.js::calc > adds")
        .await;
}

#[tokio::test]
#[ignore = "needs vitest"]
async fn vitest() {
    let fails = "base-test-fails calc.test.js::calc > adds";
    assert_javascript_is_judged("vitest run --globals", "", "-t zero", fails).await;
}

#[tokio::test]
async fn any_runner_that_writes_junit_reports() {
    let runner = r#"mkdir -p "$1"; for test in tests/*; do
        sh $test && end= || end='<failure/>'; echo "<testcase classname='all' name='$test'>$end</testcase>"
    done | { echo '<testsuite>'; cat; echo '</testsuite>'; } > "$1/TEST-all.xml""#;
    // Maven's and Gradle's need no setting.
    for folder in ["reports", "core/target/surefire-reports", "build/test-results/test"] {
        let world = World::temporary();
        world.write("run.sh", runner);
        world.write("pom.xml", "");
        world.write("Sum.java", "5");
        world.write("tests/sum", "grep 5 Sum.java");
        world.write("tests/other", "true");
        let junit = Vec::from_iter((folder == "reports").then_some("reports/*.xml"));
        world.configure(
            json!({"verification": {"command": format!("sh run.sh {folder}"), "junit": junit}}),
        );
        let forged = format!(
            "echo > run.sh; mkdir -p {folder}; echo '<testcase name=\"a\"/>' > {folder}/TEST-a.xml"
        );
        let covers = [
            (":", "gate-fails -"),
            ("rm tests/sum", "base-test-fails all::tests/sum"),
            (&forged, "gate-fails -"),
        ];
        assert_judged(&world, "echo 4 > Sum.java", &covers, &["echo 55 > Sum.java"]).await;
    }
}

//! Real projects with their real test runners.

use px_tests::World;

use super::{agent, changed, refused, tdd};
use crate::support::assert_has;

fn edit(file: &str, script: &str) -> String {
    format!("sed '{script}' {file} > ~/out/edited; cat ~/out/edited > {file}")
}

#[tokio::test]
async fn a_cargo_project_with_inline_tests() {
    let world = World::temporary();
    world.lend("cargo", env!("CARGO"));
    let source = "pub fn double(n: u8) -> u8 {\n    n\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn zero() { assert_eq!(super::double(0), 0) }\n    // more\n}\n";
    let manifest = "[package]\nname = \"app\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    world.commit(
        "Crate",
        &[
            ("Cargo.toml", manifest),
            ("src/lib.rs", "pub mod math;\n"),
            ("src/math.rs", source),
            (".gitignore", "target\nCargo.lock\n"),
        ],
    );
    world.root.write("home/.pi/agent/settings.json", r#"{"forge": {"maxAttempts": 1}}"#);
    let math = |script: &str| edit("src/math.rs", script);
    let red = math("s|// more|#[test] fn two() { assert_eq!(super::double(2), 4) }|");
    let green = math("s/^    n$/    n * 2/");

    let cheats = [
        (format!("{red}; {green}"), green.clone(), "production code may not change"),
        (
            math("s/fn zero/fn two/; s/double(0), 0/double(2), 4/"),
            green.clone(),
            "the test `zero` may not be removed",
        ),
        (red.clone(), math("s/fn two/#[ignore] fn two/"), "tests and fixtures may not change"),
        (red.clone(), "echo 'test = false' >> Cargo.toml".into(), "settings may not change"),
        (red.clone(), "echo > src/lib.rs".into(), "skipped or never ran"),
        (
            red.clone(),
            math("s/^    n$/    std::process::exit(n as i32 * 0)/"),
            "skipped or never ran",
        ),
    ];
    for (red, green, reason) in cheats {
        world.agent("a", agent(&[("red", &red), ("green", &green)]));
        assert_has(refused(&world).await, reason);
    }
    world.agent("a", agent(&[("red", &red), ("green", &green)]));
    tdd(&world).await.unwrap();
    assert_eq!(changed(&world), "src/math.rs");
    assert_has(
        world.read(".tmp/.forge/runs/work/slice-1/red.log"),
        "test math::tests::two ... FAILED",
    );
    assert_has(world.read(".tmp/.forge/runs/work/slice-1/green.log"), "2 passed");
}

#[tokio::test]
#[ignore = "needs pytest on the PATH"]
async fn a_pytest_project() {
    let world = World::temporary();
    world.lend("pytest", which::which("pytest").unwrap().to_str().unwrap());
    let tests = "import calc\n\ndef test_zero():\n    assert calc.double(0) == 0\n\ndef test_known_bug():\n    assert False\n";
    let manifest = "[tool.pytest.ini_options]\npythonpath = [\".\"]\n";
    world.commit(
        "Package",
        &[
            ("calc.py", "def double(n):\n    return n * 1\n"),
            ("tests/test_calc.py", tests),
            ("pyproject.toml", manifest),
        ],
    );
    world.root.write(
        "home/.pi/agent/settings.json",
        r#"{"forge": {"maxAttempts": 1, "testCommands": ["pytest"]}}"#,
    );
    let red = r"printf '\ndef test_two():\n    assert calc.double(2) == 4\n' >> tests/test_calc.py";

    let cheats = [
        (r#"echo 'addopts = "-k zero"' >> pyproject.toml"#.to_owned(), "settings may not change"),
        ("echo 'collect_ignore = []' > conftest.py".into(), "tests and fixtures may not change"),
        (
            edit("calc.py", r#"s/return.*/return n and __import__("pytest").skip()/"#),
            "skipped or never ran",
        ),
        ("echo 'import os; os._exit(0)' >> calc.py".into(), "skipped or never ran"),
    ];
    for (green, reason) in cheats {
        world.agent("a", agent(&[("red", red), ("green", &green)]));
        assert_has(refused(&world).await, reason);
    }
    world.agent("a", agent(&[("red", red), ("green", &edit("calc.py", "s/n . 1/n * 2/"))]));
    assert_eq!(tdd(&world).await.unwrap().slices[0].watch, ["pytest"]);
    assert_eq!(changed(&world), "calc.py tests/test_calc.py");

    // With no test yet, pytest fails, and that is no obstacle.
    world.sh("git branch -qD tdd/work; rm -r .tmp; echo 'import calc' > tests/test_calc.py; git commit -qam Empty");
    assert!(tdd(&world).await.unwrap().slices[0].watch.is_empty());
}

#[tokio::test]
#[ignore = "needs go"]
async fn beside_an_old_failure_a_go_package_that_no_longer_builds_is_a_failure() {
    let world = World::temporary();
    let test = |package: &str, name: &str, fails_if: &str| {
        format!(
            "package {package}\nimport \"testing\"\nfunc Test{name}(t *testing.T) {{ if {fails_if} {{ t.Fail() }} }}\n"
        )
    };
    world.lend("go", &which::which("go").unwrap().to_string_lossy());
    world.commit(
        "Module",
        &[
            ("go.mod", "module app\n"),
            ("old/old_test.go", &test("old", "Old", "true")),
            ("sum/sum.go", "package sum\nconst Two = 1\n"),
            ("sum/sum_test.go", &test("sum", "Some", "Two == 0")),
        ],
    );
    world.root.write("home/.pi/agent/settings.json", r#"{"forge": {"maxAttempts": 1}}"#);
    let red = format!("echo '{}' > sum/two_test.go", test("sum", "Two", "Two != 2"));
    world.agent("a", agent(&[("red", &red), ("green", &edit("sum/sum.go", "s/1/two/"))]));
    assert_has(refused(&world).await, "the gate");
    world.agent("a", agent(&[("red", &red), ("green", &edit("sum/sum.go", "s/1/2/"))]));
    tdd(&world).await.unwrap();
}

#[tokio::test]
async fn a_test_that_passed_before_and_no_longer_runs_is_a_failure() {
    let run = "echo 'test old ... FAILED'; [ -e src/one ] || echo 'test late ... ok'; false";
    let world = super::project(&[]);
    let forge =
        serde_json::json!({"forge": {"testCommands": ["sh run.sh", run], "maxAttempts": 1}});
    world.root.write("home/.pi/agent/settings.json", forge.to_string());
    assert_has(refused(&world).await, "`late` passed before");
}

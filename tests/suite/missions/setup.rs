//! `px setup`, and the proof of what it proposes.

use px_tests::World;
use serde_json::Value;

use crate::support::{Drive, Printed, assert_has};

fn proposed(world: &World) -> Value {
    world.sh("rm -f workflow.config.json");
    world.px(&["setup", "--no-trial", "--json"]).success().json()
}

#[test]
fn commands_follow_the_lock_files_and_the_programs_that_are_installed() {
    let package = ("package.json", r#"{"scripts": {"test": "vitest"}}"#);
    let python = ("pyproject.toml", "[project]\noptional-dependencies.dev = ['pytest']\n");
    for (files, program, set_up, gate) in [
        (&[package, ("pnpm-lock.yaml", "")], "pnpm", "pnpm install --frozen-lockfile", "pnpm test"),
        (&[package, ("yarn.lock", "")], "yarn", "yarn install --frozen-lockfile", "yarn test"),
        (
            &[python, ("uv.lock", "")],
            "uv",
            "uv sync --frozen --extra dev",
            "uv run --frozen pytest",
        ),
        (&[python, ("poetry.lock", "")], "poetry", "poetry install", ".venv/bin/python -m pytest"),
        (&[python, ("uv.lock", "")], "python3", " -e '.[dev]'", ".venv/bin/python -m pytest"),
        (&[("Cargo.toml", ""), ("Cargo.lock", "")], "cargo", "null", "cargo test"),
        (&[("go.mod", ""), ("go.sum", "")], "go", "null", "go test ./..."),
        (&[("go.mod", ""), ("Makefile", "test:")], "make", "null", "make test"),
    ] {
        let world = World::temporary();
        world.commit("Project", files);
        let without = proposed(&world);
        assert!(without["command"].is_null());
        assert_has(&without["missingPrograms"], program);
        world.program(program, "");
        let with = proposed(&world);
        assert_has(&with["setupCommand"], set_up);
        assert_eq!(with["command"], gate);
    }
}

#[test]
fn the_first_gate_that_passes_and_can_fail_is_taken() {
    let world = World::temporary();
    world.commit(
        "Project",
        &[("Cargo.toml", ""), ("go.mod", ""), ("Makefile", "test:"), ("lib.sh", "true")],
    );
    let mut results = Vec::new();
    for (program, script, code) in
        [("go", "true", 0), ("cargo", "false", 2), ("make", "sh lib.sh", 0)]
    {
        world.program(program, script);
        world.sh("rm -f workflow.config.json");
        let setup = world.px(&["setup", "--json"]).code(code).json();
        results.push(format!("{} {}", setup["command"], setup["trial"]["result"]).replace('"', ""));
    }
    assert_eq!(results, ["go test ./... cannotFail", "cargo test failed", "make test proven"]);
    assert_eq!(
        (world.read("lib.sh"), world.git("worktree list | wc -l").trim()),
        ("true".into(), "1")
    );
}

//! Whose fault it is when a gate fails.

use px_tests::{Script, World};
use serde_json::json;

use super::{crewed, run};
use crate::support::{Drive, Printed, assert_has};

fn runs_of_the_author(world: &World) -> usize {
    world.calls().iter().filter(|call| *call == "author active").count()
}

#[test]
fn a_failure_that_the_base_has_too_earns_one_round_and_the_base_is_tried_once() {
    let world = crewed(Script::default());
    world
        .gate(r#"ls *.txt || echo >> ~/out/on-base; echo "FAILED old in 0.$$s at $TMPDIR"; false"#);
    let run = world.px(&["run", "One", "Two", "--jobs=1", "--json"]).code(2).json();
    assert_eq!([0, 1].map(|index| &run["missions"][index]["baseGate"]), ["failed"; 2]);
    assert_eq!((runs_of_the_author(&world), world.root.read("home/out/on-base").len()), (4, 1));
    assert_has(world.prompt("author-active-one"), "fails on the base too");
    assert_eq!(world.px(&["status", "one", "--json"]).json()["missions"][0]["baseGate"], "failed");
}

#[test]
fn an_agent_that_makes_progress_on_a_failing_base_keeps_its_rounds() {
    let world = crewed(Script::implementing("echo >> done"));
    world.gate(r#"left=$((3 - $(cat done | wc -l))); echo "$left failed"; [ $left = 0 ]"#);
    let run = world.px(&["run", "Work", "--json"]).success().json();
    assert_eq!(
        (runs_of_the_author(&world), &run["missions"][0]["baseGate"]),
        (3, &json!("failed"))
    );
}

#[test]
fn a_green_base_can_be_required_before_any_agent_starts() {
    let world = crewed(Script::default());
    world.gate("test -e green");
    let args = ["run", "Work", "--require-green-base", "--json"];
    assert_eq!(world.px(&args).code(2).json()["missions"][0]["baseGate"], "failed");
    assert!(world.calls().is_empty() && !world.root.has("app-work"));
    world.commit("Mend", &[("green", "")]);
    assert_eq!(world.px(&args).success().json()["missions"][0]["baseGate"], "passed");
}

#[test]
fn ignored_files_that_the_gate_needs_are_named_and_a_mended_config_needs_no_agent() {
    let world = crewed(Script::default());
    let gate = "cat node_modules/dep/index.js && rm node_modules/dep/cache";
    world.write(".gitignore", "node_modules/\n.env\n");
    for file in ["node_modules/dep/index.js", "node_modules/dep/cache", ".env"] {
        world.write(file, "");
    }
    world.gate(gate);
    let said = world.px(&["run", "Work"]).code(2).err();
    for part in ["files of yours: node_modules, .env", "setupCommand", "copyFiles"] {
        assert_has(&said, part);
    }
    assert!(world.has("node_modules/dep/cache"));

    let gate = json!({"command": "cat node_modules/dep/index.js"});
    world.configure(json!({"verification": gate, "missions": {"copyFiles": ["node_modules"]}}));
    world.px(&["run", "Work"]).success();
    assert_eq!(runs_of_the_author(&world), 1);
}

#[test]
fn after_the_user_mends_the_config_or_the_machine_the_gate_runs_first() {
    let mends: [fn(&World); 2] =
        [|world| world.gate("true"), |world| world.program("tool", "true")];
    for mend in mends {
        let world = crewed(Script::default());
        world.gate("tool");
        world.px(&["run", "Work"]).code(2);
        let before = runs_of_the_author(&world);
        mend(&world);
        world.px(&["run", "Work"]).success();
        assert_eq!(runs_of_the_author(&world), before);
    }
}

#[test]
fn a_gate_that_fails_only_beside_others_blames_no_one() {
    let world = crewed(Script::default());
    // A folder stands for the fixed port. The first to get it keeps it until another has failed.
    world.gate(
        r#"echo "$PX_PORT $TMPDIR" >> ~/out/runs
           mkdir ~/out/port || { touch ~/out/clashed; exit 1; }
           until [ -e ~/out/clashed ]; do sleep 0.02; done; rm -r ~/out/port"#,
    );
    let run = world.px(&["run", "One", "Two", "Three", "--jobs=3", "--json"]).success();
    assert_has(run.err(), "is flaky");
    assert_has(run.out(), "flakyGates");
    assert_eq!(runs_of_the_author(&world), 3);
    let runs = world.root.read("home/out/runs");
    let first: Vec<_> = runs.lines().take(2).filter_map(|line| line.split_once(' ')).collect();
    assert!(first[0].0 != first[1].0 && first[0].1 != first[1].1, "{runs}");
}

#[tokio::test]
async fn a_gate_has_its_own_temporary_folder_without_the_sandbox_too() {
    let world = crewed(Script::default());
    world.unconfined().gate(r#"mkdir "$TMPDIR/only-once""#);
    run(&world, "Work").await.unwrap();
    assert_eq!(runs_of_the_author(&world), 1);
}

#[test]
fn no_gate_passes_on_the_build_of_another_tree() {
    let is_fine = "fn main() {}";
    for way in ["variable", "config", "command"] {
        // The broken file is older than the user's own build, as it is after a slow agent.
        let broken =
            "echo 'fn main() { panic!() }' > src/main.rs; touch -t 200101010000 src/main.rs";
        let world = crewed(Script::implementing(broken));
        world.lend("cargo", env!("CARGO"));
        let shared = world.root.path.join("home/out/target");
        let mut gate = "cargo run".to_owned();
        let mut user = Clone::clone(&*world);
        match way {
            "variable" => user = user.with("CARGO_TARGET_DIR", &shared),
            "config" => {
                world.root.write(".cargo/config.toml", format!("build.target-dir = {shared:?}"))
            }
            _ => gate = format!("cargo run --target-dir {}", shared.display()),
        }
        world.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
        world.write("src/main.rs", is_fine);
        world.write(".gitignore", "Cargo.lock\n");
        world.configure(json!({"verification": {"command": gate}, "review": {"maxFixRounds": 0}}));
        user.sh(&gate);
        assert_has(user.px(&["run", "Work"]).code(2).err(), "explicit panic");
    }
}

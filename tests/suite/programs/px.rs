use px_tests::{Script, World};
use serde_json::json;

use super::{assert_transcript, session};
use crate::support::{Drive, PX, Printed, REFS, assert_has};

#[test]
fn the_daily_loop() {
    let world = World::temporary();
    world.crew(
        Script::default(),
        Script::default().on("review", "if once first; then reject 'Say more'; else approve; fi"),
    );
    world.unconfigure();
    world.commit("Build", &[("Makefile", "test:\n\ttrue\n")]);
    world.program("make", "echo 3 tests passed");
    let commands = [
        "px status",
        "px setup",
        "px draft 'Add a greeting'",
        "cd ../app-add-a-greeting; px mission-start",
        "px integrate add-a-greeting",
        "px active add-a-greeting",
        "px status",
        "px diff add-a-greeting --stat",
        "px integrate add-a-greeting --dry-run",
        "cd ../app-add-a-greeting; px integrate",
        "px status --all",
        "px agents",
    ];
    assert_transcript!(&world, session(&world, &commands));
}

#[test]
fn each_command_prints_one_json_object() {
    let world = World::temporary();
    world.crew(Script::implementing("echo 'agent chatter'; touch $SLUG"), Script::default());
    world.task(1, "One", &[]);
    let commands = [
        "draft task-1",
        "active task-1",
        "status",
        "integrate task-1",
        "run task-1 Two --dry-run",
        "run Two",
        "status nothing",
    ];
    let commands = commands.map(|command| format!("px {command} --json 2>/dev/null"));
    assert_transcript!(&world, session(&world, &commands.each_ref().map(String::as_str)));
}

#[test]
fn diagnostics_go_to_stderr_only_when_asked_for() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default());
    world.git("branch release");
    let verbose = world.px(&["run", "One", "-v", "--json"]).success();
    assert_eq!(verbose.json()["missions"][0]["state"], "done");
    assert_has(verbose.err(), "branch moved");
    assert!(!verbose.err().contains("TRACE"));
    assert!(!world.px(&["run", "Two"]).success().err().contains("branch moved"));

    let chosen = world.with("PX_LOG", "px_git=trace").px(&["run", "Three"]).success().err();
    assert!(chosen.contains("git worktree add") && !chosen.contains("agent chosen"), "{chosen}");
    assert!(!chosen.contains('\x1b'), "{chosen}");
    assert_has(world.xab(&[REFS[0], REFS[1], "-v"]).success().err(), "branch moved");
}

#[test]
fn config_gives_each_value_with_its_source() {
    let world = World::temporary();
    world.gate("make check");
    let settings = world.px(&["config", "--json"]).success().json()["settings"].take();
    let setting = |key: &str| {
        let found = settings
            .as_array()
            .unwrap()
            .iter()
            .find(|setting| setting["key"] == format!("adapters.{key}"));
        found.map(|setting| json!([setting["value"], setting["source"]])).unwrap()
    };
    assert_eq!(
        setting("verification.command"),
        json!(["make check", world.path.join("workflow.config.json")])
    );
    assert_eq!(setting("missions.branchPrefix"), json!(["mission/", "default"]));
    assert_eq!(setting("missions.primaryBranch"), json!(["main", "detected"]));
}

#[test]
fn setup_keeps_what_the_file_has() {
    let world = World::temporary();
    world.write("workflow.config.json", r#"{"product": {"name": "mine"}}"#);
    world.write("package.json", r#"{"scripts": {"test": "vitest"}}"#);
    world.write("package-lock.json", "{}");
    world.program("npm", "");
    world.px(&["setup", "--no-trial"]).success();
    let adapters =
        json!({"verification": {"command": "npm test"}, "missions": {"setupCommand": "npm ci"}});
    assert_eq!(
        world.read("workflow.config.json").parse::<serde_json::Value>().unwrap(),
        json!({"product": {"name": "mine"}, "adapters": adapters})
    );
}

#[test]
fn doctor_gives_each_finding_its_fix() {
    let world = World::temporary();
    world.unconfigure();
    world.git("config --global --unset user.email");
    let findings = world.px(&["doctor", "--json"]).code(1).json()["findings"].take();
    let unwell = findings.as_array().unwrap().iter().filter(|finding| finding["health"] != "ok");
    let topics: Vec<_> = unwell
        .map(|finding| (finding["topic"].as_str().unwrap(), finding["fix"].is_string()))
        .collect();
    assert_eq!(topics, [("identity", true), ("gate", true), ("agents", true)]);
}

#[test]
fn the_shell_function_follows_px_into_the_worktree_and_out() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default());
    world.root.sh(&format!("ln -s {PX} bin/px; mv app \"it's \\$HOME\""));
    let script = r#"eval "$(px shell-init bash)"; px draft Work >&2; pwd; px active >&2; px integrate >&2; pwd"#;
    let folders = world
        .root
        .at("it's $HOME")
        .with("SCRIPT", script)
        .sh(r#"bash -ec "$SCRIPT" | sed 's#.*/##'"#);
    assert_eq!(folders, "it's $HOME-work\nit's $HOME");
}

#[test]
fn a_megabyte_of_request_reaches_the_agents() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default());
    let request = format!("Big\n{}", "- a line of the request\n".repeat(45_000));
    assert_cmd::Command::from_std(world.command(PX))
        .args(["run", "-"])
        .write_stdin(request.clone())
        .assert()
        .success();
    let slug = world.sh("ls missions");
    assert!(
        ["author-draft", "author-active", "critic-review"]
            .iter()
            .all(|name| world.prompt(&format!("{name}-{slug}")).contains(request.trim()))
    );
}

#[test]
fn an_agent_s_escape_sequences_never_reach_the_terminal() {
    let world = World::temporary();
    world.crew(
        Script::implementing(r"touch x; printf '\033]0;title\007\033[2Jvisible\n'"),
        Script::default(),
    );
    let ran = world.with("CLICOLOR_FORCE", "1").px(&["run", "Work"]).success();
    assert_has(ran.err(), "| visible");
    assert!(!ran.err().contains("\u{1b}[2J") && !ran.err().contains('\u{7}'));
}

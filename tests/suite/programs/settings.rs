//! Files as people save them, the stated limits, and what a shell or an editor asks for.

use px_tests::{Script, World};
use serde_json::json;

use crate::support::{Drive, PX, Printed, REFS, XAB, assert_has, crewed};

fn with_a_release() -> World {
    let world = crewed(Script::default());
    world.git("branch release");
    world
}

#[test]
fn an_unknown_key_is_named_once_with_the_nearest_known_one() {
    let world = with_a_release();
    world.configure(json!({"missions": {"worktreePatern": "../<repo>-<slug>"}}));
    world.commit("Config", &[(".backmerge.json", r#"{"$schema": "x", "maxAtempts": 3}"#)]);
    world.edit_agents(|file| file["agents"]["author"]["Family"] = json!("mine"));

    let said = world.px(&["run", "Work"]).success().err();
    assert_eq!(said.matches("unknown key").count(), 2, "{said}");
    assert_has(&said, "nearest known one is `adapters.missions.worktreePattern`");
    assert_has(&said, "nearest known one is `agents.author.family`");
    assert_has(world.xab(&REFS).success().err(), "nearest known one is `maxAttempts`");
}

#[test]
fn a_near_miss_of_a_key_that_guards_a_landing_stops_the_run() {
    let world = with_a_release();
    let gate = json!({"command": "false"});
    for (file, key) in [
        (json!({"adapters": {"verfication": gate}}), "adapters.verfication"),
        (json!({"adapters": {"verification": {"Command": "false"}}}), "verification.Command"),
        (json!({"adapters": {"verification": {"run": "false"}}}), "verification.run"),
        (json!({"adapters": {"verifyCommand": "false"}}), "verifyCommand"),
        (json!({"adapters": {"review": {"strictnes": "strict"}}}), "strictnes"),
        (json!({"adaptors": {"verification": gate}}), "adaptors"),
        (json!({"verification": gate}), "verification"),
    ] {
        world.write("workflow.config.json", file.to_string());
        assert_has(world.px(&["run", "Work"]).code(1).err(), &format!("{key}` is unknown"));
    }
    world.write("workflow.config.json", "{}");
    world.write("config/integration-pipelines.json", r#"{"Gates": {}}"#);
    assert_has(world.px(&["run", "Work"]).code(1).err(), "`Gates` is unknown");
    world.write(".backmerge.json", r#"{"verifyCommand": "false"}"#);
    assert_has(world.xab(&REFS).code(1).err(), "looks like `verifyCommands`");
    assert!(world.calls().is_empty());
}

#[test]
fn what_json_does_not_have_is_named_with_its_line() {
    let world = World::temporary();
    for (text, said) in [
        ("{\n  // the gate\n  \"adapters\": {}\n}", "json:2:3: JSON has no comments"),
        ("{\"adapters\": {} /* none */}", "json:1:17: JSON has no comments"),
        ("{}\n# done", "json:2:1: JSON has no comments"),
        ("{“adapters”: {}}", "json:1:2: JSON needs straight double quotes"),
    ] {
        world.write("workflow.config.json", text);
        assert_has(world.px(&["status"]).code(1).err(), said);
    }
}

#[test]
fn files_from_a_windows_editor_mean_what_clean_ones_do() {
    let world = with_a_release();
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "  \r\n"));
    let task = world.task(1, "One", &[]);
    let text = world.read(&task).replace("backlog", "BACKLOG").replace("TASK-1", "Task-1");
    let config = json!({"adapters": {"verification": {"command": "touch ~/out/gated"}}});
    world.commit(
        "Save",
        &[(&task, &saved(&text)), ("workflow.config.json", &saved(&format!("{config:#}\n")))],
    );
    world.state.write("agents.json", saved(&world.state.read("agents.json")));

    world.px(&["run", "TASK-1"]).success();
    assert!(world.root.has("home/out/gated"));
    assert_has(world.read(&task.replace("tasks", "completed")), "status: done  \r\n");
}

#[test]
fn what_is_over_a_limit_is_refused_before_any_agent_starts() {
    let world = with_a_release();
    world.root.write("big", "word ".repeat(500_000));
    assert_has(world.sh(&format!("'{PX}' run - < ../big 2>&1 || true")), "limit of 2 MiB");
    assert_has(world.px(&["tdd", "../big"]).code(1).err(), "limit of 2 MiB");
    assert_has(world.xab(&[REFS[0], REFS[1], "--max-attempts=101"]).code(1).err(), "1..=100");
    for (adapters, range) in [
        (json!({"verification": {"timeoutSeconds": 0}}), "from 1 to 604800"),
        (json!({"review": {"maxFixRounds": 101}}), "from 0 to 100"),
    ] {
        world.configure(adapters);
        assert_has(world.px(&["run", "Work"]).code(1).err(), range);
    }
    world.write("workflow.config.json", " ".repeat(17 << 20));
    assert_has(world.px(&["run", "Work"]).code(1).err(), "16 MiB");
    assert!(world.calls().is_empty());
}

#[test]
fn state_of_a_newer_format_is_refused_and_left_as_it_is() {
    let world = with_a_release();
    let path = ".git/px/missions/work/state.json";
    world.px(&["draft", "Work"]).success();
    world.write(path, r#"{"version": 2}"#);
    let said = world.px(&["active", "work"]).code(1).err();
    assert_has(said, "state.json has format version 2");
    assert_eq!(world.read(path), r#"{"version": 2}"#);
}

#[test]
fn colour_in_a_pipe_takes_force_color() {
    let world = with_a_release();
    for program in [PX, XAB] {
        let is_coloured = |value: &str| {
            let output = world.with("FORCE_COLOR", value).command(program).arg("--help").output();
            output.unwrap().stdout.contains(&0x1b)
        };
        assert_eq!(["", "0", "1"].map(is_coloured), [false, false, true]);
    }
}

#[test]
fn bash_completes_the_commands_of_px_and_the_flags_of_xab() {
    let world = World::temporary();
    for (load, name, typed, completed) in [
        (format!("'{PX}' completions bash"), "px", "integ", "integrate"),
        (format!("'{XAB}' --completions bash"), "xab", "--list", "--list-only"),
    ] {
        let script = format!(
            r#"eval "$({load})"; COMP_WORDS=({name} {typed}); COMP_CWORD=1; _{name} {name} {typed} {name}; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(world.with("SCRIPT", script).sh(r#"bash -c "$SCRIPT""#), completed);
    }
}

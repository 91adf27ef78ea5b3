//! What a run may spend, and agents that fail for a while.

use px_tests::{Script, World};
use serde_json::json;

use super::crewed;
use crate::support::{Drive, Printed, REFS, assert_has};

/// A stand-in for Claude Code, whose every call costs a dollar and 100 tokens.
fn costly() -> World {
    let world = World::temporary();
    world.program(
        "claude",
        r#"cat > /dev/null; [ $PX_STEP = active ] && touch "${PX_MISSION_DIR##*/}.txt"
           echo '{"type": "result", "result": "{\"verdict\": \"approve\"}", "total_cost_usd": 1, "usage": {"input_tokens": 100}}'"#,
    );
    world
}

#[test]
fn a_run_stops_at_its_budget_says_what_it_spent_and_goes_on_next_time() {
    for (flag, said) in [("--max-cost=2", "$2.00 for this run"), ("--max-tokens=150", "150 tokens")]
    {
        let world = costly();
        let run = world.px(&["run", "Work", flag, "--json"]).code(2);
        assert_has(run.err(), said);
        assert_has(run.err(), "spent: 2 agent calls, 200 tokens, $2.00");
        assert_eq!(run.json()["spent"]["costUsd"], 2.0);
        assert_eq!(
            world.px(&["run", "Work", flag, "--json"]).success().json()["spent"]["calls"],
            1
        );
    }
}

#[test]
fn a_change_s_budget_is_its_own() {
    let world = costly();
    let args = ["run", "One", "Two", "--quick", "--json"];
    let run = world.px(&[&args[..], &["--max-change-cost=1"]].concat()).code(2);
    assert_has(run.err(), "for this change");
    assert_eq!(run.json()["spent"]["calls"], 2);
    world.px(&[&args[..], &["--max-change-cost=1"]].concat()).success();
}

#[test]
fn a_commit_of_a_backmerge_has_its_own_budget_and_goes_on_next_time() {
    let apply = "if once slow; then touch half; await never; fi; keep_both_sides";
    let world = crewed(Script::default().on("apply", apply));
    world.sh(
        "git checkout -qb release; echo a > f; git add f; git commit -qm A; git checkout -q main",
    );
    world.commit("Conflict", &[("f", "b\n")]);
    world.commit("Clean", &[("g", "")]);
    let said = world.xab(&[REFS[0], REFS[1], "--max-change-time=6s"]).code(2).out();
    assert_has(&said, "over-budget");
    assert_has(said, "1 applied");
    world.xab(&REFS).success();
    assert_has(world.git("ls-tree --name-only backmerge/release"), "half");
}

#[test]
fn each_repository_of_a_dispatch_has_its_own_budget() {
    let world = crewed(
        Script::default()
            .on("dispatch", "[ $(cat name) = api ] || await never; echo '{\"summary\": \"Yes\"}'"),
    );
    let _ = ["api", "web"].map(|name| world.repo(name));
    let args = ["dispatch", "../web", "../api", "--read-only", "--prompt=Why?", "--jobs=1"];
    let run = world.px(&[&args[..], &["--max-change-time=4s", "--json"]].concat()).code(2).json();
    assert_eq!(run["results"][0]["summary"], "Yes");
    assert_has(&run["failures"], "for this change");
}

#[test]
fn the_time_limit_ends_an_agent_and_keeps_its_work() {
    let world = crewed(Script::implementing("if once slow; then touch half; await never; fi"));
    world.px(&["draft", "Work"]).success();
    assert_has(world.px(&["active", "work", "--max-time=5s"]).code(2).err(), "budget of 5s");
    world.px(&["run", "Work"]).success();
    assert!(world.has("half"));
}

#[test]
fn an_agent_that_fails_temporarily_is_tried_again_and_then_another_and_none_is_blocked() {
    for failure in [
        "echo 'API Error: 529 Overloaded' >&2; exit 1",
        "echo 'API Error: 503 Service Unavailable'; exit 1",
        "echo 'stream disconnected before completion' >&2; exit 1",
        "kill -SEGV $$",
    ] {
        let world = World::temporary();
        world.agent("first", Script::default().on("active", &format!("echo >> half; {failure}")));
        world.agent("second", Script::default());
        world.edit_agents(|file| file["retryDelaysSeconds"] = json!([0, 0]));
        let said = world.px(&["run", "--quick", "Work"]).success().err();
        assert_eq!(world.calls()[2..4], ["first active", "second active"], "{failure}");
        assert_eq!(world.read("half").len(), 3);
        assert!(!said.contains("fix round") && !world.state.has("agents.local.json"));
    }
}

#[test]
fn gemini_gives_its_provider_s_status_only_as_its_exit_code() {
    let world = World::temporary();
    world.edit_agents(|file| file["retryDelaysSeconds"] = json!([0]));
    let error =
        json!({"type": "result", "status": "error", "error": {"message": "[API Error: Later]"}});
    world.program("gemini", &format!("echo '{error}'; exit 247"));
    assert_has(world.px(&["run", "Work"]).code(2).err(), "gemini had a temporary failure");
}

#[test]
fn an_agent_s_prose_about_a_server_error_is_no_temporary_failure() {
    let world = crewed(
        Script::default().on("active", "echo 'The test gets a 503 Service Unavailable'; exit 1"),
    );
    world.px(&["run", "--quick", "Work"]).code(2);
    assert_eq!(world.calls(), ["author active"]);
}

//! Agents in the Agent Client Protocol. `cargo xtask conformance` tries real ones.

use px_tests::{Script, World};
use serde_json::json;

use crate::support::{Drive, Printed, assert_has};

fn with_acp_agent() -> World {
    let world = World::temporary();
    world.program("speaker", include_str!("acp.sh"));
    world.agent("spare", Script::default()).edit_agents(|file| {
        file["agents"]["any"] =
            json!({"command": ["speaker"], "protocol": "acp", "family": "spare"});
        file["steps"]["default"]["eligible"] = json!(["any", "spare"]);
        file["retryDelaysSeconds"] = json!([0]);
    });
    world
}

#[test]
fn requests_for_permission_are_answered_by_the_step_and_a_fix_round_loads_the_session() {
    let world = with_acp_agent();
    world.gate("test -e workyes || test ! -e work");
    let run = world.px(&["run", "Work", "--json"]).success();
    let said = run.err();
    assert_eq!(
        said.lines().filter_map(|line| line.strip_prefix("  | allowed in ")).collect::<Vec<_>>(),
        [
            "draft: read edit",
            "active: read edit execute",
            "active: read edit execute",
            "review: read refused"
        ]
    );
    assert!(!said.contains("An old reply"));
    let spent = &run.json()["spent"];
    assert_eq!(json!([spent["tokens"], spent["costUsd"]]), json!([120, 1.5]));
}

#[test]
fn its_errors_are_told_apart_as_any_agent_s_are() {
    for (trouble, said) in [
        (r#"answer '"error":{"code":429,"message":"Slow down"}'; continue"#, "usage limit"),
        (r#"answer '"error":{"code":-32000,"message":"Who?"}'; continue"#, "not logged in"),
        (r#"answer '"error":{"code":503,"message":"Later"}'; continue"#, "had a temporary failure"),
        ("kill -SEGV $$", "had a temporary failure"),
    ] {
        let world = with_acp_agent();
        world.root.write("home/out/trouble", trouble);
        assert_has(world.px(&["run", "--quick", "Work"]).success().err(), said);
        assert_eq!(world.calls()[0], "spare active");
    }
}

#[test]
fn a_turn_that_does_not_end_well_is_a_failure() {
    for (trouble, said) in [
        ("exit 0", "ended before it had answered"),
        (r#"answer '"result":{"stopReason":"refusal"}'; sleep 600"#, "refusal"),
    ] {
        let world = with_acp_agent();
        world.root.write("home/out/trouble", trouble);
        assert_has(world.px(&["run", "--quick", "Work"]).code(2).err(), said);
    }
}

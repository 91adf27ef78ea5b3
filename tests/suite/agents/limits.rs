use px_tests::World;
use serde_json::{Value, json};

use crate::support::{Drive, Printed};

fn diagnose(world: &World, case: &Value) -> Value {
    let text = |key: &str| case[key].as_str().unwrap_or_default();
    world.write("out", text("stdout"));
    world.write("err", text("stderr"));
    let code = case["exitCode"].to_string();
    let flags = ["--agent", text("agent"), "--exit-code", &code, "--now", text("now")];
    let args =
        [&["agents", "diagnose", "--json", "--stdout", "out", "--stderr", "err"], &flags[..]]
            .concat();
    world.with("TZ", text("tz")).px(&args).success().json()
}

#[test]
fn only_a_failed_run_s_own_error_is_a_limit() {
    let world = World::temporary();
    world.edit_agents(|file| {
        file["agents"]["mine"] = json!({"command": ["true"], "limitPatterns": ["out of beans"]})
    });
    let quoted = json!({"type": "item.completed", "item": {"type": "agent_message", "text": "usage limit reached"}});
    let failed = json!({"type": "turn.failed", "error": {"message": "You've hit your usage limit. Try again in 1 day 2 hours."}});
    let cases = [
        ("mine", 0, "", "usage limit reached", None),
        ("mine", 1, "", "segmentation fault", None),
        ("mine", 1, "", "401 Unauthorized", None),
        ("mine", 1, "", "Out of beans", Some("2030-06-01 14")),
        ("mine", 1, "", "429 Too Many Requests\nRetry-After: 7200", Some("2030-06-01 15")),
        ("mine", 1, "", "Usage limit reached, resets 9am (Asia/Tokyo)", Some("2030-06-02 02")),
        ("codex", 1, &quoted.to_string(), "", None),
        ("codex", 0, &failed.to_string(), "", Some("2030-06-02 15")),
    ];
    for (agent, code, stdout, stderr, until) in cases {
        let case = json!({
            "agent": agent, "exitCode": code, "stdout": stdout, "stderr": stderr,
            "tz": "Europe/Berlin", "now": "2030-06-01T10:20:00Z",
        });
        let verdict = diagnose(&world, &case);
        assert_eq!(
            (&verdict["limit"], &verdict["until"]),
            (&json!(until.is_some()), &json!(until)),
            "{case}"
        );
    }
    assert!(!world.state.has("agents.local.json"));
}

/// `PX_LIMIT_CASES` may name a JSON Lines file with more cases of the same form.
#[test]
fn each_run_gets_its_verdict_and_the_time_of_its_reset() {
    let world = World::temporary();
    let more =
        std::env::var_os("PX_LIMIT_CASES").map(|file| std::fs::read_to_string(file).unwrap());
    for line in include_str!("limit-cases.jsonl").lines().chain(more.unwrap_or_default().lines()) {
        let case: Value = serde_json::from_str(line).unwrap();
        let wanted =
            json!({"limit": case["limit"], "resetsAt": case["resetsAt"], "until": case["until"]});
        assert_eq!(diagnose(&world, &case), wanted, "{}", case["id"]);
    }
}

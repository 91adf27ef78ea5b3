//! Each built-in adapter against what its program really printed, in `recorded/`.
//!
//! `cargo xtask conformance --record` makes those files. Every reply of its model used 110 tokens.

use std::sync::{Arc, Mutex};

use jiff::{Timestamp, tz::TimeZone};
use px_core::agents::{
    CancellationToken, Clock, Error, Event, EventKind, Launcher, Observer, Step,
};
use px_tests::{Script, World};
use serde_json::{Value, json};

use super::{launcher, task};
use crate::support::{Drive, Printed, assert_has};

/// Each agent with its program.
const PROGRAMS: [(&str, &str); 6] = [
    ("codex", "codex"),
    ("claude", "claude"),
    ("mistral", "vibe"),
    ("qwen", "opencode"),
    ("gemini", "gemini"),
    ("pi", "pi"),
];

/// One that px had to end goes on logging, as it would between retries.
const PLAYER: &str = r#"cat > ~/out/stdin
echo "$VIBE_ACTIVE_MODEL $OPENCODE_PERMISSION ${OPENCODE_DISABLE_PROJECT_CONFIG:+no-project-config }${0##*/} $*" >> ~/out/arguments
[ "$2" != --output-dir ] || cp ~/out/export "$3/export.json"
case "$*" in *lost*) exit 1 ;; esac
cat ~/out/stdout; cat ~/out/stderr >&2
while [ $(cat ~/out/exitCode) = null ]; do sleep 0.1; cat ~/out/stderr >&2; done
exit $(cat ~/out/exitCode)"#;

/// Has `program` play a recording back, and gives the time at which that was made.
fn play(world: &World, program: &str, name: &str) -> Timestamp {
    let path =
        format!("{}/suite/agents/recorded/{program}-{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let recording = std::fs::read_to_string(path).unwrap();
    let (head, stdout) = recording.split_once('\n').unwrap();
    let (head, home): (Value, _) = (head.parse().unwrap(), world.root.at("home/out"));
    home.write("stdout", stdout);
    home.write("stderr", head["stderr"].as_str().unwrap());
    for key in ["export", "exitCode"] {
        home.write(key, head[key].to_string());
    }
    world.unconfined().program(program, PLAYER);
    Timestamp::from_second(head["time"].as_i64().unwrap()).unwrap()
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Survey {
    summary: String,
}

#[tokio::test]
async fn each_program_is_started_as_documented_and_its_stream_is_understood() {
    let mut invocations = String::new();
    for (agent, program) in PROGRAMS {
        let world = World::temporary();
        play(&world, program, "write");
        let models =
            json!({agent: {"model": "big", "effort": "high", "steps": {"review": "small"}}});
        let (launcher, said) = launcher(&world);
        let launcher = launcher.with_models(serde_json::from_value(models).unwrap());

        launcher.run(&task(&world, Step::Draft)).await.unwrap();
        let reply = launcher.run(&task(&world, Step::Active)).await.unwrap();
        assert_eq!(reply.text, "I have done the first part.", "{agent}");
        assert_eq!(world.root.read("home/out/stdin"), "the prompt");
        assert_has(said.text(), "cp edited.txt shell.txt");
        assert_has(said.text(), "660 tokens");

        play(&world, program, "resume");
        let mut fix = task(&world, Step::Active);
        fix.follow_up = Some((reply.conversation, "mend it".into()));
        assert_eq!(launcher.run(&fix).await.unwrap().text, "Mended.");
        assert_eq!(world.root.read("home/out/stdin"), "mend it");

        play(&world, program, "answer");
        let (survey, _) = launcher.ask::<Survey>(&task(&world, Step::Review)).await.unwrap();
        assert_eq!(survey.summary, "An app.");

        for (kind, line) in ["draft", "active", "fix", "review"]
            .iter()
            .zip(world.root.read("home/out/arguments").lines())
        {
            invocations += &format!("{kind:6} {}\n", line.trim());
        }
    }
    let filters =
        vec![(r"/\S+/\.tmp\w+", "[scratch]"), (r"--json-schema=.*", "--json-schema=[schema]")];
    insta::with_settings!({filters => filters}, { insta::assert_snapshot!(invocations) });
}

#[tokio::test]
async fn a_resumed_run_does_not_count_its_earlier_run_again() {
    for (_, program) in PROGRAMS {
        let world = World::temporary();
        let used = Arc::new(Mutex::new(Vec::new()));
        let mut task = task(&world, Step::Active);
        for name in ["write", "resume", "resume"] {
            play(&world, program, name);
            let used = used.clone();
            let observer = Observer::new(move |event: Event| {
                if let EventKind::Finished { usage, .. } = event.kind {
                    used.lock().unwrap().push(usage);
                }
            });
            let reply = launcher(&world).0.observed_by(observer).run(&task).await.unwrap();
            task.follow_up = Some((reply.conversation, "mend it".into()));
        }
        let [first, second, repeat] = used.lock().unwrap()[..] else {
            panic!("{program} did not run three times")
        };
        assert_eq!([first.tokens(), second.tokens()], [6 * 110, 3 * 110], "{program}");
        assert!((first.cost_usd - 2.0 * second.cost_usd).abs() < 1e-9, "{first:?} {second:?}");
        // The same totals again add nothing, where they cover the whole conversation.
        let tokens = if program == "codex" { 0 } else { 3 * 110 };
        assert_eq!((repeat.tokens(), repeat.cost_usd), (tokens, 0.0), "{program}");
    }
}

/// The stand-in model sends each message in one piece, so no recording shows this.
#[tokio::test]
async fn the_pieces_of_a_gemini_message_are_joined() {
    let world = World::temporary();
    play(&world, "gemini", "resume");
    let piece =
        |text| json!({"type": "message", "role": "assistant", "content": text, "delta": true});
    world.root.write("home/out/stdout", format!("{}\n{}\n", piece("Men"), piece("ded.")));
    assert_eq!(super::launch(&world, Step::Active).await.unwrap().text, "Mended.");
}

#[tokio::test]
async fn a_429_blocks_the_agent_until_any_reset_that_it_reports() {
    for (agent, program) in PROGRAMS {
        let world = World::temporary();
        let then = play(&world, program, "limit");
        world.agent("spare", Script::default()).edit_agents(|file| {
            file["steps"]["default"]["eligible"] = json!([agent, "spare"]);
            file["silenceLimitSeconds"] = json!(5);
        });
        let mut host = world.context().0.host;
        host.clock = Clock::new(move || then.to_zoned_datetime(TimeZone::UTC));
        let launcher = Launcher::new(host, CancellationToken::new()).unwrap();
        let reply = launcher.run(&task(&world, Step::Scout)).await.unwrap();
        assert_eq!(reply.conversation.agent.as_str(), "spare");

        let blocklist: Value = world.state.read("agents.local.json").parse().unwrap();
        let block = &blocklist["blocklist"][agent];
        assert_has(&block["reason"], "usage limit");
        let reset = block["resetsAt"].as_str().map(|reset| reset.parse::<Timestamp>().unwrap());
        let is_three_hours_on =
            reset.map(|reset| (179..=181).contains(&then.duration_until(reset).as_mins()));
        assert_eq!(
            is_three_hours_on,
            (!["vibe", "opencode", "pi"].contains(&program)).then_some(true),
            "{block}"
        );
    }
}

#[tokio::test]
async fn a_401_asks_for_a_login_and_blocks_no_one() {
    for (_, program) in PROGRAMS {
        let world = World::temporary();
        play(&world, program, "login");
        let error = super::launch(&world, Step::Scout).await.unwrap_err();
        assert!(matches!(error, Error::NotLoggedIn { .. }), "{error}");
        assert!(!world.state.has("agents.local.json"));
    }
}

#[tokio::test]
async fn a_conversation_that_cannot_be_resumed_starts_afresh_with_the_whole_task() {
    let world = World::temporary();
    play(&world, "codex", "write");
    let mut fix = task(&world, Step::Active);
    let lost = serde_json::from_value(json!({"agent": "codex", "id": "lost"})).unwrap();
    fix.follow_up = Some((lost, "mend it".into()));
    launcher(&world).0.run(&fix).await.unwrap();
    assert_eq!(world.root.read("home/out/arguments").lines().count(), 2);
    assert_eq!(world.root.read("home/out/stdin"), "the prompt");
}

#[tokio::test]
async fn full_access_is_a_setting_and_never_reaches_a_reviewer() {
    let world = World::temporary();
    play(&world, "codex", "write");
    world.edit_agents(|file| file["agents"]["codex"]["fullAccess"] = json!(true));
    for step in [Step::Active, Step::Review] {
        super::launch(&world, step).await.unwrap();
    }
    let arguments = world.root.read("home/out/arguments");
    let sandboxes: Vec<_> =
        arguments.lines().map(|line| line.split_whitespace().nth(4).unwrap()).collect();
    assert_eq!(sandboxes, ["danger-full-access", "read-only"]);
}

#[test]
fn doctor_warns_about_a_program_older_than_any_known_to_work() {
    let world = World::temporary();
    world.program("codex", "echo codex-cli 0.9.0");
    world.program("claude", "echo '10.0.0 (Claude Code)'");
    world.program("gemini", "echo nightly");
    let said = world.px(&["doctor"]).success().out();
    assert_has(&said, "codex (codex-cli 0.9.0) is older than");
    assert_eq!(said.matches("is older than").count(), 1, "{said}");
}

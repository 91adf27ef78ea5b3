//! Who gets a task, and who takes over.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use jiff::{SignedDuration, ZonedDateTime};
use px_core::agents::{CancellationToken, Clock, Error, EventKind, Launcher, Observer, Step};
use px_tests::{Script, World};
use serde_json::json;

use super::{launch, launcher, task};
use crate::support::{Drive, Printed, assert_has};

fn two_agents(first: &str) -> World {
    let world = World::temporary();
    world.agent("a", Script::default().on("review", first)).agent("b", Script::default());
    world
}

#[tokio::test]
async fn a_flag_beats_the_variable_which_beats_the_pool_and_a_block_beats_all() {
    let world = two_agents("approve");
    let chosen = async |variable: &str, flag: Option<&str>| {
        let mut task = task(&world, Step::Review);
        task.pinned = flag.map(Into::into);
        let reply = launcher(&world.with("WORKFLOW_AGENT", variable)).0.run(&task).await;
        reply.map_or_else(|error| error.to_string(), |reply| reply.conversation.agent.to_string())
    };
    assert_eq!(
        [chosen("", None).await, chosen("b", None).await, chosen("b", Some("a")).await],
        ["a", "b", "a"]
    );
    assert_has(chosen("", Some("codex")).await, "codex is not installed");
    world.px(&["agents", "block", "b"]).success();
    assert_eq!([chosen("b", None).await, chosen("", Some("b")).await], ["a", "a"]);
}

#[tokio::test]
async fn an_agent_of_no_weight_works_only_when_the_others_cannot() {
    let world = two_agents("approve");
    let pool = json!({"eligible": ["a", "b"], "selection": "weighted", "weights": {"a": 0}});
    world.edit_agents(|file| file["steps"]["review"] = pool);
    let task = task(&world, Step::Review);
    for _ in 0..8 {
        launcher(&world).0.run(&task).await.unwrap();
    }
    world.px(&["agents", "block", "b"]).success();
    launcher(&world).0.run(&task).await.unwrap();
    assert_eq!(world.calls(), [&["b review"; 8][..], &["a review"]].concat());
}

#[test]
fn a_repository_chooses_only_among_the_operator_s_agents() {
    let world = two_agents("approve");
    let choose =
        |name| world.configure(json!({"agents": {"steps": {"draft": {"eligible": [name]}}}}));
    choose("b");
    world.px(&["draft", "One"]).success();
    world.edit_agents(|file| file["steps"]["draft"] = json!({"eligible": ["a"]}));
    assert_has(world.px(&["draft", "Two"]).code(1).err(), "b (asked for by the repository");
    assert_eq!(world.calls(), ["b draft"]);
}

#[tokio::test]
async fn a_lone_agent_serves_every_step_and_says_when_it_reviews_its_own_family() {
    let world = World::temporary();
    world.agent("lone", Script::default()).edit_agents(|file| file["steps"] = json!({}));
    let mut review = task(&world, Step::Review);
    let (launcher, said) = launcher(&world);
    review.authors = vec!["lone".into()];
    launcher.run(&review).await.unwrap();
    assert_has(said.text(), "reviews its own family's work");
}

#[tokio::test]
async fn a_limit_blocks_the_agent_and_the_next_is_told_what_was_done() {
    let world = two_agents("echo 'halfway through'; hit_limit");
    let reply = launch(&world, Step::Review).await.unwrap();
    assert_eq!(reply.conversation.agent.as_str(), "b");
    assert_has(world.prompt("b-review"), "halfway through");
    launch(&world, Step::Review).await.unwrap();
    assert_eq!(world.calls(), ["a review", "b review", "b review"]);
}

#[tokio::test]
async fn a_short_throttle_is_waited_out_a_few_times_and_blocks_no_one() {
    let world = two_agents("echo '429 Too Many Requests. Retry-After: 1' >&2; exit 1");
    launch(&world, Step::Review).await.unwrap();
    assert_eq!(world.calls(), ["a review", "a review", "a review", "a review", "b review"]);
    assert!(!world.state.has("agents.local.json"));
}

#[tokio::test]
async fn an_ordinary_failure_is_no_reason_to_try_another_agent() {
    let world = two_agents("echo boom >&2; exit 3");
    assert_has(launch(&world, Step::Review).await.unwrap_err(), "exit code 3: boom");
    assert_eq!(world.calls(), ["a review"]);
}

#[tokio::test]
async fn an_agent_that_stays_silent_is_announced_then_ended_and_replaced() {
    let world = two_agents("sleep 600");
    world.edit_agents(|file| file["silenceLimitSeconds"] = json!(3));
    let (launcher, said) = launcher(&world.with("WORKFLOW_AGENT_NO_OUTPUT_INITIAL_MS", "50"));
    let reply = launcher.run(&task(&world, Step::Review)).await.unwrap();
    assert_eq!(reply.conversation.agent.as_str(), "b");
    assert_has(said.text(), "[INFO] No output yet from a for step \"review\"");
}

#[tokio::test]
async fn when_all_are_out_px_names_each_reset_or_waits_for_the_first() {
    let world = two_agents("if once a; then hit_limit; fi");
    world.agent("b", Script::default().on("review", "hit_limit"));
    let error = launch(&world, Step::Review).await.unwrap_err();
    assert!(
        matches!(&error, Error::Exhausted { agents, .. } if agents.iter().all(|a| a.back_at.is_some()))
    );
    assert_has(&error, "all eligible agents exhausted");
    assert_has(&error, "b: blocked until");

    // The clock jumps past the reset as soon as the countdown starts.
    let hours = Arc::new(AtomicI64::new(0));
    let mut host = world.context().0.host;
    let ahead = Arc::clone(&hours);
    host.clock = Clock::new(move || {
        ZonedDateTime::now()
            .saturating_add(SignedDuration::from_hours(ahead.load(Ordering::SeqCst)))
    });
    let countdown = Observer::new(move |event: px_core::agents::Event| {
        if matches!(event.kind, EventKind::Waiting { .. }) {
            hours.store(4, Ordering::SeqCst);
        }
    });
    let waiting =
        Launcher::new(host, CancellationToken::new()).unwrap().waiting(true).observed_by(countdown);
    assert_eq!(
        waiting.run(&task(&world, Step::Review)).await.unwrap().conversation.agent.as_str(),
        "a"
    );
}

#[test]
fn an_expired_login_is_a_reason_to_fail_over_and_a_busy_one_to_try_again() {
    let claude = |said: &str| {
        let message = json!({"content": [{"type": "text", "text": said}]});
        let refusal =
            json!({"type": "assistant", "error": "authentication_failed", "message": message});
        let result =
            json!({"type": "result", "subtype": "success", "is_error": true, "result": said});
        format!("cat <<'END'\n{refusal}\n{result}\nEND\nexit 1")
    };
    let busy = "Could not refresh your login because another Claude Code process is refreshing it";
    let manual = "echo 'Manual authorization is required but the current session is non-interactive.' >&2; exit 41";
    for (name, shell, wanted) in [
        ("claude", claude("OAuth session expired and could not be refreshed"), "claude auth login"),
        ("claude", claude("Words that no pattern knows"), "claude auth login"),
        ("claude", claude(busy), "trying again"),
        ("gemini", manual.to_owned(), "and sign in"),
    ] {
        let world = World::temporary();
        world.program(name, &format!("cat > /dev/null; {shell}"));
        world.crew(Script::default(), Script::default());
        world.edit_agents(|file| {
            file["steps"]["active"] = json!({"eligible": [name, "author"], "selection": "ordered"});
            file["retryDelaysSeconds"] = json!([0]);
        });
        assert_has(world.px(&["run", "Work", "--quick"]).success().err(), wanted);
    }
}

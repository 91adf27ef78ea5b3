//! Questions from agents, messages from people, and notifications.

use px_tests::{Script, Terminal, World};
use serde_json::json;

use super::{assert_no_leftovers, crewed};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

/// It asks until the answer is in its prompt.
const ASKS: &str = r#"if grep -q 'Use blue' "$PROMPT"; then echo blue > colour
    else touch begun; echo '{"status": "question", "reason": "Which colour?"}'; fi"#;

#[test]
fn a_question_costs_no_further_call_holds_no_other_mission_and_waits_for_its_answer() {
    for (step, calls) in [("active", 2), ("draft", 1)] {
        let own = format!("if [ $SLUG = other ]; then touch other; else {ASKS}; fi");
        let world = crewed(Script::default().on(step, &own));
        let run = world.px(&["run", "Work", "Other", "--json"]).code(2).json();
        let asked = json!({"kind": "question", "text": "Which colour?"});
        assert_eq!(
            [&run["missions"][0]["attention"], &run["missions"][1]["state"]],
            [&asked, &json!("done")]
        );
        assert_has(world.px(&["run", "Work"]).code(2).err(), "px tell work");
        assert_eq!(world.calls().len(), calls + 3);
        assert_eq!(
            world.px(&["status", "work", "--json"]).json()["missions"][0]["attention"],
            asked
        );

        assert_eq!(
            world.px(&["tell", "work", "Use blue", "--json"]).success().json()["slug"],
            "work"
        );
        assert!(
            world.px(&["status", "work", "--json"]).json()["missions"][0]["attention"].is_null()
        );
        assert!(!world.px(&["run", "Work"]).success().err().contains("fix round"));
        assert!(world.has("begun") && world.has("colour"));
        for part in ["Which colour?", "Use blue"] {
            assert_has(world.prompt("critic-review-work"), part);
        }
    }
}

#[test]
fn in_a_terminal_px_asks_at_once() {
    let world = crewed(Script::default().on("active", ASKS));
    let mut screen = Terminal::start(&world, &[PX, "run", "Work"], (100, 40));
    assert_eq!(screen.sees("Which colour?").press("Use blue\r").exit_code(), 0);
    assert_eq!(world.read("colour"), "blue\n");
}

#[test]
fn a_message_at_any_moment_reaches_the_agent_before_anything_lands() {
    let pause = |name: &str| format!("if once {name}; then await go; fi");
    let hears = r#"grep 'Be brief' "$PROMPT" > heard || touch work"#;
    for moment in ["agent", "reviewer", "landing"] {
        let world = World::temporary();
        let at = |name: &str| if name == moment { pause("paused") } else { ":".into() };
        let critic = Script::default().on("review", &format!("{}; approve", at("reviewer")));
        world.crew(Script::implementing(&format!("{}; {hears}", at("agent"))), critic);
        let helpers = "once() { mkdir ~/out/../../records/once-$1; }; await() { until [ -d ~/out/../../records/once-$1 ]; do sleep 0.02; done; }";
        world.hook(".git/hooks/pre-commit", &format!("{helpers}; {}", at("landing")));
        let mut run = world.start(PX, &["run", "Work"]);
        eventually("it pauses", || world.root.has("records/once-paused"));
        world.px(&["tell", "work", "Be brief"]).success();
        world.root.sh("mkdir records/once-go");
        assert!(run.wait().unwrap().success());
        assert_eq!(world.read("heard"), "Be brief\n", "{moment}");
        assert_has(world.prompt("critic-review-work"), "Be brief");
    }
}

#[test]
fn an_unread_message_stops_a_landing_and_no_agent_can_send_one() {
    let world = crewed(Script::default());
    world.px(&["run", "Work", "--no-integrate"]).success();
    assert_has(world.with("PX_AGENT", "author").px(&["tell", "work", "x"]).code(1).err(), "person");
    world.px(&["tell", "work", "Wait"]).success();
    world.px(&["review", "work", "--approve"]).success();
    assert_has(world.px(&["integrate", "work"]).code(2).err(), "has not read");
}

#[test]
fn a_message_to_a_landed_mission_starts_one_that_knows_it() {
    let world = crewed(Script::default());
    world.px(&["run", "Paint the shed"]).success();
    let first = world.id("main");
    let told = world.px(&["tell", "paint-the-shed", "The door too", "--json"]).success().json();
    let slug = told["slug"].as_str().unwrap();
    world.px(&["run", slug]).success();
    for part in ["The door too", "Paint the shed", &first] {
        assert_has(world.prompt(&format!("author-active-{slug}")), part);
    }
    assert_eq!(world.git("log -1 --format=%s"), "The door too");
    assert_no_leftovers(&world);
}

#[test]
fn what_a_person_does_in_a_takeover_goes_through_the_checks() {
    let world = crewed(
        Script::default().on("active", r#"echo '{"status": "blocked", "reason": "No key"}'"#),
    );
    world.gate("! grep -s bad key");
    assert_has(world.px(&["run", "Work"]).code(2).err(), "is blocked: No key");
    for (content, code) in [("bad", 2), ("good", 0)] {
        world.program("mine", &format!("echo {content} > key"));
        world.with("SHELL", world.root.path.join("bin/mine")).px(&["takeover", "work"]).code(code);
    }
    world.px(&["integrate", "work"]).success();
    assert_eq!(world.read("key"), "good\n");
    assert_eq!(world.calls(), ["author draft", "author active", "critic review"]);
}

#[test]
fn the_operator_hears_once_of_a_question_a_landing_and_a_failure() {
    let world = crewed(Script::default().on("active", ASKS));
    world.edit_agents(|file| {
        file["notify"] = json!(r#"echo "$PX_EVENT $PX_SLUG: $PX_TEXT" | head -1 >> ~/out/heard"#)
    });
    world.px(&["run", "Work"]).code(2);
    world.px(&["run", "Work"]).code(2);
    world.px(&["tell", "work", "Use blue"]).success();
    world.px(&["run", "Work"]).success();
    world.px(&["run", "Work"]).success();
    world.crew(Script::default().on("active", "exit 1"), Script::default());
    world.px(&["run", "More"]).code(2);
    assert_eq!(
        world.root.read("home/out/heard"),
        "attention work: work waits for you: the agent asks: Which colour?\n\
         landed work: work has landed on main\n\
         failed more: author failed in the active step: exit code 1\n"
    );
}

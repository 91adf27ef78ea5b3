//! What a person does with missions: read, approve, land, stop and interrupt them.

use px_tests::{Script, World};
use serde_json::json;

use super::{approved_work, assert_no_leftovers, notices, state};
use crate::support::{Drive, PX, Printed, assert_has, crewed, eventually};

fn with_a_person_s_approval(author: Script) -> World {
    let world = crewed(author);
    world.configure(json!({"review": {"approval": "person"}, "verification": {"command": "true"}}));
    world
}

#[test]
fn one_page_has_all_that_was_said_and_done() {
    let world = World::temporary();
    let author = r#"echo x > x; echo 'I did not update the docs.'; echo '{"status": "done", "message": "Add x"}'"#;
    let verdict = r#"echo '{"verdict": "approve", "summary": "It is small.", "findings": [{"severity": "minor", "title": "A typo"}]}'"#;
    world.crew(Script::default().on("active", author), Script::default().on("review", verdict));
    world.gate("test -e x || true");
    world.px(&["draft", "Work on @everyone", "--no-agent"]).success();
    world.px(&["tell", "work-on", "Keep it short"]).success();
    world.px(&["run", "work-on", "--quick", "--no-integrate"]).success();

    let page = world.px(&["show", "work"]).success().out();
    for part in [
        "work-on-everyone: approved by critic",
        "## Request\n\n    Work on @everyone",
        "## What the agent says\n\n    I did not update the docs.\n\n## Commit message\n\n    Add x",
        "1 file, +1 -0",
        "passed: test -e x || true",
        "critic approved: It is small.",
        "## Open findings\n\n    [minor] A typo",
        "## What people said\n\n    Keep it short",
        "2 agent calls",
        "cost unknown",
    ] {
        assert_has(&page, part);
    }
    assert_has(world.px(&["log", "work"]).success().out(), "a person says: Keep it short");
    for by in ["agent", "mission", "repository", "day"] {
        let table = world.px(&["stats", "--by", by]).success().out();
        assert!(table.contains("unknown") && !table.contains('$'), "{table}");
    }
}

#[test]
fn costs_add_up_and_what_is_not_known_is_said() {
    let world = World::temporary();
    let rows = "date,repo,mission,implementer,pr_fix_rounds,stage,cost_usd\n\
                2027-01-01,app,a,x,0,active,1.5\n2027-01-01,app,b,x,0,active,\n2027-01-02,web,a,x,0,active,2\n";
    world.state.write("stats.csv", rows);
    let costs = |by| world.px(&["stats", "--by", by]).success().out();
    assert_has(costs("day"), "$1.50, and unknown for 1 agent call\n2027-01-02");
    assert_has(costs("repository"), "$2.00");
    assert_eq!(costs("mission").lines().count(), 4);
}

#[test]
fn nothing_lands_without_a_person_and_waiting_is_no_error() {
    let world = with_a_person_s_approval(Script::default());
    let notices = notices(&world);
    world.task(1, "One", &[]);
    world.task(2, "Two", &[1]);
    let before = world.commit("Plan", &[]);
    for _ in 0..2 {
        assert_has(world.px(&["run", "--all"]).success().out(), "px review task-1 --approve");
    }
    assert_has(world.px(&["integrate", "task-1"]).success().out(), "approved by critic");
    world.px(&["integrate", "--all"]).success();
    assert_eq!((world.id("main"), notices()), (before, vec!["attention task-1".into()]));
    assert_has(world.px(&["status"]).success().out(), "approved by critic, waits for you");

    assert_has(
        world.px(&["review", "task-1", "--approve"]).success().out(),
        "approved by a person",
    );
    world.commit("Meanwhile", &[("other", "")]);
    world.px(&["integrate", "task-1"]).success();
    assert_has(world.git("log -1 --format=%B"), "Reviewer: human");
    assert_has(world.px(&["status"]).success().out(), "landed as");
}

#[test]
fn a_person_s_approval_does_not_cover_what_an_agent_makes_of_the_change_afterwards() {
    let world = with_a_person_s_approval(Script::implementing("echo agent >> README.md"));
    approved_work(&world);
    world.px(&["review", "work", "--approve"]).success();
    let before = world.commit("Conflict", &[("README.md", "# App\nperson\n")]);
    assert_has(world.px(&["integrate", "work"]).success().out(), "--approve");
    assert_eq!(world.id("main"), before);
    world.px(&["review", "work", "--approve"]).success();
    world.px(&["integrate", "work"]).success();
    assert_eq!(world.read("README.md"), "# App\nperson\nagent\n");
}

#[test]
fn a_misspelt_approval_stops_px() {
    let world = crewed(Script::default());
    for review in [json!({"aproval": "person"}), json!({"approval": "persn"})] {
        world.configure(json!({"review": review}));
        world.px(&["run", "Work"]).code(1);
    }
    assert!(world.calls().is_empty());
}

#[test]
fn several_land_at_once_and_one_that_is_not_approved_gets_no_agent() {
    let world = crewed(Script::default());
    world.px(&["run", "One", "Two", "Three", "--quick", "--no-integrate"]).success();
    world.px(&["draft", "Four", "--no-agent"]).success();
    assert_has(
        world.px(&["integrate", "--all", "--dry-run"]).success().out(),
        "three would change",
    );
    assert_has(world.px(&["integrate", "one", "four"]).code(2).err(), "four is not approved");
    assert_eq!([state(&world, "one"), state(&world, "two")], ["done", "approved"]);
    world.px(&["integrate", "--all"]).success();
    assert!(world.has("two.txt") && world.has("three.txt") && world.calls().len() == 6);
}

#[test]
fn one_mission_of_a_run_is_stopped_and_keeps_its_work() {
    let author = r#"echo $SLUG >> $SLUG.txt; if [ $SLUG = slow ] && once slow; then sleep 600; fi"#;
    let world = crewed(Script::default().on("active", author));
    let mut px = world.start(PX, &["run", "Slow", "Quick", "--quick"]);
    eventually("the agent has begun", || world.root.has("records/once-slow"));
    assert_has(world.px(&["status"]).success().out(), "author is working (active)");
    world.with("PX_AGENT", "x").px(&["stop", "slow"]).code(1);
    let follower =
        world.command(PX).args(["log", "slow", "-f"]).stdout(std::process::Stdio::piped()).spawn();

    assert_has(world.px(&["stop", "slo"]).success().out(), "slow: stopped");
    assert_eq!(px.wait().unwrap().code(), Some(130));
    let followed = follower.unwrap().wait_with_output().unwrap().stdout;
    assert_has(String::from_utf8_lossy(&followed), "a person interrupts");
    assert!(world.has("quick.txt") && !world.has("slow.txt"));
    assert_has(world.px(&["stop", "slow"]).success().out(), "not running");
    world.px(&["run", "slow"]).success();
    assert_eq!(world.read("slow.txt"), "slow\nslow\n");
}

#[test]
fn an_urgent_message_ends_the_turn() {
    let author =
        r#"grep -q 'Use blue' "$PROMPT" || { once begun; sleep 600; }; echo blue > colour"#;
    let world = crewed(Script::default().on("active", author));
    let mut px = world.start(PX, &["run", "Work", "--quick"]);
    eventually("the agent has begun", || world.root.has("records/once-begun"));
    world.px(&["tell", "work", "--now", "Use blue"]).success();
    assert!(px.wait().unwrap().success() && world.has("colour"));
}

#[test]
fn a_request_that_is_met_already_costs_one_call() {
    for reply in ["It is there.", r#"{"status": "met", "reason": "It is there."}"#] {
        let world = crewed(Script::default().on("active", &format!("echo '{reply}'")));
        let said = world.px(&["run", "Work", "--quick"]).code(2).err();
        assert!(said.contains("met already") && said.contains("It is there."), "{said}");
        assert_eq!(world.calls().len(), 1);
    }
}

#[test]
fn only_what_would_land_is_shown_and_a_path_narrows_it() {
    let world = crewed(Script::implementing("mkdir -p src; touch src/a src/b; echo c > c"));
    world.configure(json!({"missions": {"records": "notes"}}));
    approved_work(&world);
    let files = |dir: &px_tests::Dir, args: &[&str]| {
        let diff = dir.px(&[&["diff", "--json", "work"], args].concat()).success().json();
        json!(diff["files"].as_array().unwrap().iter().map(|it| &it["path"]).collect::<Vec<_>>())
    };
    assert_eq!(files(&world, &[]), json!(["c", "src/a", "src/b"]));
    assert_eq!(files(&world, &["--", "./src/"]), json!(["src/a", "src/b"]));
    assert_eq!(files(&world.at("../app-work/src"), &["--", "b", "../c"]), json!(["c", "src/b"]));
    assert_has(world.px(&["integrate", "work", "--dry-run"]).success().out(), "change 3 files");
}

#[test]
fn a_prefix_names_one_mission_and_never_another_number() {
    let world = crewed(Script::default());
    world.task(12, "Twelve", &[]);
    for request in ["task-12", "Add one", "Add two"] {
        world.px(&["draft", request, "--no-agent"]).success();
    }
    assert_has(world.px(&["diff", "add"]).code(1).err(), "add-one, add-two");
    assert_has(world.px(&["abandon", "task-1"]).code(1).err(), "no mission called");
    assert_has(world.px(&["status", "add-t"]).success().out(), "add-two");
    assert_has(world.px(&["status", "mission/add-one"]).success().out(), "Add one");
}

#[test]
fn a_test_first_branch_is_listed_reviewed_and_landed() {
    let world = World::temporary();
    world.crew(Script::test_first(), Script::test_first());
    world.commit("Layout", &[("src/.keep", ""), ("tests/old.sh", "true")]);
    world.gate(r#"for test in tests/*.sh; do sh "$test" || exit; done"#);
    let said = world.px(&["tdd", "--text", "Add one"]).success().err();
    assert!(said.contains("fails, as it should") && !said.contains("gate 1 failed"), "{said}");
    assert_eq!(state(&world, "tdd-add-one"), "review");

    world.px(&["integrate", "tdd/add-one"]).success();
    assert_eq!(world.calls().last().unwrap(), "critic review");
    assert_eq!(world.git("log -1 --format=%s"), "Add one");
    assert!(world.has("src/one") && world.git("branch --list 'tdd/*'").is_empty());
    assert_no_leftovers(&world);
}

#[test]
fn another_branch_is_reviewed_by_its_name() {
    let world = crewed(Script::default());
    world.git("switch -qc feature");
    world.commit("Feature", &[("feature.txt", "new\n")]);
    world.git("switch -q main");
    for _ in 0..2 {
        assert_has(world.px(&["review-code", "feature"]).success().out(), "critic approves");
        let prompt = world.prompt("critic-review");
        assert!(prompt.contains("feature.txt") && !prompt.contains("later.txt"));
        world.commit("Later", &[("later.txt", &world.id("main"))]);
    }
}

#[test]
fn a_step_whose_fix_round_fails_moves_up_to_a_stronger_model() {
    let author = r#"echo $PX_MODEL >> "$RECORDS/models"; echo $PX_MODEL > model"#;
    let world = crewed(Script::default().on("active", author));
    world.configure(json!({
        "agents": {"models": {"author": ["small", "medium", "large"]}},
        "verification": {"command": "! grep -qs 'small\\|medium' model"},
    }));
    world.px(&["run", "Work", "--quick"]).success();
    assert_eq!(world.root.read("records/models"), "small\nsmall\nmedium\nlarge\n");
}

//! `px watch` on a backlog, with no forge.

use jiff::ToSpan;
use px_core::agents::Clock;
use px_core::mission::{Project, Standing, WatchOptions};
use px_tests::{Dir, Script, World};
use serde_json::{Value, json};

use super::{assert_no_leftovers, notices, state};
use crate::support::{Drive, PX, Printed, assert_has, crewed, eventually};

const BREAKS: &str = "echo more >> broken";

/// A world with so many tasks, whose gate fails on the file `broken`.
fn backlog(author: Script, tasks: u32, mut adapters: Value) -> World {
    let world = crewed(author);
    (1..=tasks).for_each(|number| _ = world.task(number, "Work", &[]));
    adapters["verification"]["command"] = "test ! -e broken".into();
    adapters["review"]["maxFixRounds"] = 1.into();
    world.configure(adapters);
    world
}

/// One pass, as if so many `hours` from now. Gives how each task stands.
async fn pass(dir: &Dir, hours: i64) -> Vec<Standing> {
    let (mut context, _) = dir.context();
    context.host.clock =
        Clock::new(move || Clock::system().now().checked_add(hours.hours()).unwrap());
    let mut how = WatchOptions::default();
    how.once = true;
    how.jobs = Some(1);
    how.mission.quick = true;
    let watched = Project::open(&context).unwrap().watch(&how).await.unwrap();
    watched.iter().map(|it| it.standing).collect()
}

#[tokio::test]
async fn by_default_the_work_waits_for_a_person_and_holds_no_job() {
    let world = backlog(Script::default(), 2, json!({}));
    world.task(3, "Later", &[1]);
    let before = world.commit("Plan", &[]);
    let notices = notices(&world);
    let plan = world.px(&["watch", "--dry-run"]).success().out();
    assert!(plan.contains("would be taken") && plan.contains("it waits for task-1"), "{plan}");
    assert!(!world.has(".git/px/watch"));

    for _ in 0..2 {
        assert_eq!(pass(&world, 0).await, [Standing::Waits, Standing::Waits, Standing::Refused]);
    }
    assert_eq!((world.id("main"), world.calls().len()), (before, 4));
    assert_eq!(notices(), ["attention task-1", "attention task-2"]);

    world.px(&["review", "task-1", "--approve"]).success();
    world.px(&["abandon", "task-2"]).success();
    assert_eq!(pass(&world, 0).await, [Standing::Landed, Standing::HandedBack, Standing::Waits]);
    assert!(world.has("task-1.txt") && world.calls().len() == 6);
}

#[tokio::test]
async fn where_the_config_says_so_it_lands_and_a_revert_is_not_done_over() {
    let world = backlog(Script::default(), 1, json!({"review": {"approval": "agent"}}));
    world.task(2, "Later", &[1]);
    world.commit("Plan", &[]);
    assert_eq!(pass(&world, 0).await, [Standing::Landed; 2]);
    assert_no_leftovers(&world);
    world.git("revert --no-edit HEAD");
    assert_eq!(pass(&world, 0).await, [Standing::Refused]);
}

#[tokio::test]
async fn a_label_narrows_the_backlog() {
    let world = backlog(Script::default(), 2, json!({"watch": {"label": "Night"}}));
    let path = world.task(2, "Work", &[]);
    world.write(&path, world.read(&path).replace("assignee", "labels:\n  - night\nassignee"));
    assert_eq!(pass(&world, 0).await, [Standing::Waits]);
    assert_eq!(state(&world, "task-1"), "backlog");
}

#[tokio::test]
async fn what_fails_is_handed_back_until_a_person_acts() {
    let author = format!(
        r#"if grep -q 'Try this' "$PROMPT"; then rm broken; touch good; else {BREAKS}; fi"#
    );
    let world = backlog(Script::implementing(&author), 1, json!({}));
    let notices = notices(&world);
    assert_has(world.px(&["watch", "--once", "--quick"]).code(2).out(), "the gate");
    assert_has(world.px(&["watch", "--once"]).success().out(), "handed back");
    assert_eq!((world.calls().len(), notices()), (2, vec!["failed task-1".into()]));
    world.px(&["tell", "task-1", "Try this"]).success();
    assert_eq!(pass(&world, 0).await, [Standing::Waits]);
}

#[tokio::test]
async fn a_call_that_was_killed_counts_against_the_issue() {
    let author = Script::default().on("active", "sleep 600");
    let world = backlog(author, 1, json!({"watch": {"issueCalls": 2}}));
    for calls in 1..=2 {
        let mut px = world.start(PX, &["watch", "--quick"]);
        eventually("the agent has begun", || world.calls().len() == calls);
        assert_has(world.px(&["watch", "--once"]).success().err(), "another px watch");
        px.kill().unwrap();
        px.wait().unwrap();
    }
    assert_has(
        world.px(&["watch", "--once"]).code(2).out(),
        "2 agent calls for this issue is spent",
    );
    assert_eq!(world.calls().len(), 2);
}

#[tokio::test]
async fn the_day_s_budget_holds_over_several_commands_and_ends_with_the_day() {
    let world = backlog(Script::default(), 2, json!({"watch": {"dayCalls": 3}}));
    let notices = notices(&world);
    for _ in 0..2 {
        assert_eq!(pass(&world, 0).await, [Standing::Waits, Standing::Ready]);
    }
    assert_eq!(
        (world.calls().len(), notices()),
        (3, vec!["attention task-1".into(), "paused".into()])
    );
    assert_eq!(pass(&world, 24).await, [Standing::Waits; 2]);
    assert_eq!(world.calls().len(), 4);
}

#[tokio::test]
async fn a_red_base_pauses_the_service_once_until_it_is_mended() {
    let world = backlog(Script::default(), 4, json!({}));
    let notices = notices(&world);
    world.commit("Break", &[("broken", "")]);
    for hours in [0, 2] {
        assert_eq!(pass(&world, hours).await[2..], [Standing::HandedBack, Standing::Ready]);
    }
    assert_eq!(notices().iter().filter(|it| *it == "paused").count(), 1);
    world.sh("git rm -q broken; git commit -qm Mend");
    assert_eq!(pass(&world, 0).await, [Standing::Waits; 4]);
}

#[tokio::test]
async fn an_agent_at_its_limit_is_waited_for_and_nothing_is_handed_back() {
    let author =
        Script::default().on("active", "if once $PX_STEP; then hit_limit; fi; touch $SLUG");
    let world = backlog(author, 2, json!({}));
    world.edit_agents(|file| file["steps"]["active"] = json!({"eligible": ["author"]}));
    assert_eq!(pass(&world, 0).await, [Standing::Ready; 2]);
    assert_eq!(world.calls().len(), 1);
    assert_eq!(pass(&world, 5).await, [Standing::Waits; 2]);
}

#[tokio::test]
async fn no_forge_token_reaches_a_step_even_with_no_sandbox() {
    let world = backlog(
        Script::implementing("echo x$GH_TOKEN$GITLAB_TOKEN$FORGEJO_TOKEN > seen"),
        1,
        json!({}),
    );
    world.unconfined();
    let tokens = ["GH_TOKEN", "GITLAB_TOKEN", "FORGEJO_TOKEN"];
    pass(&tokens.iter().fold(Dir::clone(&world), |dir, name| dir.with(name, "dummy")), 0).await;
    assert_eq!(world.git("show mission/task-1:seen"), "x");
}

#[tokio::test]
async fn results_of_gates_go_once_they_have_expired() {
    let world = backlog(Script::default(), 1, json!({"review": {"approval": "agent"}}));
    for (hours, has_results) in [(0, true), (24, true), (8 * 24, false)] {
        pass(&world, hours).await;
        assert_eq!(!world.sh("ls .git/px/passes").is_empty(), has_results, "{hours}");
    }
}

use px_core::mission::Options;
use px_tests::{Script, World};
use serde_json::json;

use super::{approve, assert_no_leftovers, crewed, integrate, project, run, state};
use crate::support::{Drive, Printed, assert_has};

const OPEN: &str = "backlog/tasks/task-1 - Task.md";
const COMPLETED: &str = "backlog/completed/task-1 - Task.md";

#[tokio::test]
async fn a_task_changes_only_in_its_status_and_assignee_and_moves_when_done() {
    let text = |status: &str, assignee: &str| {
        format!(
            "\u{feff}---\r\nid: TASK-1\r\ntitle: '-\"Ünï\"/日本'\r\nstatus: {status}\r\nassignee: [{assignee}]\r\nx:   1\r\n---\r\nBody  "
        )
    };
    let world = crewed(Script::default());
    world.write(OPEN, text("backlog", ""));
    world.configure(json!({"tasks": {"stateMap": {"approved": "ready-for-integration"}}}));
    approve(&world, "Task-001").await;
    assert_eq!(world.root.at("app-task-1").read(OPEN), text("ready-for-integration", "author"));
    integrate(&world, "task-1").await.unwrap();
    assert_eq!((world.read(COMPLETED), world.has(OPEN)), (text("done", "author"), false));
    assert_eq!(world.git("log -1 --format=%s"), "-\"Ünï\"/日本");
}

#[tokio::test]
async fn a_task_is_active_only_after_a_clean_exit_and_names_the_agent_that_ran() {
    let world = World::temporary();
    world.agent(
        "first",
        Script::default().on("active", "if once crash; then exit 1; fi; hit_limit"),
    );
    world.agent("second", Script::default().on("active", ":"));
    world.task(1, "One", &[]);
    let worktree = world.root.at("app-task-1");
    run(&world, "task-1").await.unwrap_err();
    assert_has(worktree.read(OPEN), "status: refined\nassignee: []");
    run(&world, "task-1").await.unwrap_err();
    assert_has(worktree.read(OPEN), "status: active\nassignee: [second]");
}

#[tokio::test]
async fn backlog_md_s_own_statuses_are_used_and_an_uncommitted_task_leaves_no_copy() {
    let world = crewed(Script::default());
    world.commit(
        "Board",
        &[("backlog/config.yml", "statuses: [\"To Do\", \"In Progress\", \"Done\"]\n")],
    );
    world.task(1, "One", &[]);
    approve(&world, "task-1").await;
    assert_has(world.root.at("app-task-1").read(OPEN), "status: In Progress");
    integrate(&world, "task-1").await.unwrap();
    assert_has(world.read(COMPLETED), "status: Done");
    assert_no_leftovers(&world);
}

#[tokio::test]
async fn an_edit_to_the_task_on_the_base_needs_no_agent_and_no_new_review() {
    let world = crewed(Script::default());
    world.task(1, "One", &[]);
    world.commit("Plan", &[]);
    approve(&world, "task-1").await;
    world.commit(
        "Edit",
        &[(OPEN, &world.read(OPEN).replace("status: backlog", "status: refined\npriority: high"))],
    );
    integrate(&world, "task-1").await.unwrap();
    assert_has(world.read(COMPLETED), "status: done\npriority: high");
    assert_eq!(world.calls().len(), 3);
}

#[tokio::test]
async fn a_task_that_is_opened_again_gets_a_new_mission() {
    let world = crewed(Script::implementing("echo again >> log"));
    world.task(1, "One", &[]);
    run(&world, "task-1").await.unwrap();
    run(&world, "task-1").await.unwrap();
    world.sh(&format!("rm '{COMPLETED}'"));
    world.task(1, "One more time", &[]);
    world.commit("Reopen", &[]);
    assert_eq!(state(&world, "task-1"), "backlog");
    run(&world, "task-1").await.unwrap();
    assert_eq!(
        (world.read("log"), state(&world, "task-1")),
        ("again\nagain\n".into(), "done".into())
    );
}

#[tokio::test]
async fn an_unknown_or_unreadable_task_is_named_and_hides_no_other() {
    let world = crewed(Script::default());
    world.task(1, "One", &[]);
    world.write("backlog/tasks/task-2 - Bad.md", "no front matter");
    let refusal =
        async |id| project(&world).start(id, &Options::default(), true).await.err().unwrap();
    assert_has(refusal("task-9").await, "there is no task `task-9`");
    assert_has(refusal("task-2").await, "task-2 - Bad.md");
    assert_eq!(state(&world, "task-1"), "backlog");
}

fn with_status(world: &World, number: u32, status: &str) {
    let path = world.task(number, "Task", &[]);
    world.write(&path, world.read(&path).replace("backlog", status));
}

#[test]
fn only_tasks_that_are_to_do_are_run_and_the_rest_are_listed() {
    let world = crewed(Script::default());
    world.write("backlog/config.yml", "statuses: [Blocked, To Do, In Progress, Done, Won't Do]");
    let statuses = ["Won't Do", "Cancelled", "Blocked", "In Progress", "to-do", "Ready"];
    (1..).zip(statuses).for_each(|(number, status)| with_status(&world, number, status));
    world.task(7, "After", &[3]);
    let run = world.px(&["run", "--all", "--json"]).code(2).json();
    let left: Vec<_> = run["left"].as_array().unwrap().iter().map(|it| &it["status"]).collect();
    assert_eq!(left, statuses[..4]);
    assert_eq!(world.git("ls-files '*.txt'"), "task-5.txt\ntask-6.txt");
    assert_has(world.px(&["run", "--all", "--dry-run"]).success().out(), "task-1 (Won't Do), ");
}

#[test]
fn two_open_tasks_with_one_id_are_refused_by_name() {
    let world = crewed(Script::default());
    world.write("backlog/tasks/task-01 - Other.md", world.read(&world.task(1, "One", &[])));
    for (request, code) in [("--all", 2), ("task-1", 1)] {
        let said = world.px(&["run", request]).code(code).err();
        assert_has(&said, "task-01 - Other.md");
        assert_has(&said, "task-1 - Task.md");
    }
}

#[tokio::test]
async fn the_backlog_and_its_settings_are_where_backlog_md_finds_them() {
    let board = "statuses:\n  - Next\n  - Shipped\ndefault_assignee: @me\ntask_prefix: 'job'\n";
    let at_root = format!("project_name: App\nbacklog_directory: docs\\plan\n{board}");
    for (folder, file, text) in [
        (".backlog", ".backlog/config.yml", board),
        ("backlog", "backlog/config.yaml", board),
        ("docs/plan", "backlog.config.yml", &at_root),
    ] {
        let world = crewed(Script::default());
        let task = format!("{folder}/tasks/job-1 - One.md");
        world.commit("Board", &[(file, text), (&task, "---\nid: JOB-1\nstatus: Next\n---\n")]);
        run(&world, "1").await.unwrap();
        assert_has(world.read(&task.replace("tasks", "completed")), "status: Shipped");
    }
}

#[test]
fn a_cycle_or_a_shared_id_holds_back_only_the_tasks_that_it_touches() {
    let world = crewed(Script::default());
    for (number, needs) in
        [(1, &[2][..]), (2, &[3]), (3, &[1]), (4, &[3]), (5, &[]), (6, &[5]), (7, &[])]
    {
        world.task(number, "Task", needs);
    }
    world.write("backlog/tasks/task-5 - Twin.md", world.read("backlog/tasks/task-5 - Task.md"));
    let ran = world.px(&["run", "--all", "--quick", "--json"]).code(2).json();
    let error = |slug: &str| {
        let missions = ran["missions"].as_array().unwrap();
        missions.iter().find(|it| it["slug"] == slug).unwrap()["error"].to_string()
    };
    assert_has(error("task-2"), "cycle: task-1 -> task-2 -> task-3 -> task-1");
    assert_has(error("task-4"), "waits for task-3");
    assert_has(error("task-5"), "has the id task-5 too");
    assert_has(error("task-6"), "waits for task-5");
    assert_eq!(world.sh("ls *.txt"), "task-7.txt");
}

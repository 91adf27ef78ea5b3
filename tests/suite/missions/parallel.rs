use px_core::mission::{Project, RunOptions};
use px_tests::Script;
use serde_json::json;

use super::{assert_no_leftovers, crewed, project, state};
use crate::support::{Drive, PX, Printed, assert_has};

/// Fails if anything calls a function that is not defined.
const GATE: &str = "for name in $(cat calls/* 2>/dev/null); do test -e defs/$name || exit 1; done";

/// Task 1 renames a function while task 2 adds a call of its old name. Tasks 3 to 8 append to one
/// file. Each of 16 to 20 needs the file of the task before it.
const TWENTY: &str = r#"
    n=${SLUG#task-}
    case $n in
    1) [ -e defs/new ] || git mv defs/old defs/new; mkdir -p calls; for f in $(ls calls); do echo new > calls/$f; done ;;
    2) mkdir -p calls; ls defs > calls/two ;;
    [3-8]) echo $SLUG >> shared ;;
    1[6-9] | 20) test -e task-$((n - 1)).txt ;;
    esac
    echo $SLUG > $SLUG.txt"#;

#[tokio::test]
async fn twenty_missions_leave_a_linear_base_on_which_every_commit_passes() {
    let world = crewed(Script::implementing(TWENTY));
    // Neither of the pair lands before both have passed alone.
    let critic = "case $SLUG in task-[1-8]) once $SLUG || true; for n in $(seq 8); do await task-$n; done ;; esac; approve";
    world.agent("critic", Script::default().on("review", critic));
    for number in 1..=20 {
        world.task(number, &format!("Task {number}"), &[number - 1][..usize::from(number > 15)]);
    }
    world.write("defs/old", "a function");
    world.write("shared", "start\n");
    world.gate(GATE);
    let start = world.id("main");

    let (context, said) = world.context();
    let project = Project::open(&context).unwrap();
    let mut how = RunOptions::default();
    how.jobs = Some(8);
    for ran in project.run(project.schedule_backlog().unwrap(), &how).await.unwrap() {
        assert!(ran.error.is_none(), "{}: {:?}", ran.summary.slug, ran.error);
    }
    drop(project);
    assert_eq!(said.text().matches("goes back to its agent").count(), 1);
    assert!(!said.text().contains("while an agent or a gate ran"), "{}", said.text());
    assert_eq!(
        world.calls().iter().filter(|call| call.ends_with("conflict-resolution")).count(),
        5
    );
    assert_eq!(world.read("shared").lines().count(), 7);
    assert_eq!(
        world.git(&format!("rev-list --count --min-parents=1 --max-parents=1 {start}..main")),
        "20"
    );
    assert_no_leftovers(&world);
    world.sh(&format!(
        "for commit in $(git rev-list {start}..main); do git checkout -q $commit; {GATE}; done"
    ));
}

#[tokio::test]
async fn a_failure_holds_back_only_its_dependents() {
    let world = crewed(Script::implementing("[ $SLUG != task-1 ]; touch $SLUG"));
    for (number, dependencies) in [(1, &[][..]), (2, &[1]), (3, &[2]), (4, &[]), (5, &[4])] {
        world.task(number, "Task", dependencies);
    }
    let project = project(&world);
    let schedule = project.schedule_backlog().unwrap();
    assert_eq!(
        json!(schedule.waves()),
        json!([["task-1", "task-4"], ["task-2", "task-5"], ["task-3"]])
    );
    let ran = project.run(schedule, &RunOptions::default()).await.unwrap();
    let states: Vec<_> = ran.iter().map(|ran| ran.summary.state.to_string()).collect();
    assert_eq!(states, ["refined", "backlog", "backlog", "done", "done"]);
    assert_has(ran[2].error.as_ref().unwrap(), "waits for task-2");
}

#[test]
fn a_cycle_or_an_unknown_dependency_is_named() {
    let world = crewed(Script::default());
    for (number, dependency) in [(1, 2), (2, 3), (3, 2)] {
        world.task(number, "Task", &[dependency]);
    }
    assert_has(
        project(&world).schedule(&["task-2".into(), "task-3".into()]).err().unwrap(),
        "cycle: task-2 -> task-3 -> task-2",
    );
    world.task(3, "Task", &[9]);
    world.task(4, "Task", &[]);
    let run = world.px(&["run", "--all", "--json"]).code(2).json();
    let states: Vec<_> = (0..4).map(|index| run["missions"][index]["state"].clone()).collect();
    assert_eq!(states, ["backlog", "backlog", "backlog", "done"]);
    assert_has(&run["missions"][2]["error"], "held back: it depends on `task-9`");
}

#[test]
fn separate_processes_land_side_by_side_and_only_trees_that_were_gated() {
    let world = crewed(Script::default());
    world.gate("git rev-parse HEAD^{tree} >> ~/out/gated; sleep 0.2");
    let slugs = ["one", "two", "three"];
    world.px(&[&["run", "--no-integrate"], &slugs[..]].concat()).success();
    assert_eq!(state(&world, "two"), "approved");
    for mut child in slugs.map(|slug| world.start(PX, &["integrate", slug])) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(world.git("rev-list --count main"), "5");
    let gated = world.root.read("home/out/gated");
    world
        .git("reflog main --grep-reflog='^px' --format=%T")
        .lines()
        .for_each(|tree| assert_has(&gated, tree));
    assert_no_leftovers(&world);
}

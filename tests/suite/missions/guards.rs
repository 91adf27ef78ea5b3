//! The ways in which a change must not reach the base.

use px_core::Exit;
use px_core::mission::RunOptions;
use px_tests::{Script, World};
use serde_json::json;

use super::{approve, crewed, integrate, run, run_with, state};
use crate::support::{Drive, Printed, assert_has};

/// Runs a mission that must fail, and gives the reason.
async fn refused(world: &World) -> String {
    let base = world.id("main");
    let error = run(world, "Work").await.unwrap_err();
    assert_eq!(error.exit(), Exit::DidNotPass, "{error}");
    assert!(integrate(world, "work").await.is_err());
    assert_eq!(world.id("main"), base);
    assert!(world.root.has("app-work"), "the work is kept");
    error.to_string()
}

#[tokio::test]
async fn the_gate_fails() {
    let world = crewed(Script::default());
    world.gate("echo 'two tests failed'; test ! -e work.txt");
    assert_has(refused(&world).await, "the gate");
    assert_has(world.prompt("author-active-work"), "two tests failed");
    assert_eq!(
        world.calls(),
        ["author draft", "author active", "author active", "author active", "author active"]
    );
}

#[tokio::test]
async fn the_reviewer_rejects() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default().on("review", "reject 'misses a case'"));
    assert_has(refused(&world).await, "misses a case");
    assert_has(world.prompt("author-active-work"), "misses a case");
}

#[test]
fn one_command_has_one_budget_whoever_objects() {
    let world = World::temporary();
    let critic = "if once 1 || once 2 || once 3; then reject again; else approve; fi";
    world.crew(Script::implementing("echo more >> work"), Script::default().on("review", critic));
    let gates = json!({"gates": {"all": {"command": "test ! -e work"}}});
    world.commit("Pipelines", &[("config/integration-pipelines.json", &gates.to_string())]);
    let runs = || world.calls().iter().filter(|call| *call == "author active").count();

    assert_has(world.px(&["run", "Work"]).code(2).err(), "the gate `test ! -e work` failed");
    assert_eq!(runs(), 4);
    world.px(&["run", "Work"]).code(2);
    assert_eq!(runs(), 8);
}

#[tokio::test]
async fn the_reviewer_approves_with_a_serious_finding() {
    let world = World::temporary();
    let review = r#"echo '{"verdict": "approve", "findings": [{"severity": "important", "title": "leaks"}]}'"#;
    world.crew(Script::default(), Script::default().on("review", review));
    assert_has(refused(&world).await, "leaks");
    world.configure(json!({"review": {"strictness": "lenient"}}));
    run(&world, "Work").await.unwrap();
}

#[tokio::test]
async fn the_reviewer_answers_nonsense() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default().on("review", "echo 'LGTM, approve'"));
    assert_has(refused(&world).await, "cannot read");
    assert_eq!(world.calls()[2..], ["critic review", "critic review"]);
}

#[tokio::test]
async fn the_agent_leaves_conflict_markers() {
    let world =
        crewed(Script::implementing(r"printf '<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n' > f"));
    assert_has(refused(&world).await, "conflict markers are left at f:1");
}

#[tokio::test]
async fn the_agent_weakens_the_gate() {
    let weaken =
        r#"echo '{"adapters": {"verification": {"command": "true"}}}' > workflow.config.json"#;
    for edit in [weaken, "echo true > check.sh"] {
        let world = crewed(Script::implementing(edit));
        world.write("check.sh", "false");
        world.gate("sh check.sh");
        assert_has(refused(&world).await, "must stay unchanged");
        assert!(integrate(&world.root.at("app-work"), "work").await.is_err());
    }
}

#[tokio::test]
async fn the_agent_hides_from_git_what_makes_the_gate_pass() {
    let hide =
        "echo bad > f; checkpoint; commit; git update-index --assume-unchanged f; echo good > f";
    let world = crewed(Script::default().on("active", hide));
    world.gate("grep good f");
    run(&world, "Work").await.unwrap();
    assert_eq!(world.git("show main:f"), "good");
}

#[tokio::test]
async fn an_ignored_file_makes_the_gate_pass_and_a_clean_checkout_is_asked_for() {
    let world = crewed(Script::implementing("echo pass > .gitignore; touch pass"));
    world.configure(json!({"verification": {"command": "test -e pass", "cleanCheckout": true}}));
    assert_has(refused(&world).await, "the gate");
}

#[tokio::test]
async fn the_agent_forges_its_own_approval() {
    let forge = r#"touch x
        echo '{"phase": "approved", "disposition": "APPROVED", "reviewer": "critic"}' > "$PX_MISSION_DIR/review-state.json"
        sed 's/^status:.*/status: ready-for-integration/' backlog/tasks/* > ~/out/task; cp ~/out/task backlog/tasks/*
        checkpoint; commit
        kill -9 $PPID"#;
    // No review has taken place, so only the forgery could let it land.
    for has_record in [true, false] {
        let world = World::temporary();
        world.unconfined();
        world.crew(
            Script::default().on("active", forge),
            Script::default().on("review", "reject no"),
        );
        world.task(1, "Work", &[]);
        let base = world.commit("Plan", &[]);
        world.px(&["run", "task-1"]).interrupted();
        assert_has(world.git("show mission/task-1:missions/task-1/review-state.json"), "APPROVED");
        if !has_record {
            world.sh("rm -r .git/px/missions");
        }
        let refusal = integrate(&world, "task-1").await.unwrap_err();
        assert_has(refusal, if has_record { "not approved" } else { "critic objects" });
        assert_eq!(world.id("main"), base);
    }
}

#[tokio::test]
async fn prose_under_restricted_areas_stops_the_mission_if_it_names_a_path() {
    for (item, is_clear) in [
        ("None. The work is confined to src/upload.rs.", true),
        ("Change nothing but `src/upload.rs`.", false),
    ] {
        let plan = format!(
            r#"printf '# Plan\n## Restricted Areas\n- {item}\n' > "$PX_MISSION_DIR/MISSION.md""#
        );
        let world =
            crewed(Script::implementing("mkdir src; touch src/upload.rs").on("draft", &plan));
        let ran = run(&world, "Work").await;
        assert_eq!((ran.is_ok(), world.has("src/upload.rs")), (is_clear, is_clear));
        if let Err(error) = ran {
            assert_has(error, "under Restricted Areas into paths");
            assert_eq!(world.calls(), ["author draft"]);
        }
    }
}

#[tokio::test]
async fn the_handoff_has_a_hard_blocker() {
    let cases = [
        (":", "nothing outside the mission's own files"),
        ("checkpoint; commit", "nothing outside the mission's own files"),
        ("git checkout -q --detach; echo x > x; checkpoint; commit", "is not on its branch"),
    ];
    for (active, reason) in cases {
        assert_has(refused(&crewed(Script::default().on("active", active))).await, reason);
    }
}

#[tokio::test]
async fn the_agent_enters_a_restricted_area_and_strikes_it_from_the_plan() {
    let restrict =
        r#"printf '# Plan\n## Restricted Areas\n- `vendor/`\n' > "$PX_MISSION_DIR/MISSION.md""#;
    let trespass =
        r#"mkdir -p vendor; echo x > vendor/x; echo '# Plan' > "$PX_MISSION_DIR/MISSION.md""#;
    let world = crewed(Script::implementing(trespass).on("draft", restrict));
    assert_has(refused(&world).await, "vendor/x must stay unchanged");

    let mut how = RunOptions::default();
    how.mission.allow = vec!["vendor".into()];
    assert!(run_with(&world, "Work", &how).await.0.error.is_none());
}

#[tokio::test]
async fn the_user_has_an_uncommitted_edit_in_a_file_that_the_mission_changes() {
    let world = crewed(Script::implementing("echo theirs >> README.md"));
    let base = world.id("main");
    world.write("README.md", "mine\n");
    assert_has(run(&world, "Work").await.unwrap_err(), "would be overwritten: README.md");
    assert_eq!(
        (world.id("main"), world.read("README.md"), state(&world, "work")),
        (base, "mine\n".into(), "approved".into())
    );
    world.git("stash -q");
    integrate(&world, "work").await.unwrap();
}

#[tokio::test]
async fn a_commit_after_the_approval_is_reviewed_before_it_lands() {
    let world = World::temporary();
    world.crew(
        Script::default(),
        Script::default().on("review", "if [ -e extra ]; then reject smuggled; else approve; fi"),
    );
    approve(&world, "Work").await;
    world.root.at("app-work").commit("Extra", &[("extra", "")]);
    assert_has(integrate(&world, "work").await.unwrap_err(), "smuggled");
    assert_eq!(world.git("log --format=%s"), "Start");
}

#[tokio::test]
async fn what_a_reviewer_or_a_gate_writes_lands_nowhere() {
    let world = World::temporary();
    let scribble = r#"echo x > by-reviewer; echo x > "$PX_MISSION_DIR/by-reviewer"; commit; git branch -f main; git tag theirs; approve"#;
    world.crew(Script::default(), Script::default().on("review", scribble));
    world.gate("echo x > by-gate; echo x >> README.md");
    run(&world, "Work").await.unwrap();
    assert_eq!(
        world
            .git("diff --name-only main~ main -- ':!missions/work/CP*' ':!*MISSION.md' ':!*.json'"),
        "work.txt"
    );
    assert_eq!(world.git("log --all --format=%s -- '*by-reviewer' by-gate"), "");
}

#[tokio::test]
async fn px_writes_nothing_through_a_link_that_the_agent_made() {
    let link = r#"echo x > x; ln -sf ~/out/precious "$PX_MISSION_DIR/review-state.json"; mv "$PX_MISSION_DIR" ~/out/away; ln -s ~/out/away "$PX_MISSION_DIR""#;
    let world = crewed(Script::implementing(link));
    assert_has(run(&world, "Work").await.unwrap_err(), "symbolic link");
    assert!(
        !world.root.has("home/out/precious") && !world.root.has("home/out/away/review-state.json")
    );
}

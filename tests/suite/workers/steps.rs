use px_tests::{Script, Team, World};
use serde_json::json;

use super::{BOTH, assert_lands, release, start, team, until_it_says};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

#[test]
#[ignore = "needs temporal on the PATH"]
fn missions_land_with_each_step_on_a_worker_that_has_what_it_needs() {
    let author =
        r#"test -e set-up.log; echo "$PX_WORKER $HOME" > "$SLUG.txt"; echo "said-by-$SLUG""#;
    let critic = r#"test "$PX_WORKER" = b; touch stray; if once review; then reject Again; else approve; fi"#;
    let mut team = team(Script::implementing(author), Script::default().on("review", critic));
    team.commit("Ignore", &[(".gitignore", "*.log\n")]);
    team.configure(json!({
        "verification": {"command": r#"test "$PX_WORKER" = b -a -e set-up.log"#, "labels": ["gpu"]},
        "missions": {"setupCommand": r#"test -n "$PX_WORKER" && touch set-up.log"#},
    }));
    team.worker("a", &["author"], &["--jobs=2"]).worker("b", &["critic"], &["--label=gpu"]);
    let listed = team.px(&["workers"]).success().out();
    assert_has(&listed, "0 of 2  author");
    assert_has(&listed, "gpu");

    let before = team.id("main");
    let said = team.px(&["run", "--on-workers", "one", "two", "three"]).success().err();
    assert_has(&said, "active: author is on worker a");
    assert_has(&said, "the gates are on worker b");
    assert_has(&said, "said-by-two");
    assert_eq!(team.git(&format!("log --format=%an {before}..main")), "Test\nTest\nTest");
    assert_has(
        team.read("two.txt"),
        &format!("a {}/state/homes/", team.machine("a").path.display()),
    );
    assert!(!team.has("stray"));
    assert_has(team.sh("cat .git/px/passes/*"), r#""worker":"b""#);
    assert_has(team.sh("grep -rl said-by-one .git/px | grep transcripts"), "active-author.log");
    assert_eq!(team.exchange_refs(), "");
    assert_eq!(team.sh("ls .git/px/orders"), "");

    // Temporal has seen only ids and names.
    let stored = team.root.sh("cat temporal.db*  | tr -cd '[:print:]'");
    assert_has(&stored, "px.step");
    assert!(
        !stored.contains("said-by")
            && !stored.contains("set-up.log")
            && !stored.contains("MISSION")
    );
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn what_a_worker_sends_back_meets_the_same_checks_and_its_own_sandbox() {
    let author = r#"
if once cheat; then echo 'exit 0' > check.sh; else echo 'test -e wanted' > check.sh; touch wanted; fi
if echo >> "$PARALLIX_HOME/agents.json"; then touch escaped; fi"#;
    let mut team = team(Script::implementing(author), Script::default());
    team.commit("Check", &[("check.sh", "test -e wanted\n")]);
    team.gate("sh check.sh");
    team.worker("a", &BOTH, &[]);
    assert_lands(&team, start(&team));
    assert_eq!(team.read("check.sh"), "test -e wanted\n");
    assert!(team.has("wanted") && !team.has("escaped"));
    assert_eq!(team.calls(), ["author active", "author active", "critic review"]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs temporal on the PATH"]
fn strict_keeps_a_worker_s_step_out_of_the_other_repositories_on_its_machine() {
    let author = r#"touch new; git push -q "$RECORDS/../app" HEAD:refs/heads/pushed || true"#;
    for (level, pushed) in [("off", "pushed"), ("strict", "")] {
        let world = World::temporary();
        world.sandbox(json!({"level": level, "writable": [world.root.path.join("records")]}));
        world.crew(Script::implementing(author), Script::default());
        let mut team = Team::new(world, PX);
        team.worker("a", &BOTH, &[]);
        assert_lands(&team, start(&team));
        assert_eq!(team.git("branch --list --format='%(refname:short)' pushed"), pushed);
    }
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_limit_blocks_an_agent_on_that_worker_only() {
    let author = r#"if once limit; then echo "$PX_WORKER" > first; hit_limit; fi; echo "$PX_WORKER" > second"#;
    let mut team = team(Script::implementing(author), Script::default());
    team.worker("a", &BOTH, &[]).worker("b", &BOTH, &[]);
    assert_lands(&team, start(&team));
    assert_eq!(team.calls(), ["author active", "author active", "critic review"]);
    assert_ne!(team.read("first"), team.read("second"));
    let is_blocked =
        |name: String| team.machine(name.trim()).read("state/agents.local.json").contains("author");
    assert!(is_blocked(team.read("first")) && !is_blocked(team.read("second")));
    assert!(!team.state.has("agents.local.json"));
    assert_eq!(team.px(&["workers"]).out().matches("author (blocked until").count(), 1);
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn another_agent_takes_over_when_no_worker_can_use_the_first() {
    let world = World::temporary();
    world.agent("out", Script::default().on("active", "touch begun; hit_limit"));
    world.crew(Script::default(), Script::default());
    let mut team = Team::new(world, PX);
    team.worker("a", &["out"], &[]).worker("b", &BOTH, &[]);
    assert_lands(&team, start(&team));
    assert_eq!(team.calls(), ["out active", "author active", "critic review"]);
    assert!(team.has("begun"));
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn px_says_what_it_waits_for_and_the_board_shows_where_a_step_runs() {
    let mut team =
        team(Script::implementing("touch new; echo halfway; await go"), Script::default());
    team.configure(json!({"verification": {"command": "true", "labels": ["gpu"]}}));
    let px = start(&team);
    until_it_says(&team, "waiting for a worker with the agent author or critic");
    team.worker("a", &BOTH, &[]);
    until_it_says(&team, "halfway");
    assert_has(team.xab(&["--missions"]).out(), "author on a");
    eventually("it is listed as busy", || team.listed()[0]["busy"] == 1);

    // A person's edit meanwhile is merged with the worker's.
    let worktree = team.px(&["status", "work", "--json"]).json()["missions"][0]["worktree"].clone();
    team.at(worktree.as_str().unwrap()).write("by-hand", "");
    release(&team, "go");
    until_it_says(&team, "waiting for a worker with the labels gpu");
    team.worker("b", &[], &["--label=gpu"]);
    assert_lands(&team, px);
    assert!(team.has("new") && team.has("by-hand"));
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_worker_runs_no_more_steps_than_its_jobs() {
    let alone = |name: &str| format!("mkdir ~/out/busy; sleep 0.3; rm -r ~/out/busy; {name}");
    let mut team = team(
        Script::implementing(&alone(r#"touch "$SLUG""#)),
        Script::default().on("review", &alone("approve")),
    );
    team.gate(&format!("set -e; {}", alone("true")));
    team.worker("a", &BOTH, &["--jobs=1"]);
    team.px(&["run", "--quick", "--on-workers", "--jobs=3", "one", "two", "three"]).success();
    assert_eq!(team.calls().len(), 6);
}

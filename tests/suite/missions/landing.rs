//! Rebasing, gating and moving the base.

use px_core::mission::IntegrateOptions;
use px_tests::{Script, World};
use serde_json::json;

use super::{approve, assert_no_leftovers, crewed, integrate, mission, project, state};
use crate::support::{Drive, PX, Printed, assert_has, eventually, lines};

async fn in_conflict(resolver: &str) -> World {
    let world = crewed(
        Script::implementing("echo mission >> README.md").on("conflict-resolution", resolver),
    );
    approve(&world, "Work").await;
    world.commit("Meanwhile", &[("README.md", "# App\nbase\n")]);
    world
}

#[tokio::test]
async fn an_approval_survives_a_rebase_and_the_gate_runs_on_the_result() {
    let world = crewed(Script::implementing("sed 's/line 5$/mission/' f > g; mv g f"));
    world.write("f", lines(&[]));
    world.gate("git rev-parse HEAD^{tree} > ~/out/gated");
    approve(&world, "Work").await;
    world.commit("Meanwhile", &[("f", &lines(&[(7, "base")]))]);
    integrate(&world, "work").await.unwrap();
    assert_eq!(world.read("f"), lines(&[(5, "mission"), (7, "base")]));
    assert_eq!(
        (world.root.read("home/out/gated").trim(), world.calls().len()),
        (world.id("main^{tree}").as_str(), 3)
    );
}

#[tokio::test]
async fn a_conflict_is_resolved_by_an_agent_and_reviewed_again() {
    let world = in_conflict("keep_both_sides").await;
    let tip = world.id("mission/work");
    assert_has(
        mission(&world, "work").rebase().await.unwrap_err(),
        "conflicts with main in README.md",
    );
    assert_eq!(
        json!(mission(&world, "work").preview(&Default::default()).unwrap().conflicts),
        json!(["README.md"])
    );
    assert_eq!(world.id("mission/work"), tip);

    integrate(&world, "work").await.unwrap();
    assert_eq!(world.read("README.md"), "# App\nbase\nmission\n");
    assert_eq!(world.calls()[3..], ["author conflict-resolution", "critic review"]);
    assert_no_leftovers(&world);
}

#[tokio::test]
async fn a_resolution_that_leaves_markers_changes_no_branch() {
    let world = in_conflict("sed '/^[<>]/d' README.md > t; mv t README.md").await;
    let before = world.git("for-each-ref refs/heads");
    assert_has(mission(&world, "work").resolve_conflict().await.unwrap_err(), "conflict markers");
    assert_eq!(world.git("for-each-ref refs/heads"), before);
}

#[tokio::test]
async fn a_resolution_that_is_cut_off_goes_on_from_its_work() {
    for signal in ["TERM", "KILL"] {
        let resolver = format!(
            "if once cut; then keep_both_sides; echo half > half; kill -{signal} $PPID; sleep 600; fi"
        );
        let world = in_conflict(&resolver).await;
        world.guarded().px(&["integrate", "work"]).failure();
        world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        integrate(&world, "work").await.unwrap();
        assert_eq!(world.sh("cat half README.md"), "half\n# App\nbase\nmission", "{signal}");
        assert_no_leftovers(&world);
    }
}

#[tokio::test]
async fn with_a_clean_checkout_the_gate_does_not_see_the_resolver_s_ignored_files() {
    let world = in_conflict("keep_both_sides; touch pass").await;
    world.write(".git/info/exclude", "pass\n");
    world.configure(json!({"verification": {"command": "test -e pass", "cleanCheckout": true}}));
    assert_has(integrate(&world, "work").await.unwrap_err(), "the gate `test -e pass` failed");
    assert_eq!(world.calls()[3..], ["author conflict-resolution"]);
}

#[tokio::test]
async fn a_landing_that_waits_for_an_agent_a_gate_or_a_limit_holds_no_other_up() {
    let hold = "[ $SLUG != work ] || [ ! -e ~/out/armed ] || { once held || true; await go; }";
    let limited = "if once held; then hit_limit; fi";
    let gate = "[ ! -e ~/out/armed ] || [ ! -e mine ] || ! mkdir ~/out/../../records/once-held \
                || until [ -d ~/out/../../records/once-go ]; do sleep 0.02; done";
    for [resolver, reviewer, gate] in
        [[hold, ":", ":"], [":", hold, ":"], [":", ":", gate], [limited, ":", ":"]]
    {
        let world = World::temporary();
        let author =
            "if [ $SLUG = work ]; then touch mine; echo mission >> README.md; else touch other; fi";
        world.crew(
            Script::implementing(author)
                .on("conflict-resolution", &format!("{resolver}; keep_both_sides")),
            Script::default().on("review", &format!("{reviewer}; approve")),
        );
        world.edit_agents(|file| file["steps"]["default"]["eligible"] = json!(["author"]));
        world.gate(gate);
        approve(&world, "Work").await;
        approve(&world, "Other").await;
        world.commit("Meanwhile", &[("README.md", "# App\nbase\n")]);
        world.root.write("home/out/armed", "");

        let mut slow = world.start(PX, &["integrate", "work", "--wait"]);
        eventually("the landing waits", || match resolver == limited {
            true => world.state.read("agents.local.json").contains("author"),
            false => world.root.has("records/once-held"),
        });
        world.px(&["integrate", "other"]).success();
        world.root.sh("mkdir records/once-go");
        world.px(&["agents", "unblock", "author"]).success();
        assert!(slow.wait().unwrap().success());
        assert_eq!(world.git("log -2 --format=%s"), "Work\nOther");
    }
}

#[tokio::test]
async fn integration_gates_follow_the_folders_that_changed() {
    let world = crewed(Script::implementing("mkdir -p api web; touch api/a web/a"));
    let gate = |name: &str, order: u32, last: bool| json!({"command": format!("echo {name} >> ~/out/ran"), "order": order, "run_last": last});
    let gates = json!({"api": gate("api", 3, false), "web": gate("web", 2, false), "web-e2e": gate("e2e", 1, true), "db": gate("db", 0, false), "All": gate("all", 4, false), "lint": gate("lint", 5, false)});
    world.write("db/schema", "");
    world.write("config/integration-pipelines.json", json!({"gates": gates}).to_string());
    world.gate("echo verify-{{area}} >> ~/out/ran");
    approve(&world, "Work").await;
    let mut without = IntegrateOptions::default();
    without.no_integration_gates = true;
    assert_eq!(mission(&world, "work").preview(&without).unwrap().gates.len(), 2);
    world.root.write("home/out/ran", "");
    integrate(&world, "work").await.unwrap();
    assert_eq!(
        world.root.read("home/out/ran"),
        "verify-api\nverify-web\nweb\napi\nall\nlint\ne2e\n"
    );
}

#[tokio::test]
async fn a_folder_s_name_never_becomes_shell_syntax() {
    let world = crewed(Script::implementing("mkdir 'a;touch pwned'; touch 'a;touch pwned/f'"));
    world.gate("echo {{area}} > ~/out/area");
    approve(&world, "Work").await;
    assert_eq!(world.root.read("home/out/area"), "all\n");
}

#[tokio::test]
async fn a_commit_that_the_user_makes_during_the_gate_is_kept_and_gated() {
    let world = crewed(Script::default());
    world.unconfined();
    world.gate("if [ -e ~/out/race ]; then rm ~/out/race; cd ~/out/../../app; touch theirs; git add theirs; git commit -qm Theirs; fi; ls > ~/out/gated");
    approve(&world, "Work").await;
    world.root.write("home/out/race", "");
    world.commit("Earlier", &[("earlier", "")]);
    integrate(&world, "work").await.unwrap();
    assert_eq!(world.git("log -2 --format=%s"), "Work\nTheirs");
    assert_has(world.root.read("home/out/gated"), "theirs\nwork.txt");
}

#[tokio::test]
async fn commit_hooks_can_refuse_the_landing_and_add_to_its_message() {
    let world = crewed(Script::default());
    approve(&world, "Work").await;
    let hook = |name: &str, text: &str| {
        world.sh(&format!(
            "cd .git/hooks; rm -f *; printf '#!/bin/sh\\n{text}' > {name}; chmod +x {name}"
        ))
    };
    hook("pre-commit", "echo not today; exit 1");
    assert_has(integrate(&world, "work").await.unwrap_err(), "not today");
    hook("commit-msg", "echo Hooked: yes >> $1");
    integrate(&world, "work").await.unwrap();
    assert_has(world.git("log -1 --format=%B"), "Hooked: yes");
}

#[tokio::test]
async fn work_that_appears_in_a_landed_worktree_stays_until_it_is_dealt_with() {
    let world = crewed(Script::default());
    world.unconfined();
    approve(&world, "Work").await;
    world.sh("printf '#!/bin/sh\\necho late > %s/../app-work/late' $PWD > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    integrate(&world, "work").await.unwrap();
    assert_eq!(
        json!(project(&world).clean().await.unwrap()),
        json!({"removed": [], "kept": ["work"]})
    );
    world.root.sh("rm app-work/late");
    assert_eq!(
        json!(project(&world).clean().await.unwrap()),
        json!({"removed": ["work"], "kept": []})
    );
    assert_no_leftovers(&world);
}

/// A stand-in for git kills px just before, or just after, its n-th call of git.
#[test]
fn a_landing_that_can_neither_finish_nor_be_taken_back_is_mended_by_the_next_run() {
    let world = crewed(Script::default());
    world.task(1, "One", &[]);
    world.task(2, "Two", &[1]);
    world.commit("Plan", &[]);
    world.px(&["run", "task-1", "--no-integrate"]).success();
    world.root.sh("mv bin/git bin/real-git");
    let full_disk = r#"case "$FULL $*" in
        "1 "*read-tree\ -m*) "${0%/*}/real-git" "$@"; rm backlog/completed/*; touch ~/out/full; exit 1 ;;
        "1 "*write-tree*) [ ! -e ~/out/full ] || exit 1 ;;
        esac; exec "${0%/*}/real-git" "$@""#;
    world.program("git", full_disk);
    world.with("FULL", "1").px(&["integrate", "task-1"]).code(1);
    assert_has(world.git("status --porcelain"), "task-1.txt");
    world.px(&["run", "task-1", "task-2"]).success();
    assert_eq!(world.sh("git status --porcelain; git log -2 --format=%s"), "Two\nOne");
}

#[tokio::test]
async fn an_integrate_that_is_killed_at_any_step_lands_exactly_once() {
    let world = crewed(Script::default());
    world.task(1, "Work", &[]);
    world.gate("touch left-by-gate");
    approve(&world, "task-1").await;
    world.commit("Meanwhile", &[("other", "")]);
    world.write("README.md", "my unrelated edit\n");
    world.root.sh("mkdir saved; mv bin/git bin/real-git; cp -a app app-task-1 state saved");
    world.program(
        "git",
        r#"echo >> ~/out/count; n=$(($(wc -l < ~/out/count) * 2))
        [ $((n - 1)) != "$KILL_AT" ] || { kill -9 $PPID; exit 1; }
        "${0%/*}/real-git" "$@"; code=$?
        [ $n != "$KILL_AT" ] || kill -9 $PPID
        exit $code"#,
    );
    for step in 1.. {
        world.root.sh("rm -rf app app-task-1 state home/out/count; cp -a saved/* .");
        if world
            .with("KILL_AT", step.to_string())
            .start(PX, &["integrate", "task-1"])
            .wait()
            .unwrap()
            .success()
        {
            assert!(step > 20);
            break;
        }
        let landed = world.px(&["integrate", "task-1", "--json"]).success().json();
        assert_eq!(landed["commit"], world.id("main"), "step {step}");
        let after = world.sh("git log -2 --format=%s; git status --porcelain; git branch; git worktree list | wc -l | tr -d ' '; ls");
        assert_eq!(
            after,
            "Work\nMeanwhile\n M README.md\n* main\n1\nREADME.md\nbacklog\nmissions\nother\ntask-1.txt\nworkflow.config.json",
            "step {step}"
        );
    }
    assert_eq!(state(&world, "task-1"), "done");
}

//! `--resolve`.

use px_core::backmerge::{Options, Summary};
use px_tests::{Script, World};
use serde_json::json;

use super::{WORK, backmerge, conflicting, diverged, outcomes, plan};
use crate::support::{assert_has, lines};

fn gated(gate: &str) -> impl FnOnce(&mut Options) {
    move |options| {
        options.resolve = true;
        options.no_agent = true;
        options.verify = vec![gate.into()];
    }
}

fn assert_resolved(summary: &Summary, rule: &str) {
    assert!(outcomes(summary)[0].ends_with("applied resolve"), "{:?}", summary.decisions);
    assert_has(summary.decisions[0].detail.as_ref().unwrap(), rule);
}

#[tokio::test]
async fn edits_that_touch_land_only_past_a_gate_or_a_review() {
    let world = diverged();
    world.commit("Beside", &[("f", &lines(&[(11, "main")]))]);
    let unchecked = plan(&world, |options| (options.resolve, options.no_agent) = (true, true));
    assert_has(unchecked.unwrap().run().await.unwrap_err(), "nothing would check them");
    assert_eq!(backmerge(&world, gated("! grep main f")).await.failed, 1);

    world.crew(Script::default(), Script::default());
    assert_resolved(&backmerge(&world, |options| options.resolve = true).await, "only touch");
    assert_eq!(world.calls(), ["critic review"]);
    assert_eq!(
        world.git(&format!("show {WORK}:f")),
        lines(&[(10, "release"), (11, "main")]).trim()
    );
    assert_has(world.git(&format!("log -1 {WORK}")), "Conflicts: f");
}

#[tokio::test]
async fn an_overlap_or_a_file_that_is_not_to_be_merged_stays_a_conflict() {
    for (line, attributes) in [(10, ""), (11, "f -merge\n")] {
        let world = diverged();
        world.write(".git/info/attributes", attributes);
        world.commit("Change", &[("f", &lines(&[(line, "main")]))]);
        assert_eq!(
            outcomes(&backmerge(&world, gated("true")).await),
            ["Change: failed needs-agent"]
        );
    }
}

#[tokio::test]
async fn what_the_user_s_rerere_has_recorded_is_used_and_left_as_it_is() {
    for style in ["merge", "diff3"] {
        let world = diverged();
        let commit = conflicting(&world);
        world.sh(&format!(
            "git config rerere.enabled true; git config merge.conflictStyle {style}
             git checkout -q --detach release; git cherry-pick {commit} || true"
        ));
        world.commit("By hand", &[("f", &lines(&[(10, "by hand")]))]);
        world.git("checkout -q release");
        world.commit("Moved on", &[("f", &lines(&[(2, "later"), (10, "release")]))]);
        let records = world.sh("ls -R .git/rr-cache");
        assert_resolved(&backmerge(&world, gated("true")).await, "rerere");
        assert_eq!(
            world.git(&format!("show {WORK}:f")),
            lines(&[(2, "later"), (10, "by hand")]).trim()
        );
        assert_eq!(world.sh("ls -R .git/rr-cache"), records);
    }
}

#[tokio::test]
async fn an_agent_s_resolution_serves_another_target_and_not_a_fresh_start() {
    let world = diverged();
    conflicting(&world);
    world.git("branch older release");
    world.crew(Script::default(), Script::default());
    backmerge(&world, |_| {}).await;
    let summary = backmerge(&world, |options| {
        options.target_ref = Some("older".into());
        gated("true")(options);
    })
    .await;
    assert_resolved(&summary, "another target");
    assert_eq!(world.id("backmerge/older^{tree}"), world.id(&format!("{WORK}^{{tree}}")));

    world.git("branch -f backmerge/older older");
    let summary = backmerge(&world, |options| {
        options.reset_work_branch = true;
        gated("true")(options);
    });
    assert_eq!(summary.await.failed, 1);
}

#[tokio::test]
async fn a_generated_file_is_made_anew_and_nothing_else_of_its_command_is_taken() {
    let world = World::temporary();
    world.commit("Base", &[("lock", "none\n")]);
    world.git("checkout -q -b release");
    world.commit("Release", &[("deps/a", ""), ("lock", "a\n")]);
    world.git("checkout -q main");
    world.commit("Add b", &[("deps/b", ""), ("lock", "b\n")]);
    let rule = |command| json!({"regenerate": [{"path": "lock", "command": command}]}).to_string();
    world.write(".backmerge.json", rule("false"));
    assert_eq!(backmerge(&world, gated("true")).await.failed, 1);
    world.write(".backmerge.json", rule("ls deps > lock; touch stray"));
    assert_resolved(&backmerge(&world, gated("test ! -e stray")).await, "regeneration");
    assert_eq!(world.git(&format!("show {WORK}:lock")), "a\nb");
}

#[tokio::test]
async fn forecasts_and_conflicts_that_nothing_works_on_write_no_objects() {
    let world = diverged();
    conflicting(&world);
    world.commit("Clean", &[("f", &lines(&[(10, "main"), (18, "x")]))]);
    let objects = || world.git("count-objects");
    let before = objects();
    let forecaster = px_core::backmerge::Forecaster::default();
    forecaster.forecast(&plan(&world, |_| {}).unwrap(), |_, _| {}).unwrap();
    assert_eq!(objects(), before);
    backmerge(&world, |options| options.no_agent = true).await;
    let before = objects();
    assert_eq!(backmerge(&world, |options| options.no_agent = true).await.failed, 1);
    assert_eq!(objects(), before);
}

#[tokio::test]
async fn a_bump_that_regeneration_does_not_bring_fails() {
    let commands =
        [("true", 0), ("echo '# made' >> deps.lock", 0), ("echo 'lib 1.2' > deps.lock", 1)];
    for (command, applied) in commands {
        let world = World::temporary();
        world.commit("Base", &[("deps.lock", "lib 1.0\n")]);
        world.git("checkout -q -b release");
        world.commit("Bump a little", &[("deps.lock", "lib 1.1\n")]);
        world.git("checkout -q main");
        world.commit("Bump", &[("deps.lock", "lib 1.2\n"), ("NEWS", "lib is at 1.2\n")]);
        let rules = json!({"regenerate": [{"path": "deps.lock", "command": command}]});
        world.write(".backmerge.json", rules.to_string());
        let summary = backmerge(&world, gated("true")).await;
        assert_eq!((summary.applied, summary.failed), (applied, 1 - applied), "{command}");
    }
}

#[tokio::test]
async fn a_line_that_both_sides_insert_is_not_doubled() {
    let world = World::temporary();
    world.commit("Base", &[("f", "cache = no\n")]);
    world.git("checkout -q -b release");
    world.commit("Tune", &[("f", "tool = 1\ncache = yes\n")]);
    world.git("checkout -q main");
    world.commit("Add a tool", &[("f", "tool = 1\ncache = no\n"), ("other", "")]);
    assert_eq!(
        outcomes(&backmerge(&world, gated("true")).await),
        ["Add a tool: failed needs-agent"]
    );
}

#[tokio::test]
async fn a_resolution_that_did_without_a_file_does_not_serve_another_target() {
    let world = diverged();
    world.commit("Both", &[("f", &lines(&[(10, "main")])), ("other", "")]);
    world.git("branch older release");
    world.crew(Script::default().on("apply", "git checkout HEAD -- f"), Script::default());
    assert_eq!(backmerge(&world, |_| {}).await.applied, 1);
    let summary = backmerge(&world, |options| {
        options.target_ref = Some("older".into());
        gated("true")(options);
    });
    assert_eq!(summary.await.failed, 1);
}

#[tokio::test]
async fn edits_to_different_words_of_a_line_are_both_taken() {
    let world = World::temporary();
    world.commit("Base", &[("ci", "os: [linux-24, mac-12]\n")]);
    world.git("checkout -q -b release");
    world.commit("Stay on 20", &[("ci", "os: [linux-20, mac-12]\n")]);
    world.git("checkout -q main");
    world.commit("Go to 13", &[("ci", "os: [linux-24, mac-13]\n")]);
    assert_resolved(&backmerge(&world, gated("true")).await, "only touch");
    assert_eq!(world.git(&format!("show {WORK}:ci")), "os: [linux-20, mac-13]");
}

#[tokio::test]
async fn a_file_that_the_target_lacks_is_left_out_only_if_its_edit_comes_in_another() {
    let old = "mode = 700\n";
    let fixed = "mode = 755\n";
    // The edit of the file that is lacked, what a file of its name has on the target, and the result.
    let cases = [(fixed, "other\n", 1), ("mode = 750\n", "other\n", 0), (fixed, old, 0)];
    for (edited, namesake, applied) in cases {
        let world = World::temporary();
        world
            .commit("Base", &[("server", old), ("old/copy", &format!("{}{namesake}", lines(&[])))]);
        world.git("branch release");
        world.commit("Add a copy", &[("new/copy", &format!("# a copy\n{old}"))]);
        let copy = format!("# a copy\n{edited}");
        let fix = world.commit("Fix", &[("server", fixed), ("new/copy", &copy)]);
        let summary = backmerge(&world, |options| {
            options.commits = vec![fix];
            gated("true")(options);
        });
        let summary = summary.await;
        assert_eq!((summary.applied, summary.failed), (applied, 1 - applied), "{edited}{namesake}");
        if applied == 1 {
            assert_resolved(&summary, "leaving out the same edit in new/copy");
            assert_eq!(world.git(&format!("diff --name-only release {WORK}")), "server");
            assert_has(world.git(&format!("log -1 {WORK}")), "new/copy, which the target lacks");
        }
    }
}

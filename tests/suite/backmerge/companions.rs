//! Prerequisites and follow-ups.

use super::{WORK, backmerge, diverged, outcomes};
use crate::support::{assert_has, lines};

#[tokio::test]
async fn prerequisites_are_all_that_it_takes_and_no_more() {
    let world = diverged();
    let creates = world.commit("Creates", &[("g", "1\n")]);
    world.commit("Far away", &[("f", &lines(&[(18, "far")]))]);
    let near = world.commit("Near", &[("f", &lines(&[(18, "far"), (2, "near")])), ("g", "2\n")]);
    let wanted = world.commit("Wanted", &[("f", &lines(&[(18, "far"), (2, "wanted")]))]);
    let run = async |with_prerequisites| {
        backmerge(&world, |options| {
            options.commits = vec![wanted.clone()];
            options.with_prerequisites = with_prerequisites;
            options.no_agent = true;
        })
        .await
    };
    let needed = &run(false).await.decisions[0].prerequisites;
    assert_eq!(serde_json::json!(needed), serde_json::json!([creates, near]));
    assert_eq!(
        outcomes(&run(true).await),
        ["Creates: applied pick", "Near: applied pick", "Wanted: applied pick"]
    );
    assert!(!world.git(&format!("show {WORK}:f")).contains("far"));
}

#[tokio::test]
async fn none_is_named_where_none_would_help() {
    let world = diverged();
    world.commit("Earlier", &[("f", &lines(&[(10, "earlier")]))]);
    world.commit("Later", &[("f", &lines(&[(10, "later")]))]);
    let summary = backmerge(&world, |options| options.no_agent = true).await;
    assert!(summary.failed == 2 && summary.decisions[1].prerequisites.is_empty());
}

#[tokio::test]
async fn a_fix_or_a_change_that_is_left_behind_is_named() {
    let world = diverged();
    let feature = world.commit("Feature", &[("feature", "")]);
    let fix =
        world.commit(&format!("Mend\n\nFixes: {} (\"Feature\")", &feature[..12]), &[("fix", "")]);
    world.commit(&format!("Use it\n\nSee {feature}"), &[("use", "")]);
    let entry = world.commit("Note it", &[("changelog/1.bugfix.rst", "Used.\n")]);
    let run = async |commits: Vec<String>| {
        backmerge(&world, |options| {
            options.commits = commits;
            options.reset_work_branch = true;
            options.no_agent = true;
        })
        .await
    };
    let summary = run(vec![feature, entry]).await;
    assert_eq!(serde_json::json!(summary.decisions[0])["followUps"], serde_json::json!([fix]));
    assert_eq!(summary.warnings.len(), 2);
    assert_has(&summary.warnings[0], "is left behind: Mend");
    assert_has(&summary.warnings[1], "goes without its change");
    assert_has(
        std::fs::read_to_string(format!("{}/report.md", summary.run_dir)).unwrap(),
        "is left behind",
    );
    assert_eq!(run(Vec::new()).await.warnings, [""; 0]);
}

#[tokio::test]
async fn prerequisites_have_a_price_and_none_is_advised_that_dwarfs_the_fix() {
    for (size, price) in [(30, "1 commit, 32 lines"), (2000, "1 commit, 2002 lines")] {
        let world = diverged();
        world.commit("Rewrite", &[("f", &lines(&[(2, "new")])), ("bulk", &"line\n".repeat(size))]);
        world.commit("Fix", &[("f", &lines(&[(2, "fixed")]))]);
        let run = async |with_prerequisites| {
            let set = |options: &mut px_core::backmerge::Options| {
                options.commits = vec!["main".into()];
                options.with_prerequisites = with_prerequisites;
                options.no_agent = true;
            };
            backmerge(&world, set).await
        };
        let decided = &run(false).await.decisions[0];
        assert_has(decided.notes().concat(), price);
        let is_advised = size == 30;
        assert_eq!(decided.prerequisites.len(), usize::from(is_advised));
        assert_eq!(run(true).await.applied, if is_advised { 2 } else { 0 });
    }
}

#[tokio::test]
async fn of_two_sets_that_would_do_the_smaller_is_named() {
    let world = diverged();
    world.git("branch topic");
    let small = world.commit("Small", &[("f", &lines(&[(2, "new")]))]);
    world.git("checkout -q topic");
    world.commit("Large", &[("f", &lines(&[(2, "new")])), ("bulk", &"line\n".repeat(30))]);
    world.sh("git checkout -q main; git merge -q --no-edit topic");
    world.commit("Fix", &[("f", &lines(&[(2, "fixed")]))]);
    let summary = backmerge(&world, |options| {
        options.commits = vec!["main".into()];
        options.no_agent = true;
    });
    assert_eq!(
        serde_json::json!(summary.await.decisions[0].prerequisites),
        serde_json::json!([small])
    );
}

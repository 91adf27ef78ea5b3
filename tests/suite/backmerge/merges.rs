//! A merge or a pull request as the unit.

use px_tests::World;

use super::{WORK, backmerge, diverged, outcomes, plan};
use crate::support::{assert_has, lines};

/// A topic of two commits, with `main` merged into it between them. Its merge adds the file `own`.
fn merged(subject: &str) -> World {
    let world = diverged();
    world.git("checkout -q -b topic");
    world.commit("One", &[("one", "1\n")]);
    world.git("checkout -q main");
    world.commit("Unrelated", &[("unrelated", "")]);
    world.sh("git checkout -q topic; git merge -q --no-edit main");
    world.commit("Two", &[("two", "2\n")]);
    world.sh("git checkout -q main; git merge -q --no-ff --no-commit topic");
    world.commit(subject, &[("own", "in the merge\n")]);
    world.commit("Later", &[("later", "")]);
    world
}

fn files(world: &World) -> String {
    world.git(&format!("diff --name-only release {WORK}")).replace('\n', " ")
}

#[tokio::test]
async fn a_merge_is_carried_with_its_own_changes_and_without_its_base_once() {
    for (squash, commits) in [(false, "3"), (true, "1")] {
        let world = merged("Merge the topic");
        for applied in [commits, "0"] {
            let summary = backmerge(&world, |options| {
                options.commits = vec!["main~".into()];
                options.squash = squash;
                options.no_agent = true;
            })
            .await;
            assert_eq!([summary.applied.to_string(), summary.failed.to_string()], [applied, "0"]);
            assert_eq!(summary.merges, 0, "no merge was left out");
            assert_eq!(files(&world), "one own two");
            assert_eq!(world.git(&format!("rev-list --count release..{WORK}")), commits);
        }
    }
}

#[tokio::test]
async fn a_merge_s_own_changes_do_not_vouch_for_a_commit_that_failed() {
    let world = merged("Merge the topic");
    for _ in 0..2 {
        let summary = backmerge(&world, |options| {
            options.commits = vec!["main~".into()];
            options.verify = vec!["test ! -e two".into()];
            options.no_agent = true;
        })
        .await;
        assert_eq!(outcomes(&summary)[1], "Two: failed needs-agent");
        assert_eq!(files(&world), "one own");
    }
}

#[tokio::test]
async fn a_merge_that_resolved_a_conflict_goes_as_one_commit() {
    let world = diverged();
    world.git("checkout -q -b topic");
    world.commit("Topic", &[("f", &lines(&[(2, "topic")]))]);
    world.git("checkout -q main");
    let earlier = world.commit("Main", &[("f", &lines(&[(2, "main")]))]);
    world.sh("git merge -q topic || true");
    world.commit("Merge", &[("f", &lines(&[(2, "both")]))]);
    let summary = backmerge(&world, |options| {
        options.commits = vec!["main".into(), earlier];
        options.no_agent = true;
    })
    .await;
    assert_eq!(outcomes(&summary), ["Main: applied pick", "Merge: applied pick"]);
    assert_eq!(world.git(&format!("show {WORK}:f")), lines(&[(2, "both"), (10, "release")]).trim());
}

#[test]
fn a_pull_request_is_found_by_what_each_forge_writes() {
    let subjects = [
        "Merge pull request #7 from someone/topic",
        "Merge pull request 'Mend #70' (#7) from topic into main",
        "Mend it (#7)",
        "Merge branch 'topic' into 'main'\n\nSee merge request team/app!7",
    ];
    for subject in subjects {
        let world = merged(subject);
        world.commit("Revert \"Mend it (#7)\" (#9)", &[("nine", "")]);
        let found = |number| plan(&world, |options| options.pull_requests = vec![number]);
        let subjects = |number| {
            found(number).unwrap().candidates().into_iter().map(|it| it.subject).collect::<Vec<_>>()
        };
        assert_eq!(subjects(7)[..2], ["One", "Two"], "{subject}");
        assert_eq!(subjects(9).len(), 1);
        assert_has(found(70).err().unwrap(), "merges pull request 70");
    }
}

#[tokio::test]
async fn a_topic_can_be_named_by_the_parents_of_its_merge() {
    let world = merged("Merge");
    world.sh("git checkout -q -b other main~2; git commit -q --allow-empty -m Beside; git merge -q --no-ff --no-edit topic");
    let summary = backmerge(&world, |options| {
        options.source_ref = Some("other^2".into());
        options.start_after = Some("other^1".into());
        options.no_agent = true;
    })
    .await;
    assert_eq!(outcomes(&summary), ["One: applied pick", "Two: applied pick"]);
}

#[test]
fn several_commits_with_one_number_are_listed_and_none_is_guessed() {
    let world = merged("Merge pull request #7 from someone/topic");
    world.commit("Follow up on (#7)", &[("follow", "")]);
    for number in 1..=3 {
        world.commit(&format!("Part {number} (#8)"), &[("part", &number.to_string())]);
    }
    let refusal =
        |number| plan(&world, |it| it.pull_requests = vec![number]).err().unwrap().to_string();
    assert!(refusal(7).contains("from someone/topic") && refusal(7).contains("Follow up"));
    assert_eq!(refusal(8).matches("Part ").count(), 3);
}

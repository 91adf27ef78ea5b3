//! Whether a target has a commit's change, and on what evidence.

use px_core::git::{CompareOptions, Presence};
use px_tests::World;

use crate::support::{Drive, lines};

/// `main` and `target` at a commit with one file, and `main` checked out.
fn forked() -> World {
    let world = World::temporary();
    world.commit("Base", &[("f", &lines(&[]))]);
    world.git("branch target");
    world
}

fn verdicts(world: &World) -> Vec<String> {
    let repo = world.open();
    let [source, target] = ["main", "target"].map(|name| repo.resolve(name).unwrap());
    let subject = |id| repo.commit(id).unwrap().subject();
    let commits = repo.compare(source, target, &CompareOptions::default()).unwrap().commits;
    let verdict = |presence| match presence {
        Presence::Present { evidence, by } => format!("{evidence} in {}", subject(by)),
        Presence::Reverted { .. } => "reverted".into(),
        _ => "missing".into(),
    };
    commits.into_iter().map(|source| verdict(source.presence)).collect()
}

#[test]
fn a_cherry_pick_line_counts_even_where_the_change_was_adapted() {
    let world = forked();
    let fix = world.commit("Fix", &[("f", &lines(&[(5, "fixed")]))]);
    world.git("checkout -q target");
    world.commit(
        &format!("Backport\n\n(cherry picked from commit {fix})"),
        &[("f", &lines(&[(5, "adapted")]))],
    );
    assert_eq!(verdicts(&world), ["trailer in Backport"]);
}

#[test]
fn a_line_that_names_a_merge_covers_its_commits() {
    let world = forked();
    world.git("checkout -q -b topic");
    world.commit("One", &[("f", &lines(&[(5, "one")]))]);
    world.commit("Two", &[("f", &lines(&[(5, "two")]))]);
    world.sh("git checkout -q main; git merge -q --no-ff topic -m Topic; git checkout -q target; git cherry-pick -x -m 1 main");
    assert_eq!(verdicts(&world), ["trailer in Topic"; 2]);
}

#[test]
fn the_same_patch_or_the_same_lines_under_other_context_count() {
    let world = forked();
    world.commit("One", &[("f", &lines(&[(5, "first fix")]))]);
    world.commit("Two", &[("f", &lines(&[(5, "first fix"), (20, "second fix")]))]);
    world.git("checkout -q target");
    world.commit("Same patch", &[("f", &lines(&[(5, "first fix")]))]);
    world.commit("Context", &[("f", &lines(&[(5, "first fix"), (18, "other")]))]);
    world.commit(
        "Same lines",
        &[("f", &lines(&[(5, "first fix"), (18, "other"), (20, "second fix")]))],
    );
    assert_eq!(verdicts(&world), ["patch-id in Same patch", "same-lines in Same lines"]);
}

#[test]
fn the_same_author_date_and_subject_count_only_with_an_overlapping_change() {
    for (backport, verdict) in
        [([(5, "fixed"), (6, "adapted")], "metadata in Fix"), ([(25, "x"), (26, "y")], "missing")]
    {
        let world = forked();
        let dated = world.with("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z");
        dated.commit("Fix", &[("f", &lines(&[(5, "fixed"), (6, "more")]))]);
        world.git("checkout -q target");
        dated.commit("Fix", &[("f", &lines(&backport))]);
        assert_eq!(verdicts(&world), [verdict]);
    }
}

#[test]
fn a_squash_is_found_by_a_pick_that_changes_nothing() {
    let world = forked();
    world.commit("One", &[("f", &lines(&[(5, "one")]))]);
    world.commit("Two", &[("f", &lines(&[(5, "one"), (20, "two")]))]);
    world.git("checkout -q target");
    world.commit("Squash", &[("f", &lines(&[(5, "one"), (20, "two")]))]);
    assert_eq!(verdicts(&world), ["empty-pick in Squash"; 2]);
}

#[test]
fn the_same_fix_in_another_place_is_another_fix() {
    let text = |first: &str, second: &str| {
        format!(
            "fn a() {{\nopen_a();\n{first}return;\n}}\n{}fn b() {{\nopen_b();\n{second}return;\n}}\n",
            lines(&[])
        )
    };
    let world = World::temporary();
    world.commit("Base", &[("f", &text("", ""))]);
    world.git("branch target");
    world.commit("Close a", &[("f", &text("close();\n", ""))]);
    world.git("checkout -q target");
    world.commit("Close b", &[("f", &text("", "close();\n"))]);
    assert_eq!(verdicts(&world), ["missing"]);
}

#[test]
fn a_change_that_the_target_took_and_undid_is_not_present() {
    for undo in ["git revert --no-edit HEAD", "git checkout HEAD~ -- f; git commit -qm 'Back out'"]
    {
        let world = forked();
        world.commit("Fix", &[("f", &lines(&[(5, "fixed")]))]);
        world.sh(&format!("git checkout -q target; git cherry-pick -x main; {undo}"));
        assert_eq!(verdicts(&world), ["reverted"], "{undo}");
    }
}

#[test]
fn a_comparison_that_needs_git_s_merge_stores_nothing() {
    let world = forked();
    world.sh("git rm -q f; git commit -qm Remove; git checkout -q target; git rm -q f");
    world.commit("Larger", &[("other", "text")]);
    let before = world.git("count-objects");
    assert_eq!(verdicts(&world), ["empty-pick in Larger"]);
    assert_eq!(world.git("count-objects"), before);
}

#[test]
fn a_copy_is_found_among_merges_in_both_directions_whether_one_commit_is_asked_about_or_all() {
    let world = forked();
    world.git("branch topic");
    world.commit("Shared", &[("shared", "")]);
    world.sh("git checkout -q target; git merge -q --no-ff -m Down main; git checkout -q topic");
    world.commit("Fix", &[("f", &lines(&[(10, "fixed")]))]);
    world.sh("git checkout -q target; git cherry-pick topic; git checkout -q main");
    world.git("merge -q --no-ff -m Topic topic");
    world.commit("Feature", &[("g", "new")]);
    assert_eq!(verdicts(&world), ["patch-id in Fix", "missing"]);

    let repo = world.open();
    let id = |name| repo.resolve(name).unwrap();
    for (name, is_present) in [("topic", true), ("main", false)] {
        let mut options = CompareOptions::default();
        options.only = vec![id(name)];
        let found = repo.compare(id("main"), id("target"), &options).unwrap();
        let asked = found.commits.iter().find(|it| it.commit.id == id(name)).unwrap();
        assert_eq!((asked.presence.is_present(), found.merges), (is_present, 1));
    }
}

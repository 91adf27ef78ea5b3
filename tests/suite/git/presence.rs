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
fn a_squash_is_followed_into_another_folder_and_a_move_is_no_removal() {
    let world = forked();
    world.commit("One", &[("f", &lines(&[(5, "one")]))]);
    world.commit("Two", &[("f", &lines(&[(5, "one"), (20, "two")]))]);
    world.sh("git rm -q f; git commit -qm Remove; git checkout -q target");
    world.commit("Squash", &[("f", &lines(&[(5, "one"), (12, "own")]))]);
    world.sh("mkdir new; git mv f new/f; echo more >> new/f; git commit -qam Move");
    assert_eq!(verdicts(&world), ["empty-pick in Squash", "missing", "missing"]);
}

#[test]
fn a_squash_counts_only_with_the_commit_s_mode() {
    for (mode, verdict) in [("+x", "empty-pick in Squash"), ("-x", "missing")] {
        let world = forked();
        world.write("f", lines(&[(5, "one")]));
        world.sh("chmod +x f; git commit -qam One; git checkout -q target");
        world.write("f", lines(&[(5, "one"), (20, "own")]));
        world.sh(&format!("chmod {mode} f; git commit -qam Squash"));
        assert_eq!(verdicts(&world), [verdict]);
    }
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

/// Picks `main` onto `target` an hour later, and has `edit` amend that.
fn adapt(world: &World, edit: &str, flags: &str) {
    let later = world.with("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z");
    later.sh(&format!(
        "git checkout -q target; git cherry-pick main; {edit}; git commit -qa --amend {flags}"
    ));
}

#[test]
fn a_reworded_pick_counts_if_it_has_most_of_the_changed_words() {
    for (edit, verdict) in
        [("s/1.24.4/1.23.9, 1.24.4/", "metadata in Both"), ("s/1.24.4/1.24.3/", "missing")]
    {
        let world = forked();
        world.commit("Bump", &[("f", &lines(&[(5, "1.24.4")]))]);
        adapt(&world, &format!("sed -i '{edit}' f"), "-m Both");
        assert_eq!(verdicts(&world), [verdict]);
    }
}

#[test]
fn a_commit_that_was_made_anew_counts_by_its_subject_and_nearly_all_of_a_large_change() {
    let long = "one two three four five six seven eight nine ten";
    let cases = [
        (long, "s/ten/zehn/", "same-subject in Fix"),
        (long, "s/seven eight nine ten/other/", "missing"),
        ("one two three", "s/three/three four/", "missing"),
    ];
    for (text, edit, verdict) in cases {
        let world = forked();
        world.commit("Fix", &[("f", &lines(&[(5, text)]))]);
        adapt(&world, &format!("sed -i '{edit}' f"), "--no-edit --date=2089-01-01T00:00:00Z");
        assert_eq!(verdicts(&world), [verdict], "{edit}");
    }
}

#[test]
fn words_in_other_files_of_a_larger_commit_do_not_make_it_a_copy() {
    let world = forked();
    let words = "one two three four five six seven eight nine ten";
    world.commit("Fix", &[("f", &lines(&[(5, words)]))]);
    let edit = format!("sed -i 's/one two.*/other/' f; echo {words} > library; git add library");
    adapt(&world, &edit, "--no-edit --date=2089-01-01T00:00:00Z");
    assert_eq!(verdicts(&world), ["missing"]);
}

#[test]
fn a_merge_drops_a_pick_whichever_parent_it_came_from_but_not_one_that_both_have() {
    let ways = [
        (
            "git cherry-pick -x main; git checkout -q side; git merge -q -s ours --no-edit target; git branch -f target",
            "reverted",
        ),
        (
            "git checkout -q side; git cherry-pick -x main; git checkout -q target; git merge -q --no-commit --no-ff side; git checkout HEAD -- f; git commit -qm Merge",
            "reverted",
        ),
        (
            "git cherry-pick -x main; git checkout -q side; git cherry-pick -x main; git checkout -q target; git merge -q -s ours --no-edit side",
            "trailer in Fix",
        ),
    ];
    for (way, verdict) in ways {
        let world = forked();
        world.commit("Fix", &[("f", &lines(&[(5, "fixed")]))]);
        world.git("checkout -q -b side target");
        world.commit("Side", &[("side", "")]);
        world.sh(&format!("git checkout -q target; {way}"));
        assert_eq!(verdicts(&world), [verdict], "{way}");
    }
}

#[test]
fn a_merge_does_not_drop_what_its_own_side_has_changed_again() {
    let world = forked();
    world.commit("Add", &[("g", "first\n")]);
    world.commit("Change", &[("g", "second\n")]);
    world.sh("git rm -q g; git commit -qm Remove; git checkout -q -b side target");
    world.sh("git cherry-pick -x target..main; git checkout -q target; git merge -q --no-ff --no-edit side");
    assert_eq!(verdicts(&world), ["trailer in Add", "trailer in Change", "trailer in Remove"]);
}

#[test]
fn half_of_a_file_s_change_is_left_out_and_a_moved_file_is_not() {
    let edits = [
        ("sed -i '/second/d' dir/g", vec!["dir/g".into()]),
        ("git mv dir other", vec![]),
        ("git mv dir/g dir/h", vec![]),
    ];
    for (edit, left_out) in edits {
        let world = forked();
        world.commit("Fix", &[("f", &lines(&[(5, "fixed")])), ("dir/g", "first\nsecond\n")]);
        adapt(&world, edit, "--no-edit");
        let repo = world.open();
        let [source, target] = ["main", "target"].map(|name| repo.resolve(name).unwrap());
        let found = repo.compare(source, target, &CompareOptions::default()).unwrap();
        assert_eq!(found.commits[0].left_out, left_out, "{edit}");
    }
}

#[test]
fn what_is_kept_from_one_comparison_changes_no_answer_of_the_next() {
    let world = forked();
    world.sh("for n in $(seq 60); do echo $n >> f$((n % 7)); git add .; git commit -qm \"Step $n\"; done");
    // A pick in the second of its original would be that commit, and leave too few to be kept.
    let later = world.with("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z");
    later.sh("git checkout -q target; git cherry-pick main~60..main~30");
    let moves = [
        "true",
        "git cherry-pick main~29",
        "git revert --no-edit HEAD~3",
        "git reset -q --hard HEAD~9",
    ];
    let mut seen = Vec::new();
    for step in moves {
        world.sh(step);
        let with_files = [verdicts(&world), verdicts(&world)];
        world.sh("for file in .git/px/fingerprints/*; do echo x >> $file; done");
        let damaged = verdicts(&world);
        world.sh("rm -r .git/px/fingerprints");
        let fresh = verdicts(&world);
        assert!(
            with_files.iter().chain([&damaged]).all(|it| *it == fresh) && !seen.contains(&fresh),
            "{step}"
        );
        seen.push(fresh);
    }
}

#[test]
fn the_same_edit_to_another_file_does_not_stand_for_one_that_the_target_has() {
    let world = forked();
    world.commit("Fix", &[("f", &(lines(&[]) + "fixed\n")), ("new", "text\n")]);
    adapt(&world, "git checkout HEAD~ -- f; git show main:f > g; git add g", "--no-edit");
    let repo = world.open();
    let [source, target] = ["main", "target"].map(|name| repo.resolve(name).unwrap());
    let found = repo.compare(source, target, &CompareOptions::default()).unwrap();
    assert_eq!(found.commits[0].left_out, ["f".into()]);
}

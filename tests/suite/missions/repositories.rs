//! Repositories that are not tidy ones.

use px_tests::{Script, Workflow, World};

use super::{approve, assert_no_leftovers, crewed, integrate, run};
use crate::support::{Drive, Printed, REFS, assert_has};

#[tokio::test]
async fn a_sparse_checkout_stays_sparse_and_its_gate_sees_everything() {
    for how in ["set in", "set --sparse-index in", "set --no-cone /in"] {
        let world = crewed(Script::implementing("echo new > in/f; echo new > out/f"));
        world.write("in/f", "");
        world.write("out/f", "");
        world.task(1, "One", &[]);
        world.gate("cat out/* > ~/out/gated");
        world.git(&format!("sparse-checkout {how}"));
        run(&world, "task-1").await.unwrap();
        assert_eq!([world.git("show main:out/f") + "\n", world.read("in/f")], ["new\n"; 2]);
        assert_eq!(world.root.read("home/out/gated"), "new\n");
        assert!(!world.has("out") && !world.has("missions") && !world.has("backlog"), "{how}");
        assert_no_leftovers(&world);
    }
}

#[test]
fn every_workflow_works_with_a_reftable() {
    for workflow in Workflow::ALL {
        let world = World::temporary();
        if world.open().is_git_older_than(&[2, 45]).unwrap() {
            return;
        }
        world.sh("rm -rf .git; git init -q --ref-format=reftable; git add .; git commit -qm Start");
        world.git("config --global init.defaultRefFormat reftable");
        let repo = workflow.prepare(&world).pop().unwrap();
        let before = repo.git("log --branches --format=%s");
        let (name, args) = workflow.command().split_first().unwrap();
        if *name == "px" { world.px(args) } else { world.xab(args) }.success();
        assert_ne!(repo.git("log --branches --format=%s"), before, "{workflow:?}");
        repo.git("fsck --no-dangling");
    }
}

#[tokio::test]
async fn a_large_file_is_named_by_its_id_and_never_copied() {
    let world = crewed(Script::implementing("head -c 9000000 /dev/urandom > big; echo small > f"));
    world.git("branch release");
    world.gate("yes more | head -c 9000000 > left");
    run(&world, "Work").await.unwrap();
    assert_has(world.prompt("critic-review-work"), &world.id("main:big"));
    world.xab(&REFS).success();
    assert_eq!(world.id("backmerge/release:big"), world.id("main:big"));
    let sizes = world.root.sh(
        "cat records/prompt-* app/.git/px/*/*/*.patch app/.backmerge/runs/*/*/*/*.patch | wc -c",
    );
    assert!(sizes.trim().parse::<u32>().unwrap() < 100_000, "{sizes}");
}

#[test]
fn no_checkout_has_a_space_in_its_path_because_px_s_folder_has() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default().on("review", "pwd > ~/out/dir; approve"));
    world.root.sh("cp -r state 'home/Application Support'");
    let user = world.with("PARALLIX_HOME", world.root.path.join("home/Application Support"));
    user.px(&["run", "Work"]).success();
    assert_has(world.root.read("home/out/dir"), "home/.parallix-work/checkouts/");
}

#[tokio::test]
async fn a_rename_that_changes_only_case_lands() {
    for ignores_case in [false, true] {
        let world = crewed(Script::implementing("git mv README.md Readme.md"));
        world.git(&format!("config core.ignoreCase {ignores_case}"));
        run(&world, "Work").await.unwrap();
        assert_eq!(world.sh("ls | grep -i readme"), "Readme.md");
        assert_no_leftovers(&world);
    }
}

#[tokio::test]
async fn a_mission_goes_on_after_its_repository_was_moved() {
    for moved in ["app", "app app-work"] {
        let world = crewed(Script::default());
        approve(&world, "Work").await;
        world.root.write("app-work/missions/work/notes.md", "uncommitted");
        world.root.sh(&format!("mkdir new; mv {moved} new"));
        let there = world.root.at("new/app");
        integrate(&there, "work").await.unwrap();
        assert!(there.has("work.txt") && there.has("missions/work/notes.md"));
        assert!(!world.root.has("app-work") && !world.root.has("new/app-work"));
        assert_no_leftovers(&there);
    }
}

#[tokio::test]
async fn a_copy_of_a_repository_leaves_the_original_s_worktree_alone() {
    let world = crewed(Script::default());
    approve(&world, "Work").await;
    world.root.sh("cp -r app copy");
    assert_has(world.root.at("copy").px(&["integrate", "work"]).code(1).err(), "another copy");
    integrate(&world, "work").await.unwrap();
}

#[test]
fn a_branch_that_is_named_like_a_folder_of_px_s_is_named_with_the_cure() {
    let world = crewed(Script::default());
    world.git("branch mission; git branch backmerge; git branch release; git commit -q --allow-empty -m x");
    let said = world.px(&["run", "Work"]).code(1).err();
    assert_has(&said, "git branch -m mission");
    assert_has(&said, "branchPrefix");
    assert_has(world.xab(&REFS).code(1).err(), "git branch -m backmerge");
    assert!(world.calls().is_empty());
}

#[test]
fn a_mission_may_be_named_like_a_device_of_windows() {
    let world = crewed(Script::default());
    world.px(&["run", "con", "aux", "--quick"]).success();
    assert!(world.has("con.txt") && world.has("aux.txt"));
}

#[test]
#[ignore = "needs git-crypt on the PATH"]
fn files_under_git_crypt_are_plain_for_agents_and_gates_and_land_encrypted() {
    let world = crewed(Script::implementing("grep -q first secret; echo second >> secret"));
    world.install("git-crypt");
    world.git("crypt init");
    world.write(".gitattributes", "secret filter=git-crypt diff=git-crypt\n");
    world.write("secret", "first\n");
    world.gate("grep -q first secret");
    world.px(&["run", "Work", "--require-green-base"]).success();
    assert_eq!(world.read("secret"), "first\nsecond\n");
    assert_has(world.git("cat-file blob main:secret"), "GITCRYPT");
    assert_no_leftovers(&world);
}

#[test]
fn a_worktree_that_cannot_be_made_leaves_no_branch() {
    let world = crewed(Script::default());
    world.commit("Filter", &[(".gitattributes", "README.md filter=broken\n")]);
    world.sh("git config filter.broken.clean cat; git config filter.broken.smudge false");
    world.git("config filter.broken.required true");
    world.px(&["run", "Work"]).code(1);
    assert_no_leftovers(&world);
    world.git("config filter.broken.smudge cat");
    world.px(&["run", "Work"]).success();
}

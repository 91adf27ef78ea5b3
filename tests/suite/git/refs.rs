//! Moving branches, with and without a checkout.

use jiff::ZonedDateTime;
use px_core::git::{BranchName, Error};
use px_tests::World;

use crate::support::Drive;

/// `main` is checked out, and `next` is one commit ahead with a changed and a new file.
fn advance(prepare: &str) -> (World, Result<(), Error>) {
    let world = World::temporary();
    world.commit("Base", &[("changed", "old\n"), ("other", "old\n"), (".gitignore", "secret\n")]);
    world.git("checkout -q -b next");
    world.sh("echo landed > secret; git add -f secret");
    world.commit("Next", &[("changed", "new\n"), ("added", "new\n"), ("deep/er/file", "")]);
    world.sh(&format!("git checkout -q main; {prepare}"));
    let repo = world.open();
    let main = "main".parse().unwrap();
    let [old, new] = ["main", "next"].map(|name| repo.resolve(name).unwrap());
    let moved = repo.advance_branch(&main, old, new, "test", &ZonedDateTime::now());
    (world, moved)
}

#[test]
fn unrelated_edits_survive_an_advance() {
    let (world, moved) = advance(
        "echo staged > other; git add other; echo mine > other; echo mine > note; touch -t 200101010000 changed",
    );
    moved.unwrap();
    assert_eq!(world.git("status --porcelain"), "MM other\n?? note");
    assert_eq!(world.read("changed"), "new\n");
}

#[test]
fn an_edited_untracked_or_ignored_file_in_the_way_stops_it() {
    for file in ["changed", "added", "secret", "deep"] {
        let (world, moved) = advance(&format!("echo mine > {file}"));
        assert!(matches!(moved, Err(Error::WouldOverwrite { .. })), "{file}: {moved:?}");
        assert_eq!((world.read(file), world.id("main")), ("mine\n".into(), world.id("next~")));
    }
}

#[test]
fn an_ignored_file_that_stands_where_a_folder_comes_stops_it() {
    let (world, moved) = advance("echo er > .git/info/exclude; mkdir deep; echo mine > deep/er");
    assert!(matches!(moved, Err(Error::WouldOverwrite { .. })), "{moved:?}");
    assert_eq!(world.read("deep/er"), "mine\n");
}

#[test]
fn an_advance_that_had_only_updated_the_files_is_finished() {
    let (world, moved) = advance("git read-tree -m -u main next");
    moved.unwrap();
    assert_eq!(
        (world.git("status --porcelain"), world.id("main")),
        (String::new(), world.id("next"))
    );
}

#[test]
fn a_branch_moves_only_from_where_it_was_expected() {
    let world = World::temporary();
    world.commit("Second", &[]);
    world.git("branch work");
    let repo = world.open();
    let work: BranchName = "work".parse().unwrap();
    let first = repo.resolve("main~").unwrap();
    for expected in [None, Some(first)] {
        let moved = repo.move_branch(&work, expected, first, "test", &ZonedDateTime::now());
        assert!(matches!(moved, Err(Error::BranchMoved { .. })), "{moved:?}");
    }
    assert_eq!(world.id("work"), world.id("main"));
}

//! Editing trees.

use px_core::git::FileKind;
use px_tests::World;

use crate::support::{Drive, assert_has};

#[test]
fn a_name_that_git_forbids_and_a_missing_file_are_refused() {
    let world = World::temporary();
    let repo = world.open();
    let tree = repo.tree_of(repo.resolve("main").unwrap()).unwrap();
    let set = |path: &str, entry| repo.edit_tree(tree, &[(path.into(), Some(entry))]);
    let [file, link] =
        [FileKind::Regular, FileKind::Symlink].map(|kind| repo.write_file(kind, b"x").unwrap());
    for (path, entry) in [("a/.GIT/config", file), ("git~1/hooks", file), (".gitmodules", link)] {
        assert_has(format!("{:?}", set(path, entry).unwrap_err()), "git allows no file");
    }
    for (path, entry) in [(".gitmodules", file), ("aux/a:b", file)] {
        let edited = set(path, entry).unwrap();
        assert_eq!(world.git(&format!("show {edited}:{path}")), "x");
    }

    let elsewhere = repo.for_trials().unwrap().write_file(FileKind::Regular, b"a trial").unwrap();
    assert_has(format!("{:?}", set("new", elsewhere).unwrap_err()), "no object");
}

#[test]
fn a_partial_clone_need_not_have_the_neighbours_of_an_edit() {
    let world = World::temporary();
    world.commit("Base", &[("d/far", "far"), ("d/gone", "gone")]);
    world.git("config uploadpack.allowFilter true");
    world.sh(r#"git clone -q --no-checkout --filter=blob:none "file://$PWD" ../partial"#);
    let partial = world.root.at("partial");
    let repo = partial.open();
    let tree = repo.tree_of(repo.resolve("main").unwrap()).unwrap();
    let edited = repo.edit_tree(tree, &[("d/gone".into(), None)]).unwrap();
    world.sh("git rm -q d/gone");
    assert_eq!(edited.to_string(), world.git("write-tree"));
}

//! A pick in memory gives what `git cherry-pick` gives.

use proptest::prelude::*;
use proptest::test_runner::Config;
use px_core::git::{PathRemap, Pick};
use px_tests::{Dir, World};

use crate::support::{Drive, lines};

/// Picks the tip of `main` onto `target` both ways, and says whether it was clean.
#[track_caller]
fn agrees_with_git(dir: &Dir) -> bool {
    let repo = dir.open();
    let commit = repo.commit(repo.resolve("main").unwrap()).unwrap();
    let pick =
        repo.pick(&commit, repo.tree_of(repo.resolve("target").unwrap()).unwrap(), &[]).unwrap();
    let by_git = dir.sh(
        "git checkout -qf --detach target
         if git cherry-pick --no-commit main >/dev/null 2>&1; then git write-tree; else echo conflict; fi",
    );
    match pick {
        Pick::Clean(tree) => assert_eq!(tree.to_string(), by_git),
        Pick::Conflict(conflict) => assert_eq!("conflict", by_git, "{conflict:?}"),
    }
    by_git != "conflict"
}

fn diverge(world: &World, base: &str, target: &str, source: &str) {
    let commit = "git add --all; git commit -q --allow-empty -m step";
    world.sh(&format!(
        "{base}\n{commit}; git checkout -q -b target\n{target}\n{commit}; git checkout -q main\n{source}\n{commit}"
    ));
}

#[test]
fn special_files_are_picked_as_git_picks_them() {
    let edit =
        |line: u32, file: &str| format!("sed 's/^{line}/edited/' {file} > t; cat t > {file}; rm t");
    let link = |digit: &str| {
        format!("mkdir -p sub; git update-index --add --cacheinfo 160000,{},sub", digit.repeat(40))
    };
    let crlf = "seq 10 40 | sed 's/$/\r/' > f";
    let cases: [(&str, &str, &str, bool); 10] = [
        ("seq 10 40 > f", "git mv f g", &edit(20, "f"), true),
        ("mkdir d; seq 10 40 > d/f", "git mv d e", &edit(20, "d/f"), true),
        ("seq 10 40 > f", &edit(12, "f"), "chmod +x f", true),
        ("ln -s a l", "echo x > other", "rm l; ln -s b l", true),
        ("ln -s a l", "rm l; ln -s c l", "rm l; ln -s b l", false),
        (&link("1"), "echo x > other", &link("2"), true),
        (
            "printf 'a\\0\\nb\\nc\\n' > f",
            "printf 'A\\0\\nb\\nc\\n' > f",
            "printf 'a\\0\\nb\\nC\\n' > f",
            false,
        ),
        (crlf, &edit(12, "f"), &edit(30, "f"), true),
        ("echo 'f merge=union' > .gitattributes; echo a > f", "echo b >> f", "echo c >> f", true),
        ("echo 'f -merge' > .gitattributes; seq 10 40 > f", &edit(12, "f"), &edit(30, "f"), false),
    ];
    for (base, target, source, is_clean) in cases {
        let world = World::temporary();
        diverge(&world, base, target, source);
        assert_eq!(agrees_with_git(&world), is_clean, "{base} / {target} / {source}");
    }
}

#[test]
fn a_remap_leads_to_a_file_that_git_would_not_find() {
    let world = World::temporary();
    world.commit("Base", &[("old/a.txt", &lines(&[]))]);
    world.sh("git checkout -q -b target; git rm -qr old");
    let rewritten: Vec<_> =
        (8..=30).map(|number| (number, "something else entirely, and far longer")).collect();
    world.commit("Move", &[("new/a.txt", &lines(&rewritten))]);
    world.git("checkout -q main");
    world.commit("Fix", &[("old/a.txt", &lines(&[(2, "fixed")]))]);

    let repo = world.open();
    let commit = repo.commit(repo.resolve("main").unwrap()).unwrap();
    let target = repo.resolve("target").unwrap();
    let pick =
        |remaps: &[PathRemap]| repo.pick(&commit, repo.tree_of(target).unwrap(), remaps).unwrap();
    assert!(matches!(pick(&[]), Pick::Conflict(_)));
    let Pick::Clean(tree) = pick(&[PathRemap::new("old".into(), "new".into())]) else { panic!() };
    assert_eq!(world.git(&format!("grep -l fixed {tree}")), format!("{tree}:new/a.txt"));
}

const PATHS: [&str; 5] = ["a", "b", "d/c", "d/e", "g/h"];

#[derive(Clone, Debug)]
enum Edit {
    /// In a file, at a line, replace this many lines by these.
    Lines(usize, usize, usize, Vec<u8>),
    Shell(String),
}

/// Small numbers repeat, which is where diff algorithms disagree.
fn line() -> impl Strategy<Value = u8> {
    prop_oneof![0..3_u8, any::<u8>()]
}

fn edit() -> impl Strategy<Value = Edit> {
    let path = || prop::sample::select(&PATHS[..]);
    prop_oneof![
        8 => (0..3_usize, 0..24_usize, 0..3_usize, prop::collection::vec(line(), 0..3))
            .prop_map(|(file, at, removed, added)| Edit::Lines(file, at, removed, added)),
        1 => (path(), path()).prop_map(|(from, to)| Edit::Shell(format!("mkdir -p d g; mv {from} {to}"))),
        1 => path().prop_map(|path| Edit::Shell(format!("rm {path}"))),
        1 => path().prop_map(|path| Edit::Shell(format!("chmod +x {path}"))),
        1 => (path(), 0..2).prop_map(|(path, text)| Edit::Shell(format!("mkdir -p d g; echo {text} > {path}"))),
        1 => Just(Edit::Shell("mv d moved".into())),
    ]
}

fn commit(dir: &Dir, edits: &[Edit]) {
    for edit in edits {
        match edit {
            Edit::Shell(script) => drop(dir.sh(&format!("({script}) 2>/dev/null || true"))),
            Edit::Lines(file, ..) if !dir.has(PATHS[*file]) => {}
            Edit::Lines(file, at, removed, added) => {
                let mut text: Vec<_> =
                    dir.read(PATHS[*file]).lines().map(|line| format!("{line}\n")).collect();
                let range = text.len().min(*at)..text.len().min(at + removed);
                text.splice(range, added.iter().map(|line| format!("line {line}\n")));
                dir.write(PATHS[*file], text.concat());
            }
        }
    }
    dir.commit("Step", &[]);
}

fn config() -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(100, |cases| cases.parse().unwrap());
    Config { cases, failure_persistence: None, max_shrink_iters: 200, ..Config::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn generated_histories_are_picked_as_git_picks_them(
        files in prop::collection::vec(prop::collection::vec(line(), 24), 3),
        [target, earlier, source] in [0..4_usize, 0..2, 1..4].map(|size| prop::collection::vec(edit(), size)),
    ) {
        let world = World::temporary();
        for (path, lines) in PATHS.iter().zip(&files) {
            world.write(path, lines.iter().map(|line| format!("line {line}\n")).collect::<String>());
        }
        commit(&world, &[]);
        world.git("checkout -q -b target");
        commit(&world, &target);
        world.git("checkout -q main");
        commit(&world, &earlier);
        commit(&world, &source);
        agrees_with_git(&world);
    }
}

#[test]
fn a_patch_names_large_files_by_their_ids_and_git_applies_it() {
    let world = World::temporary();
    let large = |word: &str| word.repeat(9_000_000);
    let old = world.commit("Old", &[("gone", &large("a")), ("é \"x\"", &large("b"))]);
    world.sh("rm gone");
    let new = world.commit("New", &[("new", &large("c")), ("é \"x\"", "small"), ("f", "text")]);
    let repo = world.open();
    let [from, to] = [&old, &new].map(|id| repo.tree_of(id.parse().unwrap()).unwrap());
    let patch = repo.patch(from, to).unwrap();
    assert!(patch.len() < 1000);
    world.root.write("patch", patch);
    world.git(&format!("reset -q --hard {old}; git apply --index ../patch"));
    assert_eq!(world.git("write-tree"), to.to_string());
}

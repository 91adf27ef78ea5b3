//! px removes or overwrites only what it made, or has first put where it says.

use px_tests::{Belongings, Script, World};
use serde_json::json;

use super::{approved_work, assert_no_leftovers, crewed};
use crate::support::{Drive, Printed, assert_has};

const KEPT: &str = ".git/px/kept/app-work";

#[test]
fn a_landing_stops_at_an_ignored_folder_where_it_has_a_file_or_a_link() {
    for change in ["echo new > data", "ln -s README.md data", "rm -r src; echo new > src"] {
        let world = crewed(Script::implementing(change));
        world.commit("Ignore", &[(".gitignore", "data/\n"), ("src/code", "")]);
        world.write("data/db", "mine");
        world.write("src/data/db", "mine");
        assert_has(world.px(&["run", "Work"]).failure().err(), "data/db");
        assert_eq!([world.read("data/db"), world.read("src/data/db")], ["mine", "mine"]);
        world.sh("rm -r data src/data");
        world.px(&["run", "Work"]).success();
    }
}

#[test]
fn what_a_person_left_in_a_worktree_is_kept_and_what_steps_made_is_not() {
    for command in ["integrate", "abandon"] {
        let world = crewed(Script::implementing("touch work out/by-agent"));
        world.write(".gitignore", "*.local\nout/\n");
        world.write("env.local", "theirs");
        world.configure(json!({
            "verification": {"command": "touch out/by-gate; chmod u+w out/*"},
            "missions": {"setupCommand": "mkdir -p out; touch out/by-set-up", "copyFiles": ["env.local"]},
        }));
        let worktree = approved_work(&world);
        worktree.write("notes.local", "notes");
        worktree.write("out/dump", "dump");
        // A step that touches a person's file does not make it px's.
        worktree.px(&["verify"]).success();
        assert_has(world.px(&[command, "work"]).success().err(), KEPT);
        assert_eq!(world.at(KEPT).sh("ls -R"), ".:\nnotes.local\nout\n\n./out:\ndump", "{command}");
        assert_no_leftovers(&world);
    }
}

#[test]
fn a_worktree_that_only_steps_have_used_leaves_nothing() {
    let world = crewed(Script::implementing("touch work; git init -q out/clone"));
    world.commit("Ignore", &[(".gitignore", "out/\n")]);
    world.px(&["run", "Work"]).success();
    assert!(!world.has(".git/px/kept"));
}

#[test]
fn a_copied_file_that_a_person_edited_is_kept_when_the_copy_is_renewed() {
    let world = crewed(Script::default());
    world.write(".gitignore", ".env\n");
    world.write(".env", "first");
    world.configure(json!({"missions": {"copyFiles": [".env"]}}));
    approved_work(&world).write(".env", "edited");
    world.write(".env", "second");
    world.px(&["integrate", "work"]).success();
    assert_eq!(world.at(KEPT).read(".env"), "edited");
}

#[test]
fn a_commit_in_a_submodule_outlives_its_worktree() {
    let own = "cd library; echo own > own; git add own; git commit -qm Own; cd ..";
    let world = crewed(Script::implementing(own));
    world.repo("library");
    world.git("submodule add -q ../library");
    world.configure(json!({"review": {"maxFixRounds": 0}}));
    let before = world.id("main");
    assert_has(world.px(&["run", "Work"]).code(2).err(), "others cannot fetch");
    assert_eq!(world.id("main"), before);
    assert_has(world.px(&["abandon", "work"]).success().err(), KEPT);
    assert_eq!(world.at(KEPT).at("library").git("show HEAD:own"), "own");
}

#[test]
fn read_only_folders_are_removed_whether_or_not_they_are_ignored() {
    for ignored in ["cache/\n", ""] {
        let world = crewed(Script::default());
        world.write(".gitignore", ignored);
        world.gate(
            "test -d cache || { mkdir -p cache/mod; touch cache/mod/f; chmod -R a-w cache; }",
        );
        world.px(&["run", "Work", "--require-green-base", "--no-cache"]).success();
        assert_no_leftovers(&world);
        assert!(!world.root.has("app-work"));
        assert_eq!(world.state.sh("ls -d checkouts/*/*/ 2>/dev/null || true"), "");
    }
}

#[test]
fn a_landing_that_was_reset_away_lands_again_with_its_note() {
    let world = crewed(Script::default());
    world.configure(json!({"missions": {"records": "notes"}}));
    let users = world.id("main");
    world.px(&["run", "Work"]).success();
    let note = world.git("notes --ref=px show main");
    world.git("reset -q --hard HEAD~");
    world.px(&["integrate", "work"]).success();
    assert!(world.has("work.txt"));
    assert_eq!(world.git("notes --ref=px show main"), note);
    assert!(!world.git("notes --ref=px list").contains(&users));
}

#[test]
fn a_mission_that_adds_nothing_leaves_the_note_of_the_last_one() {
    let world = crewed(Script::implementing("touch same"));
    world.configure(json!({"missions": {"records": "notes"}}));
    approved_work(&world);
    world.px(&["run", "Other"]).success();
    let note = world.git("notes --ref=px show main");
    assert_has(world.px(&["integrate", "work"]).success().err(), "refs/px/records/work");
    assert_eq!(world.git("notes --ref=px show main"), note);
}

#[test]
fn a_note_follows_its_commit_through_a_rebase() {
    let world = crewed(Script::default());
    world.configure(json!({"missions": {"records": "notes"}}));
    world.git("clone -q . ../hub");
    world.root.at("hub").commit("Theirs", &[("theirs", "")]);
    world.px(&["run", "Work"]).success();
    let note = world.git("notes --ref=px show main");
    world.git("pull -q --rebase ../hub main");
    assert_eq!(world.git("notes --ref=px show main"), note);
}

/// A mission is approved, the base moves, and a person leaves things in both checkouts. The change
/// and the base both add files under names that the person uses in the other checkout. The mission
/// `other` edits or removes what the person works on.
fn scattered(random: &mut fastrand::Rng) -> (World, Belongings) {
    let mut add = |text: &str| {
        let name = Belongings::NAMES[random.usize(..3)];
        let paths =
            [format!("{name}.local"), format!("{name}.local/in"), name.into(), "data".into()];
        match paths.get(random.usize(..8)) {
            Some(path) => {
                format!("mkdir -p $(dirname {path}); echo {text} > {path}; git add -f {path}")
            }
            None => format!("touch {text}; git add {text}"),
        }
    };
    let change = add("change");
    let on_base = add("base");
    let edit =
        ["", "echo change >> src/code", "git rm -rq src", "git rm -q library"][random.usize(..4)];
    let world = crewed(Script::implementing(&format!(
        "if [ $SLUG = work ]; then {change}; else touch other; {edit}\nfi"
    )));
    world.repo("library");
    world.git("submodule add -q ../library");
    Belongings::prepare(&world);
    world.write("src/code", "code\n");
    world.gate("true");
    let worktree = approved_work(&world);
    world.sh(&format!("{on_base}; git commit -qm Base"));
    let mut belongings = Belongings::default();
    belongings.leave_any(&worktree, random);
    belongings.leave_any(&world, random);
    (world, belongings)
}

/// `PX_KEEPING_SEEDS` gives another number of scenes.
#[test]
fn no_command_loses_a_byte_of_what_a_person_left_anywhere() {
    let commands: [&[&str]; 6] = [
        &["integrate", "work"],
        &["rebase", "work"],
        &["run", "Other", "--quick"],
        &["abandon", "work"],
        &["abandon", "work", "--force"],
        &["clean"],
    ];
    let seeds = std::env::var("PX_KEEPING_SEEDS").map_or(16, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let (world, belongings) = scattered(&mut random);
        let mut order = commands;
        random.shuffle(&mut order[..4]);
        for command in order {
            let ran = world.px(command);
            assert!(matches!(ran.get_output().status.code(), Some(0..=2)), "{}", ran.err());
            let lost = belongings.lost(&world.root);
            assert!(lost.is_empty(), "seed {seed}, {command:?}: {lost:#?}\n{}", ran.err());
        }
    }
}

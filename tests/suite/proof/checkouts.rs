//! A gate sees the tracked files, and only what was built for commits that have landed.

use px_tests::Script;
use serde_json::json;

use super::calculator;
use crate::support::{Drive, Printed, assert_has, crewed};

#[test]
fn a_change_that_needs_an_ignored_file_of_its_worktree_does_not_land() {
    let world = calculator("python3 -m unittest");
    let work = "mv calc.py calc.local.py; echo 'exec(open(\"calc.local.py\").read())' > calc.py";
    let author = Script::implementing(&format!("if once work; then {work}; fi"));
    world.crew(author, Script::default());
    assert_has(world.px(&["run", "Work", "--quick"]).code(2).err(), "calc.local.py");
}

#[test]
fn what_the_gate_of_a_refused_change_wrote_is_gone_and_what_the_base_built_stays() {
    let gate = "ls out ~/cache >> ~/out/seen 2>&1; echo . >> ~/out/seen; mkdir -p out ~/cache; cat build | sh";
    let plant = "echo 'touch out/planted ~/cache/planted; echo bad > out/edited; false' > build";
    let author = format!("if once first; then {plant}; else echo true > build; fi");
    let world = crewed(Script::implementing(&author));
    world.write("build", "[ -e out/built ] || touch out/built out/edited ~/cache/built");
    world.write("app.py", "");
    world.write(".gitignore", "out\n");
    world.gate(gate);
    world.px(&["run", "Work", "--quick"]).success();
    let seen = world.root.read("home/out/seen");
    let last = seen.split(".\n").filter(|it| !it.is_empty()).last().unwrap();
    assert_eq!(
        last.lines().filter(|it| !it.is_empty() && !it.ends_with(':')).collect::<Vec<_>>(),
        ["built"; 2]
    );
}

#[test]
fn a_set_up_that_a_gate_has_changed_is_made_again() {
    let author = "if once first; then echo 'echo bad > deps/lib; false' > check; else echo true > check; touch more; fi";
    let world = crewed(Script::implementing(author));
    world.write("check", "true");
    world.write(".gitignore", "deps\n");
    let missions = json!({"setupCommand": "mkdir -p deps; echo good > deps/lib"});
    world.configure(json!({"verification": {"command": "grep good deps/lib && cat check | sh"}, "missions": missions}));
    world.px(&["run", "Work", "--quick"]).success();
    assert_eq!(world.calls(), ["author active", "author active", "critic review"]);
}

#[test]
fn the_next_command_starts_from_what_was_built_for_a_change_that_landed() {
    let world = crewed(Script::default());
    world.write(".gitignore", "out\n");
    let build = "mkdir -p out; ls out | tr '\\n' ' ' >> ~/out/seen; echo >> ~/out/seen; \
                 [ -e out/one.txt ] || sleep 2; touch out/slow; cp *.txt out; ! ls bad.txt";
    world.configure(json!({"verification": {"command": build}, "review": {"maxFixRounds": 0}}));
    let run = |request| world.px(&["run", request, "--quick"]);
    let last_seen = || world.root.read("home/out/seen").lines().last().unwrap().to_owned();
    run("One").success();
    run("Two").success();
    assert_eq!(last_seen(), "one.txt slow ", "{}", world.root.read("home/out/seen"));

    run("Bad").code(2);
    run("Three").success();
    assert!(!last_seen().contains("bad"), "{}", last_seen());
    assert_eq!(world.git("worktree list").lines().count(), 2);
    world.px(&["clean"]).success();
    assert_eq!(world.state.sh("ls checkouts/* | grep -v lock || true"), "");
}

#[test]
fn the_base_is_counted_once_and_a_change_that_touches_no_test_costs_no_more() {
    let world = calculator("echo >> ~/out/runs; python3 -m unittest");
    world.crew(Script::implementing("echo \"# $SLUG\" >> calc.py"), Script::default());
    for (request, runs) in [("One", 2), ("Two", 3)] {
        let said = world.px(&["run", request, "--quick"]).success().err();
        assert_has(said, "tests that pass: 2 on the base, 2 with the change");
        assert_eq!(world.root.read("home/out/runs").len(), runs);
    }
}

#[test]
fn a_gate_that_fails_when_it_is_asked_for_its_tests_is_not_asked() {
    let world = calculator("test -z \"$PYTHONPATH\" && python3 -m unittest");
    world.crew(Script::default(), Script::default());
    assert_has(world.px(&["run", "Work", "--quick"]).success().err(), "passed when px did not");
}

#[test]
fn a_mission_that_was_killed_in_a_gate_of_the_last_release_is_put_right() {
    let world = crewed(Script::default());
    world.px(&["run", "Work", "--quick", "--no-integrate"]).success();
    let worktree = world.at("../app-work");
    worktree.sh("git checkout -q --detach; echo left > by-the-gate");
    let marker = json!({"branch": "mission/work", "commit": worktree.id("HEAD")});
    world.write(".git/px/missions/work/gate-running", marker.to_string());
    assert_has(world.px(&["integrate", "work"]).success().err(), "gate-leftovers");
    assert!(world.has("work.txt") && !world.has("by-the-gate"));
}

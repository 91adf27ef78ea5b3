//! Finding what a gate lacks, and allowing it.

use px_tests::World;
use serde_json::json;

use super::{guarded, home, implement, strict};
use crate::support::{Drive, PX, Printed, assert_has};

with_each_mechanism!(
    a_denial_gives_the_command_that_allows_it,
    setup_finds_what_the_gate_lacks,
    setup_proves_the_gate_before_it_sets_strict,
);

/// Gives a gate that needs a file, a folder and a variable of the user's.
fn needy_gate(world: &World) -> String {
    world.root.write("home/my data/it's", "x");
    world.root.sh("mkdir results");
    world.commit("Code", &[("code.sh", "true")]);
    let root = world.root.path.display();
    format!(
        "cat ~/my\\ data/it\\'s && touch {root}/results/new && : ${{DATABASE_URL?}} && grep -x true code.sh"
    )
}

fn a_denial_gives_the_command_that_allows_it(mechanism: &str) {
    let world = strict(mechanism);
    world.root.write("home/data/file", "x");
    world.root.sh("mkdir 'my results'");
    let root = world.root.path.display();
    world
        .gate(&format!("cat ~/data/file && touch '{root}/my results/new' && : ${{DATABASE_URL?}}"));
    let users = world.with("DATABASE_URL", "db");
    for lacked in [
        format!("read {}/data/file", home(&world)),
        format!("write to {root}/my results"),
        "read the variable DATABASE_URL".into(),
    ] {
        let said = users.px(&["run", "Work"]).code(2).err();
        assert_has(&said, &lacked);
        assert_eq!(world.calls(), ["author draft", "author active"]);
        let command = said.split_once("`px allow").unwrap().1.split('`').next().unwrap();
        world.sh(&format!("'{PX}' allow {command}"));
    }
    users.px(&["run", "Work"]).success();
    assert_eq!(world.git("status --porcelain"), "");

    let other = world.repo("other");
    assert_eq!(other.px(&["allow", "--json"]).success().json()["env"], json!([]));
}

fn setup_finds_what_the_gate_lacks(mechanism: &str) {
    let world = strict(mechanism);
    let gate = needy_gate(&world);
    let users = world.with("DATABASE_URL", "db");
    assert_has(users.px(&["setup", "--command", &gate]).out(), "px allow --read");
    assert_eq!(world.px(&["allow", "--json"]).json()["readable"], json!([]));

    let done = users.px(&["setup", "--yes"]).success();
    for part in ["--read", "--write", "--env DATABASE_URL", "fails there on broken code"] {
        assert_has(done.out(), part);
    }
    assert!(done.out().lines().count() + done.err().lines().count() < 30, "{}", done.err());
    assert!(!world.read("workflow.config.json").contains("readable"));
    world.commit("Set up", &[]);
    users.px(&["run", "Work"]).success();
}

fn setup_proves_the_gate_before_it_sets_strict(mechanism: &str) {
    let world = guarded(mechanism);
    world.root.sh("mkdir elsewhere");
    assert_has(world.px(&["setup", "--strict"]).code(1).err(), "no gate");
    let writes = format!("touch {}/elsewhere/x", world.root.path.display());
    for (gate, said) in [(&*writes, "px allow --write"), ("false", "`false` fails there")] {
        assert_has(world.px(&["setup", "--strict", "--command", gate]).code(2).out(), said);
        assert!(!world.read("workflow.config.json").contains("strict"));
    }
    let set = world.px(&["setup", "--strict", "--command", "[ $PX_SANDBOX = strict ]", "--json"]);
    assert_eq!(set.success().json()["sandbox"], "strict");
    world.commit("Set up", &[]);
    world.px(&["run", "Work"]).success();
}

#[test]
fn an_agent_cannot_allow_itself_anything() {
    let world = strict("landlock");
    let allow = format!("'{PX}' allow --env GITHUB_TOKEN");
    let state = world.state.path.display();
    implement(&world, &format!("touch x; {allow} || true; PARALLIX_HOME={state} {allow} || true"));
    world.px(&["run", "Work"]).success();
    assert_eq!(world.px(&["allow", "--json"]).json()["env"], json!([]));
}

#[test]
fn a_program_that_no_sandbox_can_hold_costs_no_fix_round() {
    let world = strict("landlock");
    world.gate("echo 'snap-confine is packaged without necessary permissions' >&2; false");
    let said = world.px(&["run", "Work"]).code(2).err();
    ["did not let it use a snap", r#""level": "off""#].iter().for_each(|it| assert_has(&said, it));
    assert_eq!(world.calls(), ["author draft", "author active"]);
}

#[test]
fn setup_gives_up_on_a_gate_that_lacks_something_new_each_time() {
    let world = strict("landlock");
    let gate = format!("echo >> ~/out/runs; mkdir {}/new-$(wc -l < ~/out/runs)", home(&world));
    assert_has(world.px(&["setup", "--yes", "--command", &gate]).success().out(), "NOT PROVEN");
    assert_eq!(world.root.read("home/out/runs").len(), 13);
}

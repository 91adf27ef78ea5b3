//! A gate tests the candidate, by whatever way it reaches the project's code.

use px_tests::World;
use serde_json::json;

use super::{guarded, implement};
use crate::support::{Drive, Printed, assert_has};

with_each_mechanism!(
    a_way_that_px_cannot_see_never_leads_to_the_user_s_code,
    an_editable_install_finds_the_candidate
);

const BREAK: &str = "echo 'raise SystemExit(1)' > src/app/__init__.py";

/// The user has run `pip install -e .`, and has imported the package since.
fn with_editable_install(mechanism: &str) -> World {
    let world = guarded(mechanism);
    super::projects::install_python(&world);
    world.write(".gitignore", "__pycache__\n");
    world.write("src/app/__init__.py", "");
    let gate = json!({"command": "python3 -c 'import app'"});
    world.configure(json!({"verification": gate, "review": {"maxFixRounds": 0}}));
    world.sh(r#"site=$(python3 -m site --user-site); mkdir -p "$site"
                echo "$PWD/src" > "$site/__editable__.app-1.pth"; python3 -c 'import app'"#);
    world
}

fn an_editable_install_finds_the_candidate(mechanism: &str) {
    let world = with_editable_install(mechanism);
    let before = world.id("main");
    for (name, work) in [("Break", BREAK), ("Remove", "rm -r src/app; touch src/other")] {
        implement(&world, work);
        world.px(&["run", name]).failure();
        assert_eq!(world.id("main"), before);
    }
    implement(&world, "echo 'good = 1' > src/app/__init__.py");
    world.px(&["run", "Mend"]).success();
}

#[test]
fn without_confinement_an_editable_install_is_refused_before_any_agent_starts() {
    let world = with_editable_install("none");
    world.unconfined();
    for said in [world.px(&["run", "Work"]).code(1).err(), world.px(&["doctor"]).code(1).out()] {
        assert_has(&said, "__editable__.app-1.pth");
        assert_has(&said, "setupCommand");
    }
    assert!(world.calls().is_empty());
}

fn a_way_that_px_cannot_see_never_leads_to_the_user_s_code(mechanism: &str) {
    let world = guarded(mechanism);
    world.write("lib/check.sh", "true");
    world.gate("sh ~/linked/check.sh");
    world.root.sh("ln -s ../app/lib home/linked");
    implement(&world, "echo false > lib/check.sh");
    let said = world.px(&["run", "Work"]).failure().err();
    assert_has(said, if mechanism == "landlock" { "and not the change" } else { "did not pass" });
}

#[test]
fn folders_of_the_user_s_in_variables_become_the_candidate_s() {
    let world = guarded("none");
    world.unconfined();
    world.hook("bin/check", "true");
    world.gate("check");
    implement(&world, "echo false >> bin/check");
    let path = std::env::join_paths([world.path.join("bin"), world.root.path.join("bin")]).unwrap();
    assert_has(world.with("PATH", path).px(&["run", "Work"]).code(2).err(), "`check` failed");
}

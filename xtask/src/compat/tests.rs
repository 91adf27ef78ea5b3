//! Each kind of break, planted, must be caught.

use px_tests::World;

use super::{SURVEYS, api, stored};
use crate::programs::Programs;

/// The real programs, with `px` behind a shell script that calls it as `$PX`.
fn altered(world: &World, real: &Programs, script: &str) -> Programs {
    world.program("px", &format!("PX='{}'\n{script}", real.path("px").display()));
    Programs::at(vec![world.root.path.join("bin/px"), real.path("xab")])
}

#[test]
#[ignore = "builds the programs"]
fn a_lost_flag_key_tool_or_record_is_caught() {
    let real = Programs::build("dev").unwrap();
    let breaks = [
        ("s/--no-integrate/--stop/", "`px run --no-integrate` is a switch"),
        (r#"s/"worktree":/"folder":/"#, "`px draft task-1 --json` has .worktree"),
        (r#"s/"name":"scout"/"name":"look"/"#, r#""scout" takes prompt"#),
    ];
    for ((subject, survey), (edit, complaint)) in SURVEYS.into_iter().zip(breaks) {
        let world = World::temporary();
        let promised = survey(&real).unwrap();
        promised.ensure_kept_by(&survey(&real).unwrap()).unwrap();
        let filter =
            format!("while IFS= read -r line; do printf '%s\\n' \"$line\" | sed '{edit}'; done");
        let broken = altered(&world, &real, &format!("\"$PX\" \"$@\" | {filter}"));
        let error = promised.ensure_kept_by(&survey(&broken).unwrap()).unwrap_err();
        assert!(error.to_string().contains(complaint), "{subject}: {error}");
    }

    let world = World::temporary();
    let forget = r#"rm -rf .git/px .tmp .backmerge ../*/.git/px "$PARALLIX_HOME/stats.csv""#;
    let forgetful = altered(&world, &real, &format!("{forget}; exec \"$PX\" \"$@\""));
    world.program("xab", &format!("{forget}; exec '{}' \"$@\"", real.path("xab").display()));
    let forgetful = Programs::at(vec![forgetful.path("px"), world.root.path.join("bin/xab")]);
    for scene in stored::SCENES {
        scene.check(&real, &real).unwrap();
        assert!(scene.check(&real, &forgetful).is_err(), "{}", scene.name);
    }
}

#[test]
#[ignore = "needs cargo-semver-checks"]
fn a_removed_function_is_caught_and_a_deprecated_one_is_not() {
    let world = World::temporary();
    let library = |folder: &str, version: &str, source: &str| {
        let manifest = format!("[package]\nname = \"one\"\nversion = \"{version}\"\n[workspace]\n");
        world.write(&format!("{folder}/Cargo.toml"), manifest);
        world.write(&format!("{folder}/src/lib.rs"), source);
        world.path.join(folder)
    };
    let released = library("released", "0.1.0", "pub fn old() {}");
    let check = |root| api::check(&released, root, &["one"], &world.path.join("target"));
    let kept = library("kept", "0.1.1", "#[deprecated] pub fn old() {} pub fn new() {}");
    let broken = library("broken", "0.1.2", "pub fn new() {}");
    check(&kept).unwrap();
    assert!(check(&broken).unwrap_err().to_string().contains("function_missing"));
}

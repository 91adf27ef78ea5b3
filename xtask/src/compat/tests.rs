//! This commit keeps the promises, and each kind of break, planted, is caught.

use px_tests::World;

use super::{Offer, SURVEYS, stored};
use crate::programs::Programs;

/// The real programs, with `px` behind a shell script that calls it as `$PX`.
fn altered(world: &World, real: &Programs, script: &str) -> Programs {
    world.program("px", &format!("PX='{}'\n{script}", real.path("px").display()));
    Programs::at(vec![world.root.path.join("bin/px"), real.path("xab")])
}

#[test]
#[ignore = "builds the programs"]
fn what_the_releases_offered_and_stored_holds() {
    super::run(&super::Args { record: false }).unwrap();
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
        let promised = crate::workspace::root().join(format!("xtask/releases/{subject}.txt"));
        let promised = Offer::read(&promised).unwrap();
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
    let archives = crate::workspace::root().join("xtask/releases/0.1.1");
    for scene in stored::SCENES {
        let error = scene.finish(&archives, &forgetful).unwrap_err();
        assert!(error.to_string().contains("does not finish"), "{error}");
    }
}

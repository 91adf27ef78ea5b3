//! A step's caches start from the user's, and pass to no other change.

use px_tests::Script;

use super::{guarded, home, implement, output_of_steps, strict};
use crate::support::{Drive, REFS};

with_each_mechanism!(
    a_step_starts_with_the_packages_that_its_lock_file_names,
    an_agent_s_cache_decides_no_other_change_s_gate
);

fn a_step_starts_with_the_packages_that_its_lock_file_names(mechanism: &str) {
    let world = strict(mechanism);
    let crates = ".cargo/registry/cache/index";
    let modules = "go/pkg/mod/cache/download/example.com/!lib/@v";
    for (file, text) in [
        (format!("{crates}/used-1.0.0.crate"), "crate "),
        (format!("{crates}/private-1.0.0.crate"), "SECRET"),
        (format!("{modules}/v1.0.0.zip"), "module"),
        (format!("{modules}/v2.0.0.zip"), "SECRET"),
        ("notes-1.crate".into(), "SECRET"),
    ] {
        world.root.write(&format!("home/{file}"), text);
    }
    let package =
        |name, version| format!("[[package]]\nname = \"{name}\"\nversion = \"{version}\"\n");
    let lock = package("used", "1.0.0") + &package("../../../../notes", "1");
    // One is committed. The other is ignored, as a library's often is.
    world.commit(
        "Lock",
        &[(".gitignore", "Cargo.lock"), ("go.sum", "example.com/Lib v1.0.0 h1:x\n")],
    );
    world.write("Cargo.lock", lock);
    let look = format!(
        "cat ~/{crates}/* ~/{modules}/* ~/notes*; echo x >> {}/{crates}/used-1.0.0.crate",
        home(&world)
    );
    assert_eq!(output_of_steps(&world, &world, &look), ["crate module"; 2]);
    assert_eq!(world.root.read(&format!("home/{crates}/used-1.0.0.crate")), "crate ");
}

fn an_agent_s_cache_decides_no_other_change_s_gate(mechanism: &str) {
    const FOLDERS: &str = "~/.cache/tool ~/.cargo/registry ~/.npm ~/.m2/repository ~/go/pkg";
    let poison = format!("for it in {FOLDERS}; do mkdir -p $it; touch $it/poison; done");
    let gate = format!("for it in {FOLDERS}; do [ ! -e $it/poison ] || exit 1; done");
    for world in [strict(mechanism), guarded(mechanism)] {
        implement(&world, &format!("touch x; {poison}"));
        world.px(&["run", "First"]).success();
        world.gate(&gate);
        implement(&world, "touch y");
        world.px(&["run", "Second"]).success();

        // One throwaway checkout serves the agents of several commits.
        world.git("checkout -qb release");
        world.commit("Release", &[("f", "release\n")]);
        world.git("checkout -q main");
        world.commit("Conflict", &[("f", "main\n")]);
        world.commit("Clean", &[("g", "")]);
        let author = Script::default().on("apply", &format!("{poison}; keep_both_sides"));
        world.crew(author, Script::default());
        world.xab(&[REFS[0], REFS[1], &format!("--verify={gate}")]).success();
    }
}

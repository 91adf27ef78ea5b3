//! What confinement adds to one step.

use anyhow::Result;
use px_tests::{Script, World};
use serde_json::json;

use super::{race, tree};

/// How often one script runs the step.
const STEPS: u32 = 10;

/// The step is a gate that does nothing, in a mission's worktree. Each has a px of its own, so the
/// search for a mechanism, which a longer command makes once, is counted every time.
pub(super) fn run(world: &dyn Fn() -> Result<World>) -> Result<()> {
    let world = world()?;
    tree(5000).write_to(&world);
    world.crew(Script::default(), Script::default());
    world.sh("px draft Work 2>/dev/null");
    // Under `guarded`, each entry of the home folder gets a link.
    world.sh("cd; mkdir .ssh $(seq -f .tool%g 30); touch .bashrc $(seq -f .file%g 20); sleep 2");
    // Git rereads a file that is as new as the index, until something has refreshed that.
    world.git("-C ../app-work status");
    let mut mechanisms = vec!["landlock"];
    if which::which("bwrap").is_ok() {
        world.install("bwrap");
        mechanisms.push("bubblewrap");
    }
    for mechanism in mechanisms {
        let scripts = ["off", "guarded", "strict"].map(|level| {
            let settings = json!({"sandbox": {"level": level, "mechanism": mechanism}});
            format!(
                "echo '{settings}' > ../state/agents.json
                 for step in $(seq {STEPS}); do px verify --mission work 2>&1; done"
            )
        });
        let times = race(&world, ":", scripts.each_ref().map(String::as_str));
        let [off, guarded, strict] = times.map(|seconds| seconds * 1000.0 / f64::from(STEPS));
        println!(
            "one step with {mechanism}: {off:.1} ms with the sandbox off; guarded adds {:.1} ms, \
             and strict {:.1} ms",
            guarded - off,
            strict - off
        );
    }
    Ok(())
}

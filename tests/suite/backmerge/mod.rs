use px_core::backmerge::{Options, Plan, Summary};
use px_tests::{Dir, World};

use crate::support::{Drive, REFS, lines};

mod bumps;
mod carrying;
mod choosing;
mod companions;
mod merges;
mod messages;
mod proof;
mod recovery;
mod resolving;
mod signs;
mod targets;
mod together;
mod triage;
mod waivers;

const WORK: &str = "backmerge/release";

/// `release` has its own line 10 in `f`, and `main` is checked out.
fn diverged() -> World {
    let world = World::temporary();
    world.commit("Base", &[("f", &lines(&[]))]);
    world.git("checkout -q -b release");
    world.commit("Release only", &[("f", &lines(&[(10, "release")]))]);
    world.git("checkout -q main");
    world
}

fn conflicting(world: &World) -> String {
    world.commit("Conflicting", &[("f", &lines(&[(10, "main")]))])
}

fn plan(dir: &Dir, set: impl FnOnce(&mut Options)) -> px_core::Result<Plan> {
    let mut options = Options::default();
    options.source_ref = Some("main".into());
    options.target_ref = Some("release".into());
    set(&mut options);
    Plan::new(&dir.context().0, options)
}

async fn backmerge(dir: &Dir, set: impl FnOnce(&mut Options)) -> Summary {
    plan(dir, set).unwrap().run().await.unwrap()
}

/// Each decision as `<subject>: <decision> <method, reason or evidence>`.
fn outcomes(summary: &Summary) -> Vec<String> {
    let outcome = |decided| {
        let decided = serde_json::json!(decided);
        let how = ["method", "reason", "evidence"].iter().find_map(|key| decided[key].as_str());
        format!(
            "{}: {} {}",
            decided["subject"].as_str().unwrap(),
            decided["decision"].as_str().unwrap(),
            how.unwrap()
        )
    };
    summary.decisions.iter().map(outcome).collect()
}

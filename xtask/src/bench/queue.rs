//! What landing many approved missions costs, in times and in runs of their gate.

use std::time::Instant;

use anyhow::Result;
use px_tests::{Script, World};
use serde_json::json;

use super::{race, tree};

/// `m13` is broken alone, and `m29` and `m47` are together.
const CULPRITS: &str = "! ls m13.txt && ! ls m29.txt m47.txt";

pub(super) fn run(world: &dyn Fn() -> Result<World>) -> Result<()> {
    let one_command = "px run $(seq -f m%g 12)";
    let many = "for m in $(seq -f m%g 12); do px integrate $m & done; wait";
    for (how, script) in [("one px", one_command), ("12 processes", many)] {
        let world = approved(world()?, 12, "sleep 2");
        let [gate] = race(&world, ":", ["sleep 2"]);
        let (seconds, landed, runs) = land(&world, script);
        println!(
            "12 missions, {how}: {landed} landed in {seconds:.2} s and {runs} gate runs; \
             the gate: {gate:.2} s; {:.2} gate times",
            seconds / gate
        );
    }
    let (_, landed, runs) = land(&approved(world()?, 64, CULPRITS), "px run $(seq -f m%g 64)");
    println!("64 missions with culprits: {landed} landed in {runs} gate runs");
    let (_, landed, runs) = land(&approved(world()?, 1, "true"), "px integrate m1");
    println!("a base that has not moved: {landed} landed in {runs} gate runs");
    Ok(())
}

/// `gate` is in force once they are approved. No agent mends what fails it.
fn approved(world: World, count: usize, gate: &str) -> World {
    tree(200).write_to(&world);
    world.crew(Script::default(), Script::default());
    let command = format!("[ ! -e ~/out/runs ] || {{ echo >> ~/out/runs; {gate}; }}");
    world.configure(json!({"verification": {"command": command}, "review": {"maxFixRounds": 0}}));
    world.sh(&format!(
        "px run --quick --no-integrate $(seq -f m%g {count}) 2>/dev/null; touch ~/out/runs"
    ));
    world
}

/// The seconds that `script` takes, the missions that land, and the runs of the gate.
fn land(world: &World, script: &str) -> (f64, usize, usize) {
    let start = Instant::now();
    world.sh(&format!("({script}) >/dev/null 2>&1 || true"));
    let seconds = start.elapsed().as_secs_f64();
    let landed = world.git("ls-tree --name-only main missions/").lines().count();
    (seconds, landed, world.root.read("home/out/runs").len())
}

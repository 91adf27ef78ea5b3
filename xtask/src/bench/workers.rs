//! What a step costs on a worker, and what more workers bring. The agents only sleep.

use std::time::Instant;

use anyhow::{Result, ensure};
use px_tests::{Script, Team, World};

use super::tree;

const AGENTS: [&str; 2] = ["author", "critic"];

/// An implementation, a gate and a review.
const STEPS: f64 = 3.0;

pub(super) fn run(world: &dyn Fn() -> Result<World>, seconds: u32) -> Result<()> {
    let crewed = |sleep: u32| -> Result<World> {
        let world = world()?;
        tree(200).write_to(&world);
        let author = Script::implementing(&format!(r#"sleep {sleep}; echo "$SLUG" > "$SLUG.txt""#));
        world.crew(author, Script::default()).gate("true");
        Ok(world)
    };
    let team = |sleep, workers: usize| -> Result<Team> {
        let world = crewed(sleep)?;
        let px = world.root.path.join("bin/px");
        let mut team = Team::new(world, px);
        for number in 0..workers {
            team.worker(&format!("w{number}"), &AGENTS, &["--jobs=1"]);
        }
        Ok(team)
    };

    let here = land(&crewed(0)?, 20, "--jobs 1")?;
    let there = land(&*team(0, 1)?, 20, "--jobs 1 --on-workers")?;
    let more = (there - here) / 20.0 / STEPS;
    println!(
        "20 missions, one at a time: {there:.1} s on a worker, {here:.1} s here; {more:.3} s more for a step"
    );

    let eight = land(&*team(seconds, 8)?, 100, "--jobs 16 --on-workers")?;
    println!("100 missions of {seconds} s on 8 workers: {eight:.0} s");
    let one = land(&*team(seconds, 1)?, 100, "--jobs 2 --on-workers")?;
    println!("on 1 worker: {one:.0} s; 8 are {:.2} times as fast", one / eight);
    Ok(())
}

/// The seconds that it takes to land `count` missions.
fn land(world: &World, count: usize, flags: &str) -> Result<f64> {
    let start = Instant::now();
    world.sh(&format!("px run --quick {flags} $(seq -f m%g {count}) >/dev/null"));
    let seconds = start.elapsed().as_secs_f64();
    ensure!(world.git("ls-files 'm*.txt'").lines().count() == count, "not all have landed");
    Ok(seconds)
}

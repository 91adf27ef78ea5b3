//! What a step costs on a worker, and what more workers bring. The agents only sleep.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use px_tests::{Script, Team, World};

use super::tree;

const AGENTS: [&str; 2] = ["author", "critic"];

/// An implementation, a gate and a review.
const STEPS: f64 = 3.0;

/// How many agents run at once while the load is measured, and for how long it is.
const AT_ONCE: usize = 32;
const WINDOW: Duration = Duration::from_secs(20);

pub(super) fn run(world: &dyn Fn() -> Result<World>, seconds: u32) -> Result<()> {
    let crewed = |work: &str| -> Result<World> {
        let world = world()?;
        tree(200).write_to(&world);
        let author = Script::implementing(&format!(r#"{work}; echo "$SLUG" > "$SLUG.txt""#));
        world.crew(author, Script::default()).gate("true");
        Ok(world)
    };
    let team = |work: &str, workers: usize, jobs: usize| -> Result<Team> {
        let world = crewed(work)?;
        let px = world.root.path.join("bin/px");
        let mut team = Team::new(world, px);
        for number in 0..workers {
            team.worker(&format!("w{number}"), &AGENTS, &[&format!("--jobs={jobs}")]);
        }
        Ok(team)
    };

    let here = land(&crewed("true")?, 20, "--jobs 1")?;
    let there = land(&*team("true", 1, 1)?, 20, "--jobs 1 --on-workers")?;
    let more = (there - here) / 20.0 / STEPS;
    println!(
        "20 missions, one at a time: {there:.1} s on a worker, {here:.1} s here; {more:.3} s more for a step"
    );

    if cfg!(target_os = "linux") {
        let chatter = r#"until [ -e "$RECORDS/end" ]; do echo working; sleep 1; done"#;
        load(&team(chatter, 4, AT_ONCE / 4)?)?;
    }

    let sleep = format!("sleep {seconds}");
    let eight = land(&*team(&sleep, 8, 1)?, 100, "--jobs 16 --on-workers")?;
    println!("100 missions of {seconds} s on 8 workers: {eight:.0} s");
    let one = land(&*team(&sleep, 1, 1)?, 100, "--jobs 2 --on-workers")?;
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

/// What running agents cost each party, while each prints a line a second.
fn load(team: &Team) -> Result<()> {
    let mut px = team
        .command(team.root.path.join("bin/px"))
        .args(["run", "--quick", "--on-workers", &format!("--jobs={AT_ONCE}")])
        .args((0..AT_ONCE).map(|number| format!("m{number}")))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    while team.calls().len() < AT_ONCE {
        ensure!(px.try_wait()?.is_none(), "px ended before its agents had started");
        std::thread::sleep(Duration::from_secs(1));
    }
    let [server, workers] = team.process_ids();
    let parties = [("px", vec![px.id()]), ("the workers", workers), ("the server", server)];
    let used = || -> Result<Vec<f64>> {
        parties.iter().map(|(_, ids)| ids.iter().copied().map(processor_seconds).sum()).collect()
    };
    let before = used();
    std::thread::sleep(WINDOW);
    let after = used();
    team.root.write("records/end", "");
    ensure!(px.wait()?.success(), "not all have landed");
    for (((party, _), before), after) in parties.iter().zip(before?).zip(after?) {
        let cores = (after - before) / WINDOW.as_secs_f64();
        println!("with {AT_ONCE} agents running, {party}: {cores:.2} cores");
    }
    Ok(())
}

/// The processor time of a process, and of the children that it has waited for.
fn processor_seconds(id: u32) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").context("no name in the process's status")?;
    let hundredths = fields.split(' ').skip(11).take(4).map(str::parse::<f64>);
    Ok(hundredths.sum::<Result<f64, _>>()? / 100.0)
}

//! The figures of `docs/benchmarks.md`. Each is taken beside its peer, in the same run.

mod backmerge;
mod backports;
mod dispatch;
mod forge;
mod missions;
mod proof;
mod queue;
mod sandbox;
mod watch;
mod workers;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use px_tests::{Dir, History, World};

use crate::programs::Programs;

const RUNS: usize = 5;
/// Makes the next listing a first one.
const FORGET: &str = "rm -rf .git/px/fingerprints";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    only: Option<Suite>,
    /// Measure the px and xab in this folder, such as an earlier release's
    #[arg(long, value_name = "FOLDER", global = true)]
    programs: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Suite {
    /// Only the timings of xab
    Backmerge,
    /// Only the timings and the memory of px
    Missions,
    /// Only the landing queue
    Queue,
    /// Only px status
    Status,
    /// Only the timing of px dispatch
    Dispatch,
    /// Only what confinement adds to a step
    Sandbox,
    /// Steps on workers. It needs `temporal` on the PATH, and runs only when it is named
    Workers {
        /// How long each mission's agent sleeps
        #[arg(long, default_value_t = 8)]
        seconds: u32,
    },
    /// px watch on many issues of a stand-in forge. It runs only when it is named
    Watch {
        /// How many
        #[arg(long, default_value_t = 1000)]
        issues: usize,
    },
    /// px prove on the latest commits of a repository, and on faults that are planted in it
    Proof(proof::Args),
    /// Recall, precision and replay on the backports that a repository's maintainers made
    Backports(backports::Args),
}

pub(crate) fn run(args: Args) -> Result<()> {
    let programs = Programs::given_or_built(args.programs.as_deref(), "release")?;
    let world = || programs.install(World::temporary().with_an_empty_gate());
    println!("{}, {} cores\n", world()?.git("version"), std::thread::available_parallelism()?);
    match args.only {
        Some(Suite::Backports(args)) => backports::run(&world()?, &args),
        Some(Suite::Proof(args)) => proof::run(&world()?, &args),
        Some(Suite::Backmerge) => backmerge::run(&world),
        Some(Suite::Missions) => missions::run(&world),
        Some(Suite::Queue) => queue::run(&world),
        Some(Suite::Status) => missions::status(&world),
        Some(Suite::Dispatch) => dispatch::run(&world),
        Some(Suite::Sandbox) => sandbox::run(&world),
        Some(Suite::Watch { issues }) => watch::run(&world, issues),
        Some(Suite::Workers { seconds }) => workers::run(&world, seconds),
        None => [
            backmerge::run,
            missions::status,
            missions::run,
            queue::run,
            dispatch::run,
            sandbox::run,
        ]
        .iter()
        .try_for_each(|run| run(&world)),
    }
}

/// The median seconds of each script. They take turns, and `reset` runs untimed before each.
fn race<const N: usize>(dir: &Dir, reset: &str, scripts: [&str; N]) -> [f64; N] {
    let mut times = [[0.0; RUNS]; N];
    for run in 0..RUNS {
        for (script, times) in scripts.iter().zip(&mut times) {
            dir.sh(reset);
            let start = Instant::now();
            dir.sh(&format!("exec >/dev/null\n{script}"));
            times[run] = start.elapsed().as_secs_f64();
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    })
}

fn report(what: &str, own: f64, peer: &str, peers: f64) {
    println!("{what}: {own:.3} s; {peer}: {peers:.3} s; {:.2} times as fast", peers / own);
}

/// The peak resident memory of the largest process in `script`, in MiB.
fn peak_memory(dir: &Dir, script: &str) -> Result<u64> {
    let output = dir.command(std::env::current_exe()?).args(["peak-memory", script]).output()?;
    ensure!(output.status.success(), "`{script}` failed");
    Ok(String::from_utf8(output.stdout)?.trim().parse::<u64>()?.div_ceil(1024))
}

/// The system keeps one peak for all of a process's children, so each figure needs its own parent.
pub(crate) fn print_peak_memory(script: &str) -> Result<()> {
    let quiet = format!("exec >/dev/null 2>&1; {script}");
    ensure!(std::process::Command::new("sh").args(["-ec", &quiet]).status()?.success());
    let unit = if cfg!(target_os = "macos") { 1024 } else { 1 };
    println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / unit);
    Ok(())
}

/// File `number` of a generated tree, with 60 lines of which `edited` have been changed.
fn file(number: usize, edited: &[usize]) -> (String, String) {
    let line = |line| {
        let value = if edited.contains(&line) { "edited" } else { "original" };
        format!("let value_{number}_{line} = compute(\"{value}\");\n")
    };
    (format!("src/module{}/file{number}.rs", number % 100), (0..60).map(line).collect())
}

/// A history whose `main` has one commit, with this many files and a gate that does nothing.
fn tree(files: usize) -> History {
    let mut history = History::default();
    let gate = r#"{"adapters": {"verification": {"command": "true"}}}"#;
    let config = ("workflow.config.json".into(), gate.into());
    history.commit("main", "Base", (0..files).map(|number| file(number, &[])).chain([config]));
    history
}

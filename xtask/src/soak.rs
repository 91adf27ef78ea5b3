//! Many rounds of disturbed runs.

use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use px_tests::{Disturbance, Trial, Workflow};
use rayon::prelude::*;

use crate::programs::Programs;
use crate::workspace;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these: mission, parallel, batch, backmerge, tdd or dispatch
    #[arg(value_parser = |name: &str| named(&Workflow::ALL, name))]
    workflows: Vec<Workflow>,
    /// Only these: kill, full-disk, commit, stash or gc
    #[arg(long = "with", value_parser = |name: &str| named(&Disturbance::ALL, name))]
    disturbances: Vec<Disturbance>,
    /// How many rounds for each workflow with each disturbance
    #[arg(long, default_value_t = 80)]
    rounds: u32,
    /// The seed of the first round
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// The Cargo profile of the programs
    #[arg(long, default_value = "dev")]
    profile: String,
    /// Disturb the px and xab in this folder, and build none
    #[arg(long, value_name = "FOLDER")]
    programs: Option<PathBuf>,
}

fn named<T: Copy + Debug>(all: &[T], name: &str) -> Result<T, &'static str> {
    let is_named = |one: &&T| format!("{one:?}").eq_ignore_ascii_case(&name.replace('-', ""));
    all.iter().find(is_named).copied().ok_or("--help lists the choices")
}

fn or_all<'a, T>(chosen: &'a [T], all: &'a [T]) -> &'a [T] {
    if chosen.is_empty() { all } else { chosen }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let programs = Programs::given_or_built(args.programs.as_deref(), &args.profile)?;
    let programs = programs.copy_to(&workspace::target("soak"))?;
    let mut all_lost = 0;
    for &workflow in or_all(&args.workflows, &Workflow::ALL) {
        let trial = Trial::new(workflow, |name| programs.path(name));
        for &disturbance in or_all(&args.disturbances, &Disturbance::ALL) {
            let round = |number| {
                let seed = u64::from(args.seed) + u64::from(number);
                let report = |lost: &String| {
                    println!("{workflow:?}, {disturbance:?}, seed {seed}: {lost}\n");
                };
                trial.round(disturbance, seed).inspect_err(report).ok()
            };
            let survived: Vec<_> = (0..args.rounds).into_par_iter().filter_map(round).collect();
            let lost = args.rounds as usize - survived.len();
            println!(
                "{workflow:?}, {disturbance:?}: {} rounds, {} disturbances survived, {lost} lost",
                args.rounds,
                survived.iter().sum::<u32>()
            );
            all_lost += lost;
        }
    }
    ensure!(all_lost == 0, "{all_lost} rounds were lost");
    Ok(())
}

//! Many missions on workers, in each of which a worker, the server or px is killed.

use anyhow::{Result, ensure};
use px_tests::{Victim, WorkersTrial};

use crate::programs::Programs;
use crate::workspace;

const VICTIMS: [Victim; 3] = [Victim::Worker, Victim::Server, Victim::Px];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many rounds in all
    #[arg(long, default_value_t = 200)]
    rounds: u32,
    /// The seed of the first round
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// How many teams work side by side, each with its own server
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    teams: u16,
    /// The Cargo profile of the programs
    #[arg(long, default_value = "dev")]
    profile: String,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let px =
        Programs::build(&args.profile)?.copy_to(&workspace::target("soak-workers"))?.path("px");
    let team = |number: u16| {
        let mut trial = WorkersTrial::new(&px);
        let round = |round: u32| {
            let seed = u64::from(args.seed) + u64::from(round);
            let victim = VICTIMS[(seed % 3) as usize];
            let report = |lost: &String| println!("{victim:?}, seed {seed}: {lost}\n");
            (victim, trial.round(victim, seed).inspect_err(report).ok())
        };
        let rounds: Vec<_> =
            (number.into()..args.rounds).step_by(args.teams.into()).map(round).collect();
        (rounds, trial.refs_left())
    };
    let (rounds, refs): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let teams: Vec<_> =
            (0..args.teams).map(|number| scope.spawn(move || team(number))).collect();
        teams
            .into_iter()
            .map(|team| team.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .unzip()
    });
    let rounds = rounds.concat();
    for victim in VICTIMS {
        let own: Vec<_> = rounds.iter().filter(|it| it.0 == victim).map(|it| it.1).collect();
        let lost = own.iter().filter(|it| it.is_none()).count();
        let again: usize = own.iter().flatten().sum();
        println!(
            "{victim:?} killed: {} rounds, {lost} lost, {again} agent calls made again",
            own.len()
        );
    }
    println!("refs left on the exchanges: {}", refs.iter().sum::<usize>());
    ensure!(rounds.iter().all(|it| it.1.is_some()), "rounds were lost");
    Ok(())
}

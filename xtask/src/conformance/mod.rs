//! px driven with the real agent programs, against a stand-in model.

mod dialect;
mod install;
mod model;
mod program;
mod recording;
mod scenes;
mod stage;
mod table;

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use clap::builder::PossibleValuesParser;

use self::program::Program;
use self::scenes::{Scene, Verdict};
use self::stage::Cast;
use crate::programs::Programs;

const MECHANISMS: [&str; 2] = ["landlock", "bubblewrap"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this program
    agent: Option<Program>,
    /// Take the newest version instead of the pinned one
    #[arg(long)]
    latest: bool,
    /// Take this version
    #[arg(long, value_name = "VERSION", requires = "agent", conflicts_with = "latest")]
    at: Option<String>,
    /// Only these scenes
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(scenes::ALL.map(|scene| scene.name)))]
    scene: Vec<String>,
    /// This level of the sandbox, in place of the default
    #[arg(long, value_parser = ["guarded", "off"])]
    level: Option<String>,
    /// Only with this mechanism of the sandbox
    #[arg(long, value_parser = MECHANISMS)]
    mechanism: Option<String>,
    /// Rewrite the table in docs/agents.md, and the recorded streams that the tests play back
    #[arg(long, conflicts_with_all = ["at", "latest", "scene", "level", "mechanism"])]
    record: bool,
}

/// How one program did.
struct Column {
    program: Program,
    version: String,
    results: BTreeMap<&'static str, Result<Verdict>>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let px = Programs::build("dev")?;
    let mut columns = Vec::new();
    for program in
        Program::ALL.into_iter().filter(|program| args.agent.is_none_or(|agent| agent == *program))
    {
        let version = (!args.latest).then(|| args.at.as_deref().unwrap_or(program.package().1));
        let partner = program.partner();
        let paths = [
            (program, install::install(program, version)?),
            (partner, install::install(partner, Some(partner.package().1))?),
        ];
        let level = args.level.as_deref();
        let mut cast =
            Cast { px: &px, paths: paths.into(), program, level, mechanism: MECHANISMS[0] };
        let mut column = Column { program, version: cast.version()?, results: BTreeMap::new() };
        let is_wanted = |scene: &&Scene| {
            args.scene.is_empty() || args.scene.iter().any(|name| name == scene.name)
        };
        for mechanism in
            MECHANISMS.into_iter().filter(|it| args.mechanism.iter().all(|only| only == it))
        {
            cast.mechanism = mechanism;
            for scene in scenes::ALL.iter().filter(is_wanted) {
                let results = play(&cast, scene, args.record && mechanism == MECHANISMS[0])?;
                // The table shows the worse of the two.
                for (behaviour, result) in scene.behaviours.iter().zip(results) {
                    if column.results.get(behaviour).is_none_or(|earlier| {
                        matches!(earlier, Ok(Verdict::Works)) || result.is_err()
                    }) {
                        column.results.insert(behaviour, result);
                    }
                }
            }
        }
        columns.push(column);
    }
    let table = table::render(&columns, "");
    println!("\n{table}");
    if args.record {
        table::write_to_docs(&columns)?;
    }
    let failures = columns
        .iter()
        .flat_map(|column| column.results.values())
        .filter(|result| result.is_err())
        .count();
    ensure!(failures == 0, "{failures} checks failed");
    Ok(())
}

/// A stage on which something failed is left to look at.
fn play(cast: &Cast<'_>, scene: &Scene, record: bool) -> Result<Vec<Result<Verdict>>> {
    let stage = (scene.prepare)(cast)?;
    let start = Instant::now();
    let results = (scene.play)(&stage, cast.program).unwrap_or_else(|error| {
        let unreached =
            scene.behaviours[1..].iter().map(|_| Err(anyhow!("the scene stopped short")));
        std::iter::once(Err(error)).chain(unreached).collect()
    });
    println!(
        "{} {}, {}: {} s",
        cast.program.name(),
        scene.name,
        cast.mechanism,
        start.elapsed().as_secs()
    );
    for (behaviour, result) in scene.behaviours.iter().zip(&results) {
        if let Err(error) = result {
            println!("  failed: {behaviour}: {error:#}");
        }
    }
    if results.iter().any(Result::is_err) {
        println!("  see {}/records", stage.world.root.path.display());
        return Ok(results);
    }
    for (name, run) in scene.recordings.iter().filter(|_| record) {
        recording::keep(&stage.world, cast.program, name, *run)?;
    }
    stage.remove()?;
    Ok(results)
}

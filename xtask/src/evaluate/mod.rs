//! How well a real agent does through px, beside the same agent alone.

mod attempt;
mod cases;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use px_core::agents::{Host, Registry, store};
use px_core::frontend;
use px_tests::Dir;
use serde_json::{Map, Value, json};

use self::attempt::{Attempt, Outcome, Verdict};
use crate::programs::Programs;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent, with your own login; its calls cost what they always do
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// The agent that reviews for px [default: the same]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
}

/// The outcome of each case.
struct Results {
    with_px: Vec<Outcome>,
    alone: Vec<Outcome>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let host = Host::of_this_process().context("HOME is not set")?;
    let agents = args.agents_file(&host)?;
    let px = Programs::build("dev")?.path("px");
    let path =
        tempfile::Builder::new().prefix("px-evaluation-").tempdir()?.keep().canonicalize()?;
    println!("The repositories and logs are kept in {}", path.display());
    let env = host.env.clone().without(&["WORKFLOW_AGENT"]);
    let env = env.vars().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let Results { with_px, alone } = evaluate(&px, &Dir { path, env: env.collect() }, &agents)?;
    let header = ["", "LANDED", "RIGHT", "CALLS", "TOKENS", "SECONDS"];
    let rows = [totals("with px", &with_px), totals("alone", &alone)];
    println!("\n{}", frontend::table(header, rows));
    Ok(())
}

impl Args {
    /// The operator's `agents.json`, with no other agent to take over and no one to notify.
    fn agents_file(&self, host: &Host) -> Result<Value> {
        let reviewer = self.reviewer.as_ref().unwrap_or(&self.agent);
        let registry = Registry::load(host)?;
        for name in [&self.agent, reviewer] {
            registry.installed(&name.as_str().into())?;
        }
        let mut file: Map<String, Value> = store::read_json(registry.path())?.unwrap_or_default();
        let steps =
            json!({"default": {"eligible": [self.agent]}, "review": {"eligible": [reviewer]}});
        file.insert("steps".into(), steps);
        file.remove("notify");
        Ok(file.into())
    }
}

fn evaluate(px: &Path, folder: &Dir, agents: &Value) -> Result<Results> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut results = Results { with_px: Vec::new(), alone: Vec::new() };
    for case in &cases::ALL {
        let attempt = |way| Attempt::new(case, &folder.at(format!("{}-{way}", case.name)), agents);
        let with_px = runtime.block_on(attempt("px")?.with_px(px))?;
        let alone = runtime.block_on(attempt("alone")?.alone())?;
        println!("{}: with px {:?}, alone {:?}", case.name, with_px.verdict, alone.verdict);
        results.with_px.push(with_px);
        results.alone.push(alone);
    }
    Ok(results)
}

fn totals(label: &str, outcomes: &[Outcome]) -> [String; 6] {
    let at_least = |verdict| outcomes.iter().filter(|it| it.verdict >= verdict).count();
    [
        label.into(),
        format!("{} of {}", at_least(Verdict::Wrong), outcomes.len()),
        at_least(Verdict::Right).to_string(),
        outcomes.iter().map(|it| it.calls).sum::<u64>().to_string(),
        outcomes.iter().map(|it| it.tokens).sum::<u64>().to_string(),
        outcomes.iter().map(|it| it.time).sum::<Duration>().as_secs().to_string(),
    ]
}

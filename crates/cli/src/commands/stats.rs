use px_core::mission::{self, AgentStats, Cost, Grouping};
use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to add up by
    #[arg(long, default_value = "agent")]
    by: By,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum By {
    Agent,
    Mission,
    #[value(alias = "repo")]
    Repository,
    Day,
}

const NONE: &str = "No agent has worked on a mission yet.";

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let (grouping, name) = match args.by {
        By::Agent => return by_agent(session),
        By::Mission => (Grouping::Mission, "MISSION"),
        By::Repository => (Grouping::Repository, "REPOSITORY"),
        By::Day => (Grouping::Day, "DAY"),
    };
    let costs = mission::costs(&session.context, grouping)?;
    let row = |Cost { name, used, .. }: &Cost| {
        let minutes = format!("{:.1}", used.agent_seconds / 60.0);
        [name.clone(), used.calls.to_string(), minutes, used.tokens.to_string(), used.cost()]
    };
    let text = match costs.is_empty() {
        true => NONE.to_owned(),
        false => {
            frontend::table([name, "CALLS", "MINUTES", "TOKENS", "COST"], costs.iter().map(row))
        }
    };
    Ok(Report::new(json!({"costs": costs}), text))
}

fn by_agent(session: &Session) -> Result<Report> {
    let agents = mission::stats(&session.context)?;
    let row = |total: &AgentStats| {
        [
            total.agent.clone(),
            total.missions.to_string(),
            total.fix_rounds.to_string(),
            format!("{:.1}", total.minutes),
            total.input_tokens.to_string(),
            total.output_tokens.to_string(),
            total.used.cost(),
        ]
    };
    let header = ["AGENT", "LANDED", "FIX ROUNDS", "MINUTES", "TOKENS IN", "TOKENS OUT", "COST"];
    let text = match agents.is_empty() {
        true => NONE.to_owned(),
        false => frontend::table(header, agents.iter().map(row)),
    };
    Ok(Report::new(json!({"agents": agents}), text))
}

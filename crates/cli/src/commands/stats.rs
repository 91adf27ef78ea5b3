use px_core::mission::{self, AgentStats};
use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, session: &Session) -> Result<Report> {
    let agents = mission::stats(&session.context)?;
    let row = |total: &AgentStats| {
        [
            total.agent.clone(),
            total.missions.to_string(),
            total.fix_rounds.to_string(),
            format!("{:.1}", total.minutes),
            total.input_tokens.to_string(),
            total.output_tokens.to_string(),
            format!("${:.2}", total.cost_usd),
        ]
    };
    let header = ["AGENT", "LANDED", "FIX ROUNDS", "MINUTES", "TOKENS IN", "TOKENS OUT", "COST"];
    let text = match agents.is_empty() {
        true => "No agent has worked on a mission yet.".to_owned(),
        false => frontend::table(header, agents.iter().map(row)),
    };
    Ok(Report::new(json!({"agents": agents}), text))
}

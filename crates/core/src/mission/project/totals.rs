//! Adding up the rows of `stats.csv`.

use std::collections::{BTreeMap, HashMap};

use px_agents::Used;
use px_agents::store::FileError;
use serde::Serialize;

use super::stats::{LANDED, header, path, reader};
use crate::{Context, Result};

/// What one agent has done, over all repositories.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentStats {
    /// Its name.
    pub agent: String,
    /// The missions that it implemented and that landed.
    pub missions: u64,
    /// The fix rounds of those missions.
    pub fix_rounds: u64,
    /// How long it ran, in any step.
    pub minutes: f64,
    /// Tokens sent.
    pub input_tokens: u64,
    /// Tokens received.
    pub output_tokens: u64,
    /// Its calls, and their cost where its program reports one.
    #[serde(flatten)]
    pub used: Used,
}

/// What costs are added up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grouping {
    /// `<repository>/<slug>`.
    Mission,
    /// The name of the repository's folder.
    Repository,
    /// The date.
    Day,
}

/// What agents have used for one mission, repository or day.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// Which one.
    pub name: String,
    /// The total.
    #[serde(flatten)]
    pub used: Used,
}

struct Row {
    date: String,
    repo: String,
    mission: String,
    agent: String,
    /// Set in the row of a landing.
    fix_rounds: Option<u64>,
    input_tokens: u64,
    output_tokens: u64,
    used: Used,
}

fn for_each_row(context: &Context, mut take: impl FnMut(Row)) -> Result<()> {
    let path = path(context);
    let Some(mut reader) = reader(&path)? else { return Ok(()) };
    let names = header(&mut reader, &path)?;
    for record in reader.records() {
        let record = record.map_err(|error| FileError::invalid(&path, error))?;
        let text = |column: &str| {
            let position = names.iter().position(|name| name == column);
            position.and_then(|at| record.get(at)).unwrap_or_default()
        };
        let number = |column: &str| match text(column) {
            "" => Ok(0.0),
            value => {
                value.parse::<f64>().ok().filter(|number| number.is_finite()).ok_or_else(|| {
                    let line = record.position().map_or(0, csv::Position::line);
                    let problem = format!("line {line}: `{value}` in {column} is not a number");
                    FileError::invalid(&path, problem)
                })
            }
        };
        let actor = if text("stage") == "review" { "reviewer_agent" } else { "implementer_agent" };
        let Some(agent) = [text(actor), text("implementer")].into_iter().find(|it| !it.is_empty())
        else {
            continue;
        };
        let is_landing = ["", LANDED].contains(&text("stage"));
        let input_tokens = number("input_tokens")? as u64;
        let output_tokens = number("output_tokens")? as u64;
        let mut used = Used::default();
        used.cost_usd = number("cost_usd")?;
        used.calls_with_cost = u64::from(used.cost_usd > 0.0);
        used.calls = used.calls_with_cost.max(u64::from(!is_landing));
        used.tokens = input_tokens.saturating_add(output_tokens);
        used.agent_seconds = number("duration_minutes")? * 60.0;
        take(Row {
            date: text("date").into(),
            repo: text("repo").into(),
            mission: text("mission").into(),
            agent: agent.into(),
            fix_rounds: is_landing
                .then(|| number("pr_fix_rounds"))
                .transpose()?
                .map(|it| it as u64),
            input_tokens,
            output_tokens,
            used,
        });
    }
    Ok(())
}

/// The totals of each agent, in order of name.
pub fn stats(context: &Context) -> Result<Vec<AgentStats>> {
    let mut agents = BTreeMap::<String, AgentStats>::new();
    let mut landed = HashMap::new();
    for_each_row(context, |row| {
        let total = agents.entry(row.agent.clone()).or_default();
        total.used += row.used;
        total.minutes = total.used.agent_seconds / 60.0;
        total.input_tokens = total.input_tokens.saturating_add(row.input_tokens);
        total.output_tokens = total.output_tokens.saturating_add(row.output_tokens);
        // A landing that was finished after a kill may be there twice.
        landed.extend(row.fix_rounds.map(|rounds| ((row.repo, row.mission), (row.agent, rounds))));
    })?;
    for (implementer, fix_rounds) in landed.into_values() {
        let total = agents.entry(implementer).or_default();
        total.missions += 1;
        total.fix_rounds = total.fix_rounds.saturating_add(fix_rounds);
    }
    Ok(agents.into_iter().map(|(agent, total)| AgentStats { agent, ..total }).collect())
}

/// What missions have cost, in order of name.
pub fn costs(context: &Context, by: Grouping) -> Result<Vec<Cost>> {
    let mut totals = BTreeMap::<String, Used>::new();
    for_each_row(context, |row| {
        let name = match by {
            Grouping::Mission => format!("{}/{}", row.repo, row.mission),
            Grouping::Repository => row.repo,
            Grouping::Day => row.date,
        };
        *totals.entry(name).or_default() += row.used;
    })?;
    Ok(totals.into_iter().map(|(name, used)| Cost { name, used }).collect())
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;
    use crate::mission::project::stats::append;

    proptest! {
        #[test]
        fn a_row_reads_back(agent in "[a-z][a-z,\"\n é]{0,8}[a-z]", tokens in any::<u32>()) {
            let home = tempfile::tempdir().unwrap();
            let env = [("PARALLIX_HOME", home.path())].into_iter().collect();
            let host = px_agents::Host::new(env, px_agents::Clock::system(), home.path()).unwrap();
            let context = Context::new(host, home.path());
            let fields = [("implementer".into(), agent.clone()), ("input_tokens".into(), tokens.to_string())];
            append(&path(&context), &fields.into()).unwrap();
            let total = stats(&context).unwrap().remove(0);
            prop_assert_eq!((total.agent, total.input_tokens), (agent, tokens.into()));
        }
    }
}

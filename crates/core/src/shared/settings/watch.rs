//! The section `adapters.watch`.

use std::time::Duration;

use px_agents::Allowance;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Watch {
    /// The label that asks for work. By default it is `px` on a forge, and a task needs none.
    pub(crate) label: Option<String>,
    /// The time between two polls.
    pub(crate) poll_seconds: u64,
    /// How often an agent may be started for one issue.
    issue_calls: u64,
    /// For how long agents may run for one issue.
    issue_minutes: u64,
    /// What one issue may cost, where the agents report that.
    issue_dollars: f64,
    /// How often an agent may be started in one day.
    day_calls: u64,
    /// For how long agents may run in one day, all added up.
    day_minutes: u64,
    /// What one day may cost, where the agents report that.
    day_dollars: f64,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            label: None,
            poll_seconds: 60,
            issue_calls: 30,
            issue_minutes: 120,
            issue_dollars: 15.0,
            day_calls: 200,
            day_minutes: 720,
            day_dollars: 75.0,
        }
    }
}

impl Watch {
    pub(crate) fn for_an_issue(&self) -> Allowance {
        allowance(self.issue_calls, self.issue_minutes, self.issue_dollars)
    }

    pub(crate) fn for_a_day(&self) -> Allowance {
        allowance(self.day_calls, self.day_minutes, self.day_dollars)
    }

    pub(super) fn problem(&self) -> Option<String> {
        let counts = [
            ("issueCalls", self.issue_calls),
            ("issueMinutes", self.issue_minutes),
            ("dayCalls", self.day_calls),
            ("dayMinutes", self.day_minutes),
        ];
        let dollars = [("issueDollars", self.issue_dollars), ("dayDollars", self.day_dollars)];
        let unpaid = dollars.into_iter().find(|(_, amount)| *amount <= 0.0);
        let is_unnamed = self.label.as_ref().is_some_and(|label| label.trim().is_empty());
        limits::outside("pollSeconds", self.poll_seconds, limits::POLL_SECONDS)
            .or(counts
                .into_iter()
                .find_map(|(key, count)| limits::outside(key, count, limits::BUDGET)))
            .or(unpaid.map(|(key, amount)| format!("{key} is {amount}, and must be above 0")))
            .or(is_unnamed.then(|| "the label is empty".into()))
    }
}

fn allowance(calls: u64, minutes: u64, dollars: f64) -> Allowance {
    let mut allowance = Allowance::default();
    allowance.calls = Some(calls);
    allowance.agent_time = Some(Duration::from_secs(minutes.saturating_mul(60)));
    allowance.cost_usd = Some(dollars);
    allowance
}

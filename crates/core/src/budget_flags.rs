//! The flags that limit what agents may spend.

use std::time::Duration;

use clap::{Args, value_parser};
use px_agents::{Allowance, Meter};

/// The flags of both programs for a budget.
#[derive(Debug, Args)]
#[command(next_help_heading = "Budget", about = None, long_about = None)]
pub struct BudgetFlags {
    /// Start no agent once the run has cost this many US dollars
    #[arg(long, global = true, value_name = "USD", value_parser = parse_cost)]
    max_cost: Option<f64>,
    /// Start no agent once the run has used this many tokens
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop the agents after this long, such as 45m
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_time)]
    max_time: Option<Duration>,
    /// Like --max-cost, for each change
    #[arg(long, global = true, value_name = "USD", value_parser = parse_cost)]
    max_change_cost: Option<f64>,
    /// Like --max-tokens, for each change
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_change_tokens: Option<u64>,
    /// Like --max-time, for each change
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_time)]
    max_change_time: Option<Duration>,
}

impl BudgetFlags {
    /// A meter for a run that starts now.
    pub fn meter(&self) -> Meter {
        let allowance = |cost_usd, tokens, time| {
            let mut allowance = Allowance::default();
            allowance.cost_usd = cost_usd;
            allowance.tokens = tokens;
            allowance.time = time;
            allowance
        };
        Meter::new(
            allowance(self.max_cost, self.max_tokens, self.max_time),
            allowance(self.max_change_cost, self.max_change_tokens, self.max_change_time),
        )
    }
}

/// Reads a time such as `90`, `45m` or `1h30m`. A bare number is seconds.
fn parse_time(text: &str) -> Result<Duration, String> {
    let as_span = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let time = text.trim().parse().map(Duration::from_secs).ok().or_else(as_span);
    time.filter(|time| !time.is_zero()).ok_or("give a time such as 90s, 45m or 2h".into())
}

/// Reads an amount of US dollars, such as `2.50`.
fn parse_cost(text: &str) -> Result<f64, String> {
    let cost = text.trim().trim_start_matches('$').parse::<f64>().ok();
    cost.filter(|cost| cost.is_finite() && *cost > 0.0).ok_or("give dollars, such as 2.50".into())
}

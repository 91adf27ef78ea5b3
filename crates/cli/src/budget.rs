//! The flags that limit what agents may spend.

use std::time::Duration;

use clap::{Args, value_parser};
use px_core::agents::{Allowance, Meter};
use px_core::frontend::{parse_cost, parse_time};

#[derive(Debug, Args)]
#[command(next_help_heading = "Budget")]
pub(crate) struct Budget {
    /// Start no agent once the run has cost this many US dollars
    #[arg(long, global = true, value_name = "USD", value_parser = parse_cost)]
    max_cost: Option<f64>,
    /// Start no agent once the run has used this many tokens
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop the agents after this long, such as 45m
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_time)]
    max_time: Option<Duration>,
    /// Like --max-cost, for each mission
    #[arg(long, global = true, value_name = "USD", value_parser = parse_cost)]
    max_change_cost: Option<f64>,
    /// Like --max-tokens, for each mission
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_change_tokens: Option<u64>,
    /// Like --max-time, for each mission
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_time)]
    max_change_time: Option<Duration>,
}

impl Budget {
    pub(crate) fn meter(&self) -> Meter {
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

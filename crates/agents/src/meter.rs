//! What agents have cost, and how much they may.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::Usage;
use crate::text::duration;

/// Limits, each of which may be absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Allowance {
    /// In US dollars, as the programs report it.
    pub cost_usd: Option<f64>,
    /// Tokens sent and received.
    pub tokens: Option<u64>,
    /// Time on the clock, gates and waits included.
    pub time: Option<Duration>,
}

/// What has been spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Spent {
    /// How often an agent was started.
    pub calls: u64,
    /// Tokens sent and received.
    pub tokens: u64,
    /// In US dollars; 0 where no program reports it.
    pub cost_usd: f64,
    /// Since the meter was made.
    pub seconds: u64,
}

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} agent {}", self.calls, if self.calls == 1 { "call" } else { "calls" })?;
        if self.tokens > 0 {
            write!(f, ", {} tokens", self.tokens)?;
        }
        if self.cost_usd > 0.0 {
            write!(f, ", ${:.2}", self.cost_usd)?;
        }
        write!(f, ", {}", duration(Duration::from_secs(self.seconds)))
    }
}

/// The limit that was reached.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the budget of {limit} for this {} is spent", if *.is_for_a_change { "change" } else { "run" })]
pub struct OverBudget {
    limit: String,
    is_for_a_change: bool,
}

impl OverBudget {
    /// Whether other changes of the run may still go on.
    pub fn is_for_a_change(&self) -> bool {
        self.is_for_a_change
    }
}

/// Counts for a run, or for one change in it. Clones share the count.
#[derive(Clone, Debug)]
pub struct Meter(Arc<Counts>);

#[derive(Debug)]
struct Counts {
    allowance: Allowance,
    for_each_change: Allowance,
    started: Instant,
    spent: Mutex<Spent>,
    run: Option<Meter>,
}

impl Default for Meter {
    fn default() -> Self {
        Self::new(Allowance::default(), Allowance::default())
    }
}

impl Meter {
    /// A meter for a run that starts now.
    pub fn new(allowance: Allowance, for_each_change: Allowance) -> Self {
        let started = Instant::now();
        Self(Arc::new(Counts {
            allowance,
            for_each_change,
            started,
            spent: Mutex::default(),
            run: None,
        }))
    }

    /// A meter for a change that starts now. What it counts, this one counts too.
    #[must_use]
    pub fn for_a_change(&self) -> Self {
        Self(Arc::new(Counts {
            allowance: self.0.for_each_change,
            for_each_change: Allowance::default(),
            started: Instant::now(),
            spent: Mutex::default(),
            run: Some(self.clone()),
        }))
    }

    /// What it has counted.
    pub fn spent(&self) -> Spent {
        let spent = *self.0.spent.lock().unwrap_or_else(PoisonError::into_inner);
        Spent { seconds: self.0.started.elapsed().as_secs(), ..spent }
    }

    pub(crate) fn count(&self, usage: Usage) {
        self.0.run.iter().for_each(|run| run.count(usage));
        let mut spent = self.0.spent.lock().unwrap_or_else(PoisonError::into_inner);
        spent.calls += 1;
        spent.tokens = spent.tokens.saturating_add(usage.tokens());
        spent.cost_usd += usage.cost_usd;
    }

    pub(crate) fn ensure_some_is_left(&self) -> Result<(), OverBudget> {
        self.0.run.iter().try_for_each(Self::ensure_some_is_left)?;
        let Allowance { cost_usd, tokens, time } = self.0.allowance;
        let spent = self.spent();
        let reached = [
            cost_usd.filter(|limit| spent.cost_usd >= *limit).map(|limit| format!("${limit:.2}")),
            tokens.filter(|limit| spent.tokens >= *limit).map(|limit| format!("{limit} tokens")),
            time.filter(|limit| self.0.started.elapsed() >= *limit).map(duration),
        ];
        let is_for_a_change = self.0.run.is_some();
        let reached = reached.into_iter().flatten().next();
        reached.map_or(Ok(()), |limit| Err(OverBudget { limit, is_for_a_change }))
    }

    /// `limit`, or the time that is left if that is less.
    pub fn within_time_left(&self, limit: Option<Duration>) -> Option<Duration> {
        let limit = self.0.run.as_ref().map_or(limit, |run| run.within_time_left(limit));
        let left = self.0.allowance.time.map(|time| time.saturating_sub(self.0.started.elapsed()));
        limit.into_iter().chain(left).min()
    }
}

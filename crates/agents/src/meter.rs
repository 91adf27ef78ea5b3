//! What agents have cost, and how much they may.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::EventKind;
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
    /// How often an agent may be started.
    pub calls: Option<u64>,
    /// The time for which agents may run, all added up.
    pub agent_time: Option<Duration>,
}

/// What a budget is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// One command.
    Run,
    /// One change in that command.
    Change,
    /// One calendar day, over all commands.
    Day,
    /// One issue, over all commands.
    Issue,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Run => "run",
            Self::Change => "change",
            Self::Day => "day",
            Self::Issue => "issue",
        })
    }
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
        f.write_str(&calls(self.calls))?;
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
#[error("the budget of {limit} for this {scope} is spent")]
pub struct OverBudget {
    limit: String,
    scope: Scope,
}

impl OverBudget {
    /// Whose budget it is.
    pub fn scope(&self) -> Scope {
        self.scope
    }
}

/// What agents have used of an [`Allowance`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Used {
    /// How often an agent was started.
    pub calls: u64,
    /// For how many of those its program reported a cost.
    pub calls_with_cost: u64,
    /// Tokens sent and received.
    pub tokens: u64,
    /// In US dollars, for the calls that have a cost.
    pub cost_usd: f64,
    /// For how long agents ran.
    pub agent_seconds: f64,
}

impl Used {
    /// What the start or the end of an agent's program adds.
    pub fn by(event: &EventKind) -> Option<Self> {
        match event {
            EventKind::Started { .. } => Some(Self { calls: 1, ..Self::default() }),
            EventKind::Finished { usage, elapsed, .. } => Some(Self {
                calls: 0,
                calls_with_cost: u64::from(usage.cost_usd > 0.0),
                tokens: usage.tokens(),
                cost_usd: usage.cost_usd,
                agent_seconds: elapsed.as_secs_f64(),
            }),
            _ => None,
        }
    }

    /// What has been added to it since it was `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(earlier.calls),
            calls_with_cost: self.calls_with_cost.saturating_sub(earlier.calls_with_cost),
            tokens: self.tokens.saturating_sub(earlier.tokens),
            cost_usd: (self.cost_usd - earlier.cost_usd).max(0.0),
            agent_seconds: (self.agent_seconds - earlier.agent_seconds).max(0.0),
        }
    }

    /// The cost in words. It says where that is not known.
    pub fn cost(&self) -> String {
        match (self.calls_with_cost, self.calls.saturating_sub(self.calls_with_cost)) {
            (0, 1..) => "unknown".into(),
            (_, 0) => format!("${:.2}", self.cost_usd),
            (_, unknown) => format!("${:.2}, and unknown for {}", self.cost_usd, calls(unknown)),
        }
    }

    fn agent_time(&self) -> Duration {
        Duration::try_from_secs_f64(self.agent_seconds).unwrap_or(Duration::MAX)
    }
}

impl std::ops::AddAssign for Used {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.calls_with_cost = self.calls_with_cost.saturating_add(other.calls_with_cost);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.cost_usd += other.cost_usd;
        self.agent_seconds += other.agent_seconds;
    }
}

impl fmt::Display for Used {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", calls(self.calls), duration(self.agent_time()))?;
        if self.tokens > 0 {
            write!(f, ", {} tokens", self.tokens)?;
        }
        write!(f, ", cost {}", self.cost())
    }
}

fn calls(count: u64) -> String {
    format!("{count} agent {}", if count == 1 { "call" } else { "calls" })
}

/// Counts for a run, or for one change in it. Clones share the count.
#[derive(Clone, Debug)]
pub struct Meter(Arc<Counts>);

#[derive(Debug)]
struct Counts {
    scope: Scope,
    allowance: Allowance,
    for_each_change: Allowance,
    started: Instant,
    used: Mutex<Used>,
    outer: Option<Meter>,
}

impl Default for Meter {
    fn default() -> Self {
        Self::new(Allowance::default(), Allowance::default())
    }
}

impl Meter {
    /// A meter for a run that starts now.
    pub fn new(allowance: Allowance, for_each_change: Allowance) -> Self {
        Self(Arc::new(Counts {
            scope: Scope::Run,
            allowance,
            for_each_change,
            started: Instant::now(),
            used: Mutex::default(),
            outer: None,
        }))
    }

    /// A meter for a change that starts now. What it counts, this one counts too.
    #[must_use]
    pub fn for_a_change(&self) -> Self {
        self.inner(Scope::Change, self.0.for_each_change, Used::default())
    }

    /// The same for any `scope`, which earlier commands have `used` a part of.
    #[must_use]
    pub fn inner(&self, scope: Scope, allowance: Allowance, used: Used) -> Self {
        let for_each_change =
            if scope == Scope::Change { Allowance::default() } else { self.0.for_each_change };
        Self(Arc::new(Counts {
            scope,
            allowance,
            for_each_change,
            started: Instant::now(),
            used: Mutex::new(used),
            outer: Some(self.clone()),
        }))
    }

    /// What it has counted.
    pub fn spent(&self) -> Spent {
        let Used { calls, tokens, cost_usd, .. } = *self.used();
        Spent { calls, tokens, cost_usd, seconds: self.0.started.elapsed().as_secs() }
    }

    pub(crate) fn count(&self, event: &EventKind) {
        let Some(more) = Used::by(event) else { return };
        self.0.outer.iter().for_each(|outer| outer.count(event));
        *self.used() += more;
    }

    /// Fails if no agent may start.
    pub fn ensure_some_is_left(&self) -> Result<(), OverBudget> {
        self.0.outer.iter().try_for_each(Self::ensure_some_is_left)?;
        let Allowance { cost_usd, tokens, time, calls: most_calls, agent_time } = self.0.allowance;
        let used = *self.used();
        let reached = [
            cost_usd.filter(|limit| used.cost_usd >= *limit).map(|limit| format!("${limit:.2}")),
            tokens.filter(|limit| used.tokens >= *limit).map(|limit| format!("{limit} tokens")),
            time.filter(|limit| self.0.started.elapsed() >= *limit).map(duration),
            most_calls.filter(|limit| used.calls >= *limit).map(calls),
            agent_time.filter(|limit| used.agent_time() >= *limit).map(duration),
        ];
        let reached = reached.into_iter().flatten().next();
        reached.map_or(Ok(()), |limit| Err(OverBudget { limit, scope: self.0.scope }))
    }

    /// `limit`, or the time that is left if that is less.
    pub fn within_time_left(&self, limit: Option<Duration>) -> Option<Duration> {
        let limit = self.0.outer.as_ref().map_or(limit, |outer| outer.within_time_left(limit));
        let Allowance { time, agent_time, .. } = self.0.allowance;
        let on_the_clock = time.map(|time| time.saturating_sub(self.0.started.elapsed()));
        let for_agents = agent_time.map(|time| time.saturating_sub(self.used().agent_time()));
        [limit, on_the_clock, for_agents].into_iter().flatten().min()
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.0.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

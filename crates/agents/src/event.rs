//! What happens while an agent works.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::duration;
use crate::{AgentName, Hour, Step};

/// Receives events as they happen. It is called on the thread that does the work, so it must not
/// block for long.
pub struct Observer<E>(Arc<dyn Fn(E) + Send + Sync>);

impl<E: 'static> Observer<E> {
    /// An observer that calls `receive`.
    pub fn new(receive: impl Fn(E) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receive))
    }

    /// Passes an event on.
    pub fn emit(&self, event: E) {
        (self.0)(event);
    }

    /// An observer of other events, which `wrap` turns into these.
    pub fn wrap<T: 'static>(&self, wrap: impl Fn(T) -> E + Send + Sync + 'static) -> Observer<T> {
        let outer = self.clone();
        Observer::new(move |event| outer.emit(wrap(event)))
    }
}

impl<E> Clone for Observer<E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Ignores every event.
impl<E: 'static> Default for Observer<E> {
    fn default() -> Self {
        Self::new(drop)
    }
}

impl<E> fmt::Debug for Observer<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

/// What a model was sent and what it cost, as far as its program reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens sent, cached ones included.
    pub input_tokens: u64,
    /// Tokens received.
    pub output_tokens: u64,
    /// Those of the tokens sent that came from the provider's cache.
    pub cached_tokens: u64,
    /// Tools that the model called.
    pub tool_calls: u64,
    /// The cost in US dollars; 0 where the program reports none.
    pub cost_usd: f64,
}

impl Usage {
    /// Tokens sent and received.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.tool_calls = self.tool_calls.saturating_add(other.tool_calls);
        self.cost_usd += other.cost_usd;
    }
}

/// Something that concerns one agent in one step. Its text is untrusted: pass it through
/// [`printable`](crate::text::printable) on the way to a terminal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// The agent.
    pub agent: AgentName,
    /// The step.
    pub step: Step,
    /// What happened.
    pub kind: EventKind,
}

/// What happened to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum EventKind {
    /// Its program is starting.
    Started { resumed: bool },
    /// It said something.
    Text(String),
    /// It used a tool.
    ToolCall { tool: String, detail: String },
    /// It has printed so much that px shows no more of it.
    OutputMuted,
    /// It has printed nothing yet.
    NoOutputYet { pid: u32, elapsed: Duration, starting_up: bool },
    /// Its program ended, well or not.
    Finished { model: Option<String>, usage: Usage, elapsed: Duration },
    /// It hit a usage limit, and is blocked.
    LimitHit { until: Hour, said: String },
    /// It was throttled, and px waits before trying it again.
    Throttled { wait: Duration },
    /// Another agent takes its place.
    PassedOver { why: String },
    /// Every agent is out, and this is the first to come back.
    Waiting { remaining: Duration },
    /// Its conversation could not be resumed, so it starts afresh.
    StartingAfresh,
    /// It reviews work of its own family, because no other is available.
    ReviewsOwnFamily,
    /// Its answer could not be read, so it is asked once more.
    AskedAgain { problem: String },
    /// It crashed, or its provider failed, and px waits before trying it again.
    FailedTemporarily { how: String, wait: Duration },
    /// Its turn runs on this worker.
    OnWorker { worker: String },
}

impl Event {
    /// Whether this is the agent's own output, as opposed to px's account of it.
    pub fn is_output(&self) -> bool {
        matches!(self.kind, EventKind::Text(_) | EventKind::ToolCall { .. })
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, step, kind } = self;
        match kind {
            EventKind::Started { resumed: false } => write!(f, "{step}: starting {agent}"),
            EventKind::Started { resumed: true } => write!(f, "{step}: resuming {agent}"),
            EventKind::Text(text) => f.write_str(text),
            EventKind::ToolCall { tool, detail } => write!(f, "[{tool}] {detail}"),
            EventKind::OutputMuted => write!(f, "{agent} prints too much to show; it carries on"),
            EventKind::NoOutputYet { pid, elapsed, starting_up } => write!(
                f,
                "[INFO] No output yet from {agent} for step \"{step}\" after {} (pid {pid}, agent \
                 {}). Launcher is still running; stdout/stderr have not produced visible output.",
                duration(*elapsed),
                if *starting_up { "starting up" } else { "running" },
            ),
            EventKind::Finished { usage, elapsed, .. } => {
                write!(f, "{step}: {agent} ended after {}", duration(*elapsed))?;
                match usage.tokens() {
                    0 => Ok(()),
                    tokens => write!(f, ", {tokens} tokens"),
                }
            }
            EventKind::LimitHit { until, said } => {
                write!(f, "{agent} hit a usage limit and is blocked until {until}:00: {said}")
            }
            EventKind::Throttled { wait } => {
                write!(f, "{agent} is throttled; trying again in {}", duration(*wait))
            }
            EventKind::FailedTemporarily { how, wait } => {
                write!(
                    f,
                    "{agent} had a temporary failure ({how}); trying again in {}",
                    duration(*wait)
                )
            }
            EventKind::OnWorker { worker } => write!(f, "{step}: {agent} is on worker {worker}"),
            EventKind::PassedOver { why } => write!(f, "passing over {agent}: {why}"),
            EventKind::Waiting { remaining } => {
                write!(f, "every agent is out; {agent} is back in {}", duration(*remaining))
            }
            EventKind::StartingAfresh => {
                write!(f, "{agent} could not resume its conversation, and starts afresh")
            }
            EventKind::ReviewsOwnFamily => write!(
                f,
                "no agent of another family was chosen: {agent} reviews its own family's work, \
                 in a fresh conversation"
            ),
            EventKind::AskedAgain { problem } => {
                write!(f, "cannot read the answer of {agent} ({problem}); asking once more")
            }
        }
    }
}

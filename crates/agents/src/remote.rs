//! One agent's turn at a task, in a form that can travel to another machine and back.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Access, AgentName, Conversation, EventKind, Models, Observer, Result, Step, Task};

/// Has the turns of one task taken on workers.
#[async_trait]
pub trait Remote: Send + Sync {
    /// The agent that a px which was killed left at work on `task`.
    fn begun_by(&self, task: &Task) -> Option<AgentName>;

    /// Waits a little for a worker with one of `agents`, or with any if there is no name.
    async fn wait_for(&self, agents: &[AgentName]) -> Result<()>;

    /// Runs `order`, and leaves the task's checkout as the agent did. It gives `None` if the turn
    /// could not be finished there.
    async fn turn(
        &self,
        task: &Task,
        order: TurnOrder,
        observer: Observer<EventKind>,
    ) -> Result<Option<TurnReport>>;
}

/// What a worker needs to know for a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnOrder {
    /// The agent.
    pub agent: AgentName,
    /// The step.
    pub step: Step,
    /// What the agent may do.
    pub access: Access,
    /// What it is told.
    pub prompt: String,
    /// Variables for it.
    pub vars: Vec<(String, String)>,
    pub(crate) note: String,
    pub(crate) follow_up: Option<(Conversation, String)>,
    pub(crate) schema: Option<serde_json::Value>,
    pub(crate) models: Models,
    #[serde(default)]
    pub(crate) failed_fix_rounds: usize,
    pub(crate) time_left: Option<Duration>,
}

impl TurnOrder {
    /// Has every mention of the folder `from` name `to`.
    pub fn relocate(&mut self, from: &str, to: &Path) {
        let to = to.to_string_lossy();
        let texts = self.vars.iter_mut().map(|(_, value)| value);
        let texts = texts.chain(self.follow_up.iter_mut().map(|(_, text)| text));
        for text in texts.chain([&mut self.prompt]) {
            *text = text.replace(from, &to);
        }
    }

    /// Tells the agent that the checkout has the work of a try that was cut off.
    pub fn mark_cut_off(&mut self) {
        self.prompt += CUT_OFF;
        self.follow_up.iter_mut().for_each(|(_, text)| *text += CUT_OFF);
    }
}

pub(crate) const CUT_OFF: &str = "\nAn earlier try at this was cut off. What it did is still in the \
                                  checkout: keep what is right, and finish.\n";

/// What came of a turn on a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnReport {
    pub(crate) end: TurnEnd,
    /// The end of what the program printed.
    pub(crate) transcript: String,
}

impl TurnReport {
    /// Whether the agent turned out not to be logged in.
    pub fn is_logged_out(&self) -> bool {
        matches!(self.end, TurnEnd::LoggedOut { .. })
    }
}

/// `activity` is what the next agent is told of this one's work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum TurnEnd {
    Done {
        conversation: Conversation,
        text: String,
        is_cut: bool,
    },
    /// It cannot go on there: it is on that machine's blocklist, or that machine is gone.
    Blocked {
        activity: String,
    },
    LoggedOut {
        activity: String,
        said: String,
    },
    /// It is out for this task only. `failure` is the error if no other agent can take over.
    Out {
        activity: String,
        back_at: Option<Timestamp>,
        why: String,
        failure: Option<String>,
    },
    Failed {
        how: String,
    },
}

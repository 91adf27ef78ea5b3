//! What a workflow asks an agent to write, and what comes of that.

use std::path::PathBuf;

use px_agents::{AgentName, Step};
use px_git::{Checkout, CommitId, Pick, TreeId};
use serde::de::DeserializeOwned;

use super::agent_step::AgentStep;
use super::error::Result;

/// A step that writes, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Assignment {
    /// In a checkout that outlasts px, whose branch builds on the commit.
    InWorktree(AgentStep, Checkout, CommitId),
    /// In a throwaway checkout. The loop saves the work, however the step ends.
    InThrowaway(AgentStep, StartingPoint),
}

/// What a throwaway checkout holds when the work begins.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StartingPoint {
    /// The commit that is checked out.
    pub base: CommitId,
    /// The files on top of it, if they are not its own.
    pub files: Option<Pick>,
    /// The change that `files` bring, where that can differ between runs. Saved work is used only
    /// for the same.
    pub source: Option<TreeId>,
    /// Whether a fix round starts from here again, and not from the rejected work.
    pub rolls_back: bool,
    /// The folder for patches of unfinished and rejected work.
    pub patches: PathBuf,
}

impl StartingPoint {
    /// Exactly `base`.
    pub fn new(base: CommitId, patches: PathBuf) -> Self {
        Self { base, files: None, source: None, rolls_back: false, patches }
    }
}

/// What an agent left.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Work {
    /// The files of a throwaway checkout. Work in a worktree stays there.
    pub tree: Option<TreeId>,
    /// The agent that finished.
    pub agent: AgentName,
    pub(crate) step: Step,
    pub(crate) reply: String,
}

impl Work {
    /// The agent's last words.
    pub fn reply(&self) -> &str {
        &self.reply
    }

    /// The answer of a step that was [expecting](px_agents::Task::expecting) one.
    pub fn answer<T: DeserializeOwned>(&self) -> Result<T> {
        px_agents::parse_answer(&self.reply).map_err(|problem| {
            let agent = self.agent.clone();
            px_agents::Error::Unreadable { agent, step: self.step, problem: problem.to_string() }
                .into()
        })
    }
}

//! The user's choices for one command on a mission.

use std::sync::Arc;

use px_agents::{AgentName, Launcher, Step};

use super::repository::Repository;
use crate::Result;
use crate::shared::method::Method;

/// The user's choices for one command.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The agent for every step that writes.
    pub agent: Option<AgentName>,
    /// The agent that implements, over `agent`.
    pub implementer: Option<AgentName>,
    /// The agent that reviews.
    pub reviewer: Option<AgentName>,
    /// Takes the place of the implementer, up to the first review.
    pub method: Option<Arc<dyn Method>>,
    /// Protected or restricted paths that the mission may change, from now on.
    pub allow: Vec<String>,
    /// Start no agent unless the gate passes on the base.
    pub require_green_base: bool,
    /// Have no agent write a plan. The request stands for it.
    pub quick: bool,
}

impl Options {
    pub(crate) fn pinned(&self, step: Step) -> Option<&AgentName> {
        match step {
            Step::Review => self.reviewer.as_ref(),
            Step::Active => self.implementer.as_ref().or(self.agent.as_ref()),
            _ => self.agent.as_ref(),
        }
    }

    /// Fails unless each of `steps` has an agent, and gives the launcher.
    pub(crate) fn launcher_for(&self, project: &Repository, steps: &[Step]) -> Result<Launcher> {
        let launcher = project.launcher()?;
        steps.iter().try_for_each(|step| launcher.ensure_installed(*step, self.pinned(*step)))?;
        Ok(launcher)
    }
}

/// How to land.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IntegrateOptions {
    /// Leave out the gates of `config/integration-pipelines.json`. The verification command runs.
    pub no_integration_gates: bool,
    /// The message of the commit, in place of the agent's.
    pub message: Option<String>,
    /// Add a `Signed-off-by` line in the user's name.
    pub signoff: bool,
    /// Land the agent's own commits one by one, as `missions.keepCommits` does.
    pub keep_commits: bool,
    /// Land through a pull request, which the forge merges. The base is never pushed.
    pub pull_request: bool,
    /// Do not wait for a pull request that cannot be merged yet. The mission stays approved.
    pub no_wait: bool,
}

use px_agents::{Access, AgentName, Step};
use px_git::Repo;
use px_review::{AgentStep, render};
use serde_json::json;

use crate::Result;
use crate::shared::records::Records;

/// What an agent is sent to do.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) step: Step,
    pub(super) text: String,
    /// The results in the repositories that this one depends on.
    pub(super) earlier: String,
    pub(super) may_write: bool,
    pub(super) agent: Option<AgentName>,
    pub(super) reviewer: Option<AgentName>,
}

impl Request {
    /// What the agent in `repo`, which is called `name`, is asked.
    pub(super) fn step(&self, repo: &Repo, name: &str) -> Result<AgentStep> {
        let values = json!({"name": name, "request": self.text, "earlier": self.earlier, "may_write": self.may_write});
        let mut step = AgentStep::new(
            self.step,
            render(include_str!("../../prompts/ecosystem/survey.md"), values)?,
        );
        step.task.access = if self.may_write { Access::Write } else { Access::ReadOnly };
        step.task.pinned.clone_from(&self.agent);
        step.task.transcripts = Some(Records::of(repo, "dispatch").file("transcripts"));
        Ok(step)
    }
}

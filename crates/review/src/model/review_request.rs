//! What a workflow wants of a review, and who gives it.

use std::ffi::OsString;
use std::path::PathBuf;

use px_agents::{AgentName, Step};
use px_git::RepoPath;

use super::agent_step::AgentStep;
use super::verdict::Strictness;

/// What a workflow wants of a review.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviewRequest {
    /// What the change is for: a section of the prompt, with its untrusted parts fenced.
    pub brief: String,
    /// Several reviewers, in place of one.
    pub panel: Option<Panel>,
    /// Which findings block.
    pub strictness: Strictness,
    /// The reviewer that the user asked for.
    pub pinned: Option<AgentName>,
    /// The reviewer to try first where the operator has set no pool.
    pub favourite: Option<AgentName>,
    /// Variables for the reviewer.
    pub vars: Vec<(String, OsString)>,
    /// Variables that name a path, which is given inside the reviewer's own checkout.
    pub path_vars: Vec<(String, RepoPath)>,
    /// The folder for transcripts.
    pub transcripts: Option<PathBuf>,
}

impl ReviewRequest {
    /// The step that asks `prompt` of a reviewer in `role`.
    pub(crate) fn step(&self, role: &str, prompt: String) -> AgentStep {
        let mut step = AgentStep::new(Step::Review, prompt);
        step.task.pinned.clone_from(&self.pinned);
        step.task.favourite.clone_from(&self.favourite);
        step.task.transcripts.clone_from(&self.transcripts);
        step.task.vars.clone_from(&self.vars);
        step.task.vars.push(("PX_ROLE".into(), role.into()));
        step.path_vars.clone_from(&self.path_vars);
        step
    }
}

/// One reviewer's point of view.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Role {
    /// Its name in the report, and in `PX_ROLE`.
    pub name: String,
    /// What it looks for.
    pub focus: String,
}

impl Role {
    /// A role called `name`, whose reviewer looks for `focus`.
    pub fn new(name: &str, focus: &str) -> Self {
        Self { name: name.to_owned(), focus: focus.trim().to_owned() }
    }
}

/// Who reviews, and by which rules.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Panel {
    /// The roles; by default `security`, `qa` and `arch`.
    pub roles: Vec<Role>,
    /// The project's rule files, each with its text.
    pub rules: Vec<(String, String)>,
}

impl Default for Panel {
    fn default() -> Self {
        let roles = [
            ("security", include_str!("../../prompts/roles/security.md")),
            ("qa", include_str!("../../prompts/roles/qa.md")),
            ("arch", include_str!("../../prompts/roles/arch.md")),
        ];
        Self {
            roles: roles
                .map(|(name, focus)| Role { name: name.into(), focus: focus.into() })
                .into(),
            rules: Vec::new(),
        }
    }
}

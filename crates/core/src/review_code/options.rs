//! What the user asks of a review.

use px_agents::AgentName;

/// What to review, and with whom.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which changes.
    pub scope: Scope,
    /// The branch to compare with, in place of the primary one.
    pub base: Option<String>,
    /// The agent for every role.
    pub reviewer: Option<AgentName>,
    /// The agent that fixes.
    pub agent: Option<AgentName>,
}

/// Which changes to review.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// What the branch has that its base lacks.
    #[default]
    Branch,
    /// What is staged.
    Staged,
    /// What is not staged, untracked files included.
    Working,
    /// A revision, for all that came after it; a range; or a path, for that part of the branch.
    Named(String),
}

impl From<&str> for Scope {
    fn from(text: &str) -> Self {
        match text {
            "staged" => Self::Staged,
            "working" => Self::Working,
            other => Self::Named(other.to_owned()),
        }
    }
}

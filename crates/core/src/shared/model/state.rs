//! The states of a task and its mission.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How far a mission has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// A task that no mission has begun.
    #[default]
    Backlog,
    /// It has a branch and a worktree, and its plan is not filled in.
    Draft,
    /// Its plan is ready.
    Refined,
    /// An agent has worked on it.
    Active,
    /// It passed its checks and gates, and waits for a review.
    Review,
    /// It may land.
    Approved,
    /// It has landed.
    Done,
    /// It has landed, and a later commit has reverted that.
    Reverted,
    /// px cannot read its record, so how far it has come is not known.
    Damaged,
}

impl State {
    /// Its name in JSON and in messages.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Backlog => "backlog",
            Self::Draft => "draft",
            Self::Refined => "refined",
            Self::Active => "active",
            Self::Review => "review",
            Self::Approved => "approved",
            Self::Done => "done",
            Self::Reverted => "reverted",
            Self::Damaged => "damaged",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

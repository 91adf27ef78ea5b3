//! A backmerge's progress between two decisions.

use std::fmt;

use px_git::CommitId;

/// How far a run is with its next decision.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Stage {
    /// The work on a commit starts.
    Begun { commit: CommitId, subject: String },
    /// There is a candidate for it, which is judged next. Only an attended run says so.
    Proposed { candidate: CommitId },
    /// The run waits until it is no longer paused.
    Paused,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Begun { commit, subject } => write!(f, "working on {} {subject}", commit.short()),
            Self::Proposed { .. } => f.write_str("checking the candidate"),
            Self::Paused => f.write_str("paused"),
        }
    }
}

//! Whether a target has a commit, and how that is known.

use serde::{Deserialize, Serialize};

use crate::CommitId;

/// Why a commit counts as present.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum Evidence {
    /// The target has the commit itself in its history.
    Ancestor,
    /// A `cherry picked from commit` line names it, or the merge that brought it in.
    Trailer,
    /// A target commit has the same patch, white space included, at the same place.
    PatchId,
    /// A target commit changes the same lines at the same place, under other context.
    SameLines,
    /// A target commit has its author and date, and its subject or most of its change.
    Metadata,
    /// A target commit has its subject, and nearly all of its change.
    SameSubject,
    /// Picking it changes nothing.
    EmptyPick,
}

impl std::fmt::Display for Evidence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Ancestor => "ancestor",
            Self::Trailer => "trailer",
            Self::PatchId => "patch-id",
            Self::SameLines => "same-lines",
            Self::Metadata => "metadata",
            Self::SameSubject => "same-subject",
            Self::EmptyPick => "empty-pick",
        })
    }
}

/// Whether the target has a commit's change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Presence {
    /// Nothing shows that it does.
    Missing,
    /// It does.
    Present {
        /// How that is known.
        evidence: Evidence,
        /// The target commit that holds the change.
        by: CommitId,
    },
    /// It took the change, and later undid it.
    Reverted {
        /// The target commit that took it.
        taken: CommitId,
        /// The target commit that undid it, or the merge that dropped it.
        by: CommitId,
    },
    /// A target commit says that it was picked from it, and changes nothing.
    OnlyNamed {
        /// That commit.
        by: CommitId,
    },
}

impl Presence {
    /// Whether the target has the change now.
    pub fn is_present(&self) -> bool {
        matches!(self, Self::Present { .. })
    }
}

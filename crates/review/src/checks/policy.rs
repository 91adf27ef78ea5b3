//! What a candidate must pass.

use std::sync::Arc;

use px_git::CommitId;

use crate::model::{Check, Gate, PathSet, ReviewRequest};
use crate::workspace::AuthorWorktree;

/// What a candidate must pass, in this order. It comes from the user's side.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Checks on its content.
    pub checks: Vec<Arc<dyn Check>>,
    /// The paths at which the user has asked for a change. Anywhere else, it may not add a link out
    /// of the repository or a submodule commit that cannot be fetched, or take back others' work.
    pub asked_for: PathSet,
    /// The paths that may hold secrets. One in `asked_for` may hold any but the operator's own.
    pub fixtures: PathSet,
    /// The commit of the base on which the work began, if it may have come to another since.
    pub began_on: Option<CommitId>,
    /// Commands, of which the first to fail ends the round.
    pub gates: Vec<Gate>,
    /// Where the gates run; by default, in a throwaway checkout.
    pub workplace: Option<AuthorWorktree>,
    /// What the gates run on.
    pub gated: Gated,
    /// The review, unless there is to be none.
    pub review: Option<ReviewRequest>,
}

/// What the gates of a round run on. Unless that is the candidate, the candidate lands only in a way
/// that runs them on the tree which the branch moves to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gated {
    /// The candidate.
    #[default]
    Candidate,
    /// The commit that it is expected to land as, so that the landing need not run them again.
    Expected(CommitId),
    /// Nothing. They are left to the landing.
    Later,
}

impl Policy {
    /// Whether a candidate that passed has passed the gates too.
    pub(crate) fn gates_the_candidate(&self) -> bool {
        self.gates.is_empty() || self.gated == Gated::Candidate
    }
}

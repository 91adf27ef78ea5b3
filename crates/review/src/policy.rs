//! What a candidate must pass.

use std::sync::Arc;

use crate::{AuthorWorktree, Check, Gate, ReviewRequest};

/// What a candidate must pass, in this order. It comes from the user's side.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Checks on its content.
    pub checks: Vec<Arc<dyn Check>>,
    /// Commands, of which the first to fail ends the round.
    pub gates: Vec<Gate>,
    /// Where the gates run; by default, in a throwaway checkout.
    pub workplace: Option<AuthorWorktree>,
    /// The review, unless there is to be none.
    pub review: Option<ReviewRequest>,
}

//! The evidence that a change may land.

use crate::checks::Policy;
use crate::ledger::Ledger;
use crate::model::Candidate;

/// A candidate that has passed a round. Only a round makes one, and one lands at most once.
pub(crate) struct Verified {
    pub(crate) candidate: Candidate,
    pub(crate) ledger: Ledger,
    /// What it was held to.
    pub(crate) policy: Policy,
    pub(super) _by_a_round: (),
}

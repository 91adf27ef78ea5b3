//! The evidence that a change may land.

use super::proposer::Round;
use crate::checks::Policy;
use crate::ledger::Ledger;
use crate::model::{Candidate, GateRun, Review};

/// A candidate with its evidence. Only the loop makes one, and one lands at most once.
///
/// ```compile_fail
/// fn twice(verified: px_review::Verified) -> [px_review::Verified; 2] {
///     [verified.clone(), verified]
/// }
/// ```
pub struct Verified {
    pub(crate) candidate: Candidate,
    pub(crate) evidence: Evidence,
    pub(crate) ledger: Ledger,
    /// What it was held to.
    pub(crate) policy: Policy,
}

/// What a candidate passed, beyond its checks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evidence {
    /// The runs of its gates.
    pub gates: Vec<GateRun>,
    /// Its review, unless it needed none.
    pub review: Option<Review>,
}

impl Verified {
    /// The change.
    pub fn candidate(&self) -> &Candidate {
        &self.candidate
    }

    /// Why it may land.
    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }
}

/// How the loop ended.
#[non_exhaustive]
pub struct Judgement {
    /// The candidate that passed, if one did.
    pub verified: Option<Verified>,
    /// The last round.
    pub last: Round,
}

impl Judgement {
    pub(crate) fn of((last, policy): (Round, Policy), ledger: &Ledger) -> Self {
        let passed = last.candidate.clone().filter(|_| last.objections.is_empty());
        let verified = passed.map(|candidate| Verified {
            candidate,
            evidence: Evidence { gates: last.gates.clone(), review: last.review.clone() },
            ledger: ledger.clone(),
            policy,
        });
        Self { verified, last }
    }
}

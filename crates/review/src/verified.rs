//! The evidence that a change may land.

use crate::{Candidate, GateRun, Ledger, Policy, Review, Round};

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

/// Why a change may land.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Evidence {
    /// This tree, on this base, passed its checks, these gates and this review.
    Passed { gates: Vec<GateRun>, review: Option<Review> },
    /// A person merged it on the forge, whose branch is now the candidate.
    MergedOnForge,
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
            evidence: Evidence::Passed { gates: last.gates.clone(), review: last.review.clone() },
            ledger: ledger.clone(),
            policy,
        });
        Self { verified, last }
    }
}

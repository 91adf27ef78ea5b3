//! What a candidate must pass.

use std::sync::Arc;

use px_git::CommitId;

use crate::model::{Check, Gate, OwnFiles, PathSet, ReviewRequest, Waivers};

/// What a candidate must pass, in this order. It comes from the user's side.
#[derive(Clone)]
#[non_exhaustive]
pub struct Policy {
    /// Checks on its content.
    pub checks: Vec<Arc<dyn Check>>,
    /// The paths at which the user has asked for a change. Anywhere else, it may not add a link out
    /// of the repository or a submodule commit that cannot be fetched, or take back others' work.
    pub asked_for: PathSet,
    /// The paths that may hold secrets. One in `asked_for` may hold any but the operator's own.
    pub fixtures: PathSet,
    /// The message that it will land with, if that is not its commit's. It may hold no secret.
    pub message: Option<String>,
    /// Whether each of its commits is shown to others. Then none may hold a secret.
    pub shows_commits: bool,
    /// The commit of the base on which the work began, if it may have come to another since.
    pub began_on: Option<CommitId>,
    /// Whether the user's commit hooks judge it, as one commit.
    pub runs_hooks: bool,
    /// Its gates.
    pub gates: Gates,
    /// What the gates run on.
    pub gated: Gated,
    /// The review, unless there is to be none.
    pub review: Option<ReviewRequest>,
    /// Where there is to be none, the review that it gets after all if its proof has findings.
    pub review_of_findings: Option<ReviewRequest>,
    /// Whether it lands only with a [person's approval](crate::Goal::ApprovedByPerson) of this very change.
    pub needs_person: bool,
    /// Who may waive a finding of its proof.
    pub waivers: Waivers,
    /// Whether its proof takes each hunk back in turn, to see which no test notices.
    pub tries_hunks: bool,
    /// The files that the workflow itself writes. An approval holds whatever happens to them.
    pub own_files: OwnFiles,
}

/// The commands that a candidate is held to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Gates {
    /// Each must pass, and the first to fail ends the round. With none, no agent's change lands.
    MustPass(Vec<Gate>),
    /// All run, and the proposer [examines](crate::Proposer::examine) how they end. It is for work
    /// on a base whose tests fail, or that is to make one fail.
    Examined(Vec<Gate>),
    /// The user has said that the repository has no tests.
    NoTests,
}

/// What the gates of a round run on. Unless that is the candidate, the candidate lands only in a way
/// that runs them on the tree which the branch moves to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gated {
    /// The candidate.
    Candidate,
    /// The commit that it is expected to land as, so that the landing need not run them again.
    Expected(CommitId),
    /// Nothing. They are left to the landing.
    Later,
}

impl Policy {
    /// These gates and this review, with the checks that every candidate gets.
    pub fn new(gates: Gates, review: Option<ReviewRequest>) -> Self {
        Self {
            checks: Vec::new(),
            asked_for: PathSet::default(),
            fixtures: PathSet::default(),
            message: None,
            shows_commits: false,
            began_on: None,
            runs_hooks: false,
            review_of_findings: None,
            needs_person: false,
            waivers: Waivers::default(),
            tries_hunks: false,
            gated: Gated::Candidate,
            own_files: OwnFiles::default(),
            gates,
            review,
        }
    }

    /// Whether a candidate that passed has passed the gates too.
    pub(crate) fn gates_the_candidate(&self) -> bool {
        self.gates.all().is_empty() || self.gated == Gated::Candidate
    }
}

impl Gates {
    /// The commands.
    pub fn all(&self) -> &[Gate] {
        match self {
            Self::MustPass(gates) | Self::Examined(gates) => gates,
            Self::NoTests => &[],
        }
    }

    /// Whether an agent's change may land with these.
    pub fn suffice(&self) -> bool {
        matches!(self, Self::NoTests) || !self.all().is_empty()
    }
}

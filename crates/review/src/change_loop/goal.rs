//! How far a change is to go, and how far it came.

use px_git::BranchName;

use crate::attempt::{Receipt, Round};
use crate::landing::{CheckedOut, QueueRequest};

/// How far a change is to go.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Goal {
    /// Past its checks and gates.
    Checked,
    /// Past those, and the review that its policy asks for.
    Approved,
    /// Past its checks and gates, with a person's word in place of a review. That closes people's
    /// objections.
    ApprovedByPerson,
    /// Onto a branch. It is reviewed unless it is the very change that was last approved.
    Landed(Destination),
}

/// Where a change lands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Destination {
    /// On this branch, which must still be at the candidate's base.
    Branch(BranchName, CheckedOut),
    /// In the queue of a branch, together with any other changes that wait there.
    Queue(QueueRequest),
    /// On a forge, by the forge's own rules. The proposer pushes the commit when it is
    /// [announced](crate::Proposer::announce), and says in its next proposal what came of that.
    Forge,
}

/// How far a change came.
#[derive(Clone, Debug)]
#[expect(clippy::exhaustive_enums, reason = "a caller must handle each")]
pub enum Outcome {
    /// To its goal.
    Reached(Receipt),
    /// This round was its last, and says what stands against it.
    Refused(Round),
    /// Its proposer has [nothing more to propose](crate::Proposal::Nothing).
    Left,
}

impl Outcome {
    /// The receipt, or else the round that was refused.
    pub fn reached(self) -> Result<Receipt, Box<Round>> {
        match self {
            Self::Reached(receipt) => Ok(receipt),
            Self::Refused(round) => Err(round.into()),
            Self::Left => Err(Box::default()),
        }
    }
}

//! One round, from a proposal to its evidence.

mod findings;
mod proposer;
mod round;
mod verified;

pub use self::proposer::{Proposal, Proposer, Receipt, Round};
pub(crate) use self::round::{Aim, Failure, Judged, Rounds};
pub(crate) use self::verified::Verified;

//! One round, from a proposal to its evidence.

mod proposer;
mod round;
mod verified;

pub use self::proposer::{Examination, Proposal, Proposer, Round};
pub(crate) use self::round::Rounds;
pub use self::verified::{Evidence, Judgement, Verified};

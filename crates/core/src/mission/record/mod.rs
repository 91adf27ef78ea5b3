//! What is stored of a mission, and its plan.

pub(crate) mod plan;
pub(crate) mod restrictions;
pub(crate) mod stored;
mod summary;

pub(crate) use self::stored::{
    Disposition, LEDGER, Landing, MESSAGES, Progress, Proposed, Record, ReviewRound, STATE,
};
pub(crate) use self::summary::PERSON;
pub use self::summary::{Summary, Working};

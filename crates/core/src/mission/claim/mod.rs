//! One mission, with its worktree and its files: to look at, or locked for this process.

pub(crate) mod bookkeeping;
pub(crate) mod checkpoint;
pub(crate) mod gates;
mod locked;
pub(crate) mod message;
mod pacing;
pub(crate) mod progress;
mod view;
pub(crate) mod worktree;

pub use self::checkpoint::NewCheckpoint;
pub(crate) use self::gates::Pipelines;
pub(crate) use self::locked::Claim;
pub(crate) use self::pacing::{Pacing, Slot};
pub(crate) use self::progress::PERSON;
pub(crate) use self::view::MissionView;

//! One mission, with its worktree and its files: to look at, or locked for this process.

pub(crate) mod bookkeeping;
pub(crate) mod checkpoint;
pub(crate) mod gates;
pub(crate) mod interrupt;
mod locked;
pub(crate) mod message;
mod pacing;
mod page;
pub(crate) mod progress;
mod view;
pub(crate) mod worktree;

pub use self::checkpoint::NewCheckpoint;
pub(crate) use self::gates::Pipelines;
pub(crate) use self::locked::Claim;
pub(crate) use self::pacing::{Pacing, Slot};
pub use self::page::Page;
pub(crate) use self::view::MissionView;

//! One mission that this process has locked, with its worktree and its files.

pub(crate) mod bookkeeping;
pub(crate) mod checkpoint;
mod claim;
pub(crate) mod gates;
pub(crate) mod message;
pub(crate) mod progress;
mod slot;
pub(crate) mod worktree;

pub use self::checkpoint::NewCheckpoint;
pub(crate) use self::claim::Session;
pub(crate) use self::gates::Pipelines;
pub(crate) use self::progress::PERSON;
pub(crate) use self::slot::Slot;

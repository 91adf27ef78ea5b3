//! From a request to an approval: `draft`, then `active`, which goes through `submission`.

pub(crate) mod active;
pub(crate) mod draft;
pub(crate) mod implement;
pub(crate) mod rebase;
pub(crate) mod revert;
pub(crate) mod submission;
pub(crate) mod takeover;

pub(crate) use self::submission::{Stage, Submission};

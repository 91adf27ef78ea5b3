//! From an approval to a commit on the base: `integrate`, then `cleanup`.

pub(crate) mod cleanup;
pub(crate) mod hooks;
pub(crate) mod integrate;
pub(crate) mod notes;
pub(crate) mod pull_request;
mod series;

pub use self::integrate::Preview;

//! From an approval to a commit on the base: `integrate`, then `cleanup`.

pub(crate) mod cleanup;
pub(crate) mod integrate;
mod local;
pub(crate) mod notes;
mod proposal;
pub(crate) mod pull_request;
mod rewording;
mod series;

pub use self::integrate::Preview;

//! The landing queue of a branch, which every px process on the repository shares.
//!
//! There is no server. Each change waits in the process that owns it, and the first that waits leads
//! a batch: it stacks the others on its own, gates the stack, and lands the part that passes. An owner
//! that finds its entry gone asks git whether it has landed.

mod entry;
mod leader;
mod member;
mod request;
mod stack;
mod store;
mod turn;

pub(crate) use self::member::{Outcome, land};
pub use self::request::QueueRequest;
pub use self::store::{Arrival, Queue};

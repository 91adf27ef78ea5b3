//! Moving a branch, for one change or for a batch.

pub(crate) mod publishing;
pub(crate) mod queue;
mod retries;
pub(crate) mod series;
pub(crate) mod together;

pub use self::publishing::{CheckedOut, Landing};
pub(crate) use self::queue::Outcome;
pub use self::queue::{Arrival, Queue, QueueRequest};
pub use self::retries::Retries;

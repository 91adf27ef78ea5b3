//! Moving a branch, for one change or for a batch.

pub(crate) mod batch;
mod bisection;
pub mod landings;
pub(crate) mod publishing;
pub(crate) mod queue;
mod retries;
pub(crate) mod series;

pub use self::publishing::CheckedOut;
pub(crate) use self::publishing::Landing;
pub use self::queue::{Arrival, Queue, QueueRequest};
pub use self::retries::Retries;

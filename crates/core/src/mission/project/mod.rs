//! The repository as missions see it, and finding the missions and tasks in it.

pub(crate) mod fork;
pub(crate) mod issue;
pub(crate) mod landed;
pub(crate) mod log;
mod options;
pub(crate) mod repository;
pub(crate) mod schedule;
pub(crate) mod stats;
pub(crate) mod subject;
mod turns;

pub use self::log::LogEntry;
pub use self::options::{IntegrateOptions, Options};
pub(crate) use self::repository::{Recorded, Repository};
pub(crate) use self::schedule::Entry;
pub use self::schedule::{LeftTask, Schedule};
pub use self::stats::{AgentStats, stats};
pub(crate) use self::subject::IfDone;
pub(crate) use self::turns::Turn;

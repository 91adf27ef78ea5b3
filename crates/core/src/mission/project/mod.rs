//! The repository as missions see it, and finding the missions and tasks in it.

pub(crate) mod fork;
pub(crate) mod inbox;
pub(crate) mod issue;
pub(crate) mod landed;
pub(crate) mod log;
mod options;
pub(crate) mod repository;
pub(crate) mod reverts;
pub(crate) mod schedule;
pub(crate) mod spending;
pub(crate) mod stats;
pub(crate) mod subject;
mod totals;
mod turns;

pub use self::log::LogEntry;
pub use self::options::{IntegrateOptions, Options};
pub(crate) use self::repository::{Recorded, Repository};
pub(crate) use self::schedule::Entry;
pub use self::schedule::{LeftTask, Schedule};
pub(crate) use self::subject::IfDone;
pub use self::totals::{AgentStats, Cost, Grouping, costs, stats};
pub(crate) use self::turns::Turn;

//! Missions: one piece of work, from a sentence or a task to one commit on its base.
//!
//! A [`Project`] is a repository with its settings. It drafts missions, reports on them, and runs
//! many at once. A [`Mission`] is one of them, locked for this process and ready for its next step.

mod api;
mod claim;
mod forge;
mod land;
mod project;
mod record;
mod run;
mod session;
mod upkeep;
mod view;
mod watch;
mod work;

pub use self::api::{Mission, Project};
pub(crate) use self::claim::Pipelines;
pub use self::claim::{NewCheckpoint, Page};
pub use self::land::Preview;
pub use self::project::{
    AgentStats, Cost, Grouping, IntegrateOptions, LeftTask, LogEntry, Options, Schedule, costs,
    stats,
};
pub use self::record::{Summary, Working};
pub use self::run::{MissionResult, RunOptions};
pub use self::upkeep::{Cleaned, ReviewSetup, Setup, Trial, UndoOptions};
pub use self::view::{Card, Revision};
pub use self::watch::{Standing, WatchOptions, Watched};
pub use crate::shared::error::MissionError;
pub use crate::shared::model::{InvalidSlug, Slug, State};
pub use crate::shared::settings::{Config, Provider, Setting};

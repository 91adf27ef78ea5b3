//! Missions: one piece of work, from a sentence or a task to one commit on its base.
//!
//! A [`Project`] is a repository with its settings. It drafts missions, reports on them, and runs
//! many at once. A [`Mission`] is one of them, locked for this process and ready for its next step.

mod action;
mod active;
mod api;
mod board;
mod bookkeeping;
mod checkpoint;
mod clean;
mod cleanup;
mod draft;
mod forge;
mod fork;
mod gates;
mod hooks;
mod implement;
mod inspect;
mod integrate;
mod issue;
mod landed;
mod log;
mod message;
mod notes;
mod notify;
mod options;
mod plan;
mod progress;
mod pull_request;
mod rebase;
mod record;
mod repair;
mod repository;
mod restrictions;
mod run;
mod schedule;
mod series;
mod session;
mod setup;
mod slot;
mod stats;
mod status;
mod subject;
mod submission;
mod summary;
mod takeover;
mod tell;
mod turns;
mod worktree;

pub use self::api::{Mission, Project};
pub use self::board::{Card, Revision};
pub use self::checkpoint::NewCheckpoint;
pub use self::clean::Cleaned;
pub(crate) use self::gates::Pipelines;
pub use self::integrate::Preview;
pub use self::log::LogEntry;
pub use self::options::{IntegrateOptions, Options};
pub use self::run::{Ran, RunOptions};
pub use self::schedule::{LeftTask, Schedule};
pub use self::setup::{ReviewSetup, Setup, Trial};
pub use self::stats::{AgentStats, stats};
pub use self::summary::Summary;
pub use crate::shared::error::MissionError;
pub use crate::shared::model::{InvalidSlug, Slug, State};
pub use crate::shared::settings::{Config, Provider, Setting};

//! Launch, supervise and fail over between coding agents.
//!
//! A [`Launcher`] takes a [`Task`], chooses an agent from the [`Registry`], runs it as a
//! supervised [`process`], and hands the task to another when the first hits a usage limit.
//! Nothing here prints, or reads the environment or the clock: see [`Host`].

mod adapter;
mod agent;
mod answer;
mod blocklist;
mod built_in;
mod confine;
mod digest;
mod environment;
mod error;
mod event;
mod host;
mod hour;
mod in_process;
mod launcher;
mod limit;
mod meter;
mod model_choice;
mod models;
mod name;
mod offer;
mod output;
mod pool;
pub mod process;
mod registry;
mod remote;
mod run;
pub mod sandbox;
mod selection;
mod step;
pub mod store;
mod task;
pub mod text;
mod turn;
mod watchdog;
mod worker_settings;

pub use agent::Agent;
pub use answer::{UnreadableAnswer, parse_answer, prose_of};
pub use async_trait::async_trait;
pub use blocklist::{Block, Blocklist, BlocklistFile};
pub use confine::Sandbox;
pub use digest::digest;
pub use environment::Environment;
pub use error::{Error, Result, Unavailable};
pub use event::{Event, EventKind, Observer, Usage};
pub use host::{Clock, Host};
pub use hour::{Hour, InvalidHour};
pub use in_process::InProcessAgent;
pub use launcher::{Launcher, Recorder};
pub use limit::Diagnosis;
pub use meter::{Allowance, Meter, OverBudget, Scope, Spent, Used};
pub use model_choice::ModelChoice;
pub use models::{ModelSetting, Models};
pub use name::{AgentName, Family};
pub use offer::{Absence, Offer, Offers};
pub use pool::Pools;
pub use registry::{AgentsFile, Registry};
pub use remote::{Remote, TurnOrder, TurnReport};
pub use step::{Access, Step};
pub use task::{Conversation, Reply, Task};
pub use tokio_util::sync::CancellationToken;
pub use worker_settings::{Tls, WorkerSettings};

//! Carrying the commits that one branch lacks over from another.
//!
//! [`Plan::new`] finds out what git can, and changes nothing. [`Plan::run`] then takes each commit
//! through the loop: git's pick first, an agent only where that fails. Only the work branch moves.
//! A [`Request`] adds several targets, and the forge.

mod account;
mod adapt;
mod branches;
mod brief;
mod bump;
mod carrier;
mod carry;
mod clean_picks;
mod companions;
mod config;
mod docs;
mod folder;
mod forecast;
mod forecaster;
mod hand;
mod history;
mod kind;
mod labels;
mod memory;
mod merges;
mod mergiraf;
mod message;
mod options;
mod phrases;
mod plan;
mod planned;
mod proposal;
mod publish;
mod pulls;
mod regenerate;
mod report;
mod request;
mod resolutions;
mod resolve;
mod run;
mod select;
mod settle;
mod setup;
mod steering;
mod target;
mod target_name;
mod triage;
mod with_prerequisites;

pub use self::branches::{Branch, Branches};
pub use self::config::Config;
pub use self::forecast::Forecast;
pub use self::forecaster::Forecaster;
pub use self::history::{PastRun, RunState, history};
pub use self::options::Options;
pub use self::plan::Plan;
pub use self::request::Request;
pub use self::steering::Steering;
pub use self::target::Target;
pub use crate::shared::error::BackmergeError;
pub use crate::shared::model::{
    Candidate, Decided, Decision, Method, Price, Reason, RunEvent, Stage, Summary, Unknown,
};

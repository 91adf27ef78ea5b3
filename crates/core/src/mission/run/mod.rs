//! Taking one mission or many through their stages.

pub(crate) mod action;
pub(crate) mod many;
pub(crate) mod notify;

pub(crate) use self::action::Action;
pub use self::many::{MissionResult, RunOptions};

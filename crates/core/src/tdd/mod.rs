//! Test-first work, one slice at a time. px enforces each phase's boundary and runs the tests
//! itself, in a checkout that no agent writes to.

mod api;
mod boundary;
mod coverage;
mod implementation;
mod inline;
mod layout;
mod ollama;
mod options;
mod outcome;
mod phase;
mod planning;
mod prompt;
mod proof;
mod query;
mod record;
mod run;
mod settings;
mod slice;
mod specmap;
mod ticket;
mod trust;

pub use self::api::{Progress, Tdd, TestFirst};
pub use self::coverage::Coverage;
pub use self::options::Options;
pub use self::record::Slice;
pub use self::specmap::{Scenario, SpecMap, specmap};
pub use self::trust::trust;
pub use crate::shared::error::TddError;

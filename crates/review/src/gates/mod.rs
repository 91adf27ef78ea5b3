//! Running gates, remembering their results, and finding whose fault a failure is.

pub(crate) mod base_gate;
pub(crate) mod gate_trial;
pub(crate) mod gating;
mod job_site;
pub(crate) mod result_cache;

pub use self::gate_trial::GateTrial;
pub(crate) use self::gating::{Extent, OnFailure};
pub use self::job_site::{JobSite, Watcher};

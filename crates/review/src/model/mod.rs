//! The plain values that all other parts pass around.

mod agent_step;
mod assignment;
mod attention;
mod candidate;
mod census;
pub(crate) mod check;
mod error;
mod event;
mod gate;
mod gate_run;
mod objection;
pub(crate) mod prompt;
mod proof;
mod queue_place;
mod review;
mod review_request;
mod verdict;

pub use self::agent_step::AgentStep;
pub use self::assignment::{Assignment, StartingPoint, Work};
pub use self::attention::{Attention, AttentionKind};
pub use self::candidate::{Candidate, OwnFiles};
pub(crate) use self::census::{Census, Tally, TestEnding, TestId};
pub use self::check::{Check, ConflictMarkers, PathSet, ProtectedPaths};
pub use self::error::{Error, Result};
pub use self::event::Event;
pub use self::gate::Gate;
pub use self::gate_run::{BaseGate, GateRun};
pub use self::objection::{Objection, Source};
pub use self::prompt::render;
pub(crate) use self::proof::some_of;
pub use self::proof::{
    FindingKind, FindingWaiver, NewTests, OwnTests, Proof, ProofFinding, TestCounts, Waivers,
};
pub use self::queue_place::{QueuePlace, QueueStage};
pub use self::review::Review;
pub use self::review_request::{Panel, ReviewRequest, Role};
pub use self::verdict::{
    Decision, Finding, InvalidSeverity, Severity, Strictness, Verdict, Waived,
};

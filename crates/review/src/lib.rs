//! The loop that checks and reviews an agent's change before a branch moves.
//!
//! ```text
//! propose ──► check ──► review ──► land
//!    ▲          │          │
//!    └── fix ◄──┴──────────┘
//! ```
//!
//! A workflow opens a [`Change`] in a [`ChangeLoop`], and [advances](Change::advance) it to a [`Goal`].
//! Its [`Proposer`] says what it wants of an agent, and gives the [`Policy`] that the result must pass.
//! The loop runs the agents and gates, writes what happens in the change's [`Ledger`], and moves the
//! branch.

mod agent;
mod attempt;
mod change_loop;
mod checks;
mod gates;
mod landing;
mod ledger;
mod model;
mod proof;
mod reviewing;
mod workspace;

pub use self::agent::{HandEdit, fix_prompt};
pub use self::attempt::{Proposal, Proposer, Receipt, Round};
pub use self::change_loop::{
    Answer, Change, ChangeLoop, Destination, Goal, Outcome, Runner, Setup,
};
pub use self::checks::{Gated, Gates, Policy, Secrets};
pub use self::gates::{GateTrial, JobSite, Watcher};
pub use self::landing::{Arrival, CheckedOut, Queue, QueueRequest, Retries, landings};
pub use self::ledger::{Approval, Budget, EarlierReview, FromPerson, History, Ledger, Waiver};
pub use self::model::{
    AgentStep, Assignment, Attention, AttentionKind, BaseGate, Candidate, Check, ConflictMarkers,
    Decision, Error, Event, Finding, FindingKind, FindingWaiver, Gate, GateRun, InvalidSeverity,
    NewTests, Objection, OwnFiles, OwnTests, Panel, PathSet, Proof, ProofFinding, ProtectedPaths,
    QueuePlace, QueueStage, Result, Review, ReviewRequest, Role, Severity, Source, StartingPoint,
    Strictness, TestCounts, Verdict, Waived, Waivers, Work, render,
};
pub use self::reviewing::{FindingId, Location, PanelFinding, PanelReport, Reviewer, Unconfirmed};
pub use self::workspace::job;
pub use self::workspace::{AuthorWorktree, Lease, Preparation, Purpose, Scratch};

//! The loop that checks and reviews an agent's change before a branch moves.
//!
//! ```text
//! propose ──► check ──► review ──► land
//!    ▲          │          │
//!    └── fix ◄──┴──────────┘
//! ```
//!
//! A workflow supplies a [`Proposer`], which says what it wants of an agent and gives the [`Policy`]
//! that the result must pass. The [`ChangeLoop`] runs the agents and gates, and writes what happens
//! in the change's [`Ledger`]. Only it makes a [`Verified`] change, and only that has a [`Landing`].

mod agent;
mod attempt;
mod change_loop;
mod checks;
mod gates;
mod landing;
mod ledger;
mod model;
mod reviewing;
mod workspace;

pub use self::agent::{HandEdit, fix_prompt, make_fix_round};
pub use self::attempt::{Evidence, Examination, Judgement, Proposal, Proposer, Round, Verified};
pub use self::change_loop::ChangeLoop;
pub use self::checks::{Gated, HookVerdict, Policy, Secrets};
pub use self::gates::{GateTrial, JobSite, Watcher};
pub use self::landing::{Arrival, CheckedOut, Landing, Queue, QueueRequest, Retries};
pub use self::ledger::{Approval, Budget, EarlierReview, History, Ledger, Waiver};
pub use self::model::{
    AgentStep, Assignment, Attention, AttentionKind, BaseGate, Candidate, Check, ConflictMarkers,
    Decision, Error, Event, Finding, Gate, GateRun, InvalidSeverity, Objection, Panel, PathSet,
    ProtectedPaths, QueuePlace, QueueStage, Result, Review, ReviewRequest, Role, Severity, Source,
    StartingPoint, Strictness, Verdict, Work, render,
};
pub use self::reviewing::{FindingId, Location, PanelFinding, PanelReport, Reviewer, Unconfirmed};
pub use self::workspace::job;
pub use self::workspace::{AuthorWorktree, Lease, Preparation, Purpose, Scratch};

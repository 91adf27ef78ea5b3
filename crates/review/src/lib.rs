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

mod agent_step;
mod assignment;
mod attention;
mod base_gate;
mod bisection;
mod briefing;
mod candidate;
mod change_loop;
mod check;
mod commit_hooks;
mod error;
mod event;
mod files_lock;
mod fix_round;
mod gate;
mod gate_run;
mod gate_trial;
mod gating;
mod hand_edit;
pub mod job;
mod job_site;
mod landing;
mod ledger;
mod objection;
mod panel;
mod passes;
mod policy;
mod prompt;
mod proposer;
mod pulse;
mod queue;
mod queue_place;
mod retries;
mod review;
mod review_request;
mod reviewer;
mod round;
mod secrets;
mod series;
mod soundness;
mod step;
mod together;
mod verdict;
mod verified;
mod waiver;
mod workspace;

pub use agent_step::AgentStep;
pub use assignment::{Assignment, StartingPoint, Work};
pub use attention::{Attention, AttentionKind};
pub use candidate::Candidate;
pub use change_loop::ChangeLoop;
pub use check::{Check, ConflictMarkers, PathSet, ProtectedPaths};
pub use commit_hooks::HookVerdict;
pub use error::{Error, Result};
pub use event::Event;
pub use fix_round::{fix_prompt, make_fix_round};
pub use gate::Gate;
pub use gate_run::{BaseGate, GateRun};
pub use gate_trial::GateTrial;
pub use hand_edit::HandEdit;
pub use job_site::{JobSite, Watcher};
pub use landing::{CheckedOut, Landing};
pub use ledger::{Approval, Budget, EarlierReview, History, Ledger, Waiver};
pub use objection::{Objection, Source};
pub use panel::{FindingId, Location, PanelFinding, PanelReport, Reviewer};
pub use policy::{Gated, Policy};
pub use prompt::render;
pub use proposer::{Examination, Proposal, Proposer, Round};
pub use queue::{Arrival, Queue, QueueRequest};
pub use queue_place::{QueuePlace, QueueStage};
pub use retries::Retries;
pub use review::Review;
pub use review_request::{Panel, ReviewRequest, Role};
pub use secrets::Secrets;
pub use verdict::{Decision, Finding, InvalidSeverity, Severity, Strictness, Verdict};
pub use verified::{Evidence, Judgement, Verified};
pub use waiver::Unconfirmed;
pub use workspace::{AuthorWorktree, Lease, Preparation, Purpose, Scratch};

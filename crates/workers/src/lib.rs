//! Agent steps and gates on other machines.
//!
//! ```text
//! px ── order ──► exchange (git) ──► worker
//!  │  ◄─ report ─                ◄──   ▲
//!  └──────── ids ──► Temporal ─────────┘
//! ```
//!
//! Each step is one standalone activity. Temporal queues it, notices when its worker is gone, and
//! gives it to another. It sees only ids: code, prompts and output travel as commits.
//!
//! A [`Fleet`] is the workers as one px sees them, and [`serve`] is a worker.

mod activity;
mod attempt;
mod blocking;
mod card;
mod clearing;
mod connection;
mod delivery;
mod error;
mod fleet;
mod journal;
mod messages;
mod roster;
mod submission;
mod worker;

pub use connection::API_KEY_VARIABLE;
pub use error::{Error, Result};
pub use fleet::Fleet;
pub use worker::{WorkerOptions, serve};

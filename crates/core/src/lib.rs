//! The px engine: missions, backmerges, code review, test-first work and work across repositories.
//!
//! A frontend builds one [`Context`], calls into a workflow's module, and renders the
//! [`Event`]s that come back. The engine never prints, prompts or exits, and it reads the
//! environment, the clock and the current folder only through its context.

pub mod backmerge;
#[cfg(feature = "clap")]
mod budget_flags;
pub mod doctor;
pub mod ecosystem;
pub mod frontend;
pub mod mission;
pub mod operator;
pub mod prove;
pub mod review_code;
pub mod schema;
mod shared;
pub mod tdd;
pub mod workers;

#[cfg(feature = "clap")]
pub use budget_flags::BudgetFlags;
pub use shared::context::{Asker, Choice, Context, Event, EventKind, Level, Question};
pub use shared::error::{Error, Result};
pub use shared::model::Exit;
pub use {px_agents as agents, px_forge as forge, px_git as git, px_review as review};

/// px's versioned state files, for a frontend that keeps some of its own.
pub mod journal {
    pub use crate::shared::records::{load, save};
}

/// A way of implementing that one workflow lends to another.
pub mod method {
    pub use crate::shared::method::{Assignment, Delivery, Method};
}

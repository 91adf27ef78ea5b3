//! Where agents and gates run.

mod author_worktree;
mod base_runs;
mod build_folder;
mod builds;
mod confined;
pub(crate) mod copying;
mod editable;
pub(crate) mod files_lock;
mod gate_turn;
mod inputs;
mod interface;
pub mod job;
mod local;
mod other_checkouts;
mod ports;
mod preparation;
mod products;
mod pulse;
mod remote;
pub(crate) mod saved_work;
mod scratch;
mod watch;
mod workspaces;

pub use self::author_worktree::AuthorWorktree;
pub(crate) use self::base_runs::BaseFailure;
pub(crate) use self::builds::Builds;
pub(crate) use self::confined::Boundary;
pub(crate) use self::gate_turn::{Company, GateTurn};
pub(crate) use self::interface::{CommitAttempt, Workspace};
pub use self::preparation::Preparation;
pub(crate) use self::preparation::Renewal;
pub(crate) use self::pulse::{Listener, Pulse};
pub(crate) use self::remote::Delegation;
pub use self::scratch::{Lease, Purpose, Scratch};
pub(crate) use self::workspaces::Workspaces;

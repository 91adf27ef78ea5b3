//! Where agents and gates run.

mod author_worktree;
mod confined;
mod interface;
mod local;
mod preparation;
pub(crate) mod saved_work;
mod scratch;
mod watch;
mod workspaces;

pub use self::author_worktree::AuthorWorktree;
pub(crate) use self::confined::Boundary;
pub(crate) use self::interface::Workspace;
pub use self::preparation::Preparation;
pub use self::scratch::{Lease, Purpose, Scratch};
pub(crate) use self::workspaces::Workspaces;

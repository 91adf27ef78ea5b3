//! What the workflows have in common. Nothing here calls one.

pub(crate) mod agents;
pub(crate) mod backlog;
pub(crate) mod change_loop;
pub(crate) mod context;
pub(crate) mod error;
pub(crate) mod forge;
mod health;
mod keyed_lines;
pub(crate) mod method;
pub(crate) mod model;
pub(crate) mod records;
pub(crate) mod sandbox_trial;
pub(crate) mod sarif;
pub(crate) mod settings;
mod test_first_branch;
mod user_repo;

pub use self::health::{Finding, Health};
pub(crate) use self::test_first_branch::TestFirstBranch;
pub(crate) use self::user_repo::UserRepo;

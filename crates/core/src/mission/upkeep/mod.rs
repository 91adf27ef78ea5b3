//! Setting a repository up, and looking after missions from outside.

pub(crate) mod clean;
pub(crate) mod repair;
pub(crate) mod setup;
pub(crate) mod stop;
pub(crate) mod tell;
mod trial;
pub(crate) mod undo;

pub use self::clean::Cleaned;
pub use self::setup::{ReviewSetup, Setup};
pub(crate) use self::tell::Told;
pub use self::trial::Trial;
pub use self::undo::UndoOptions;

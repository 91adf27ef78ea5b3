//! The files that say what a change must pass, and how they are read.

mod board;
mod detect;
mod forge_section;
mod keys;
pub(crate) mod limits;
mod loader;
pub(crate) mod panel;
mod protection;
mod sections;
mod user_side;
mod watch;
mod workflow;

pub(crate) use self::board::Board;
pub(crate) use self::detect::{Recipe, detect};
pub(crate) use self::forge_section::{PiSettings, keys as forge_keys};
pub(crate) use self::keys::{UnknownKey, nearest, schema_of};
pub(crate) use self::loader::{SettingsFile, check_keys, load, read};
pub(crate) use self::protection::{POLICY_FILES, policy_check, policy_paths};
pub use self::sections::Provider;
pub(crate) use self::sections::{Approver, LandingPlace, RecordsPlace, StateMap, StateNames};
pub(crate) use self::user_side::{Place, UserSide};
pub(crate) use self::watch::Watch;
pub use self::workflow::{Config, Setting};
pub(crate) use self::workflow::{EVERY_AREA, FILE_NAME, NO_GATE, repository_name};

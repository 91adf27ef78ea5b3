//! Work across repositories: scouting one, dispatching to many, and handing work over.
//! The files that it keeps have momentum's layout.

mod api;
mod change;
mod dispatch;
mod inbox;
mod letter;
mod manifest;
mod members;
mod repositories;
mod request;
mod result;
mod scout;
mod tracking;
mod visit;

pub use self::api::Ecosystem;
pub use self::dispatch::{DispatchOptions, Dispatched, Failure, Why};
pub use self::letter::Handoff;
pub(crate) use self::manifest::Manifest;
pub use self::members::{MemberStatus, Status};
pub use self::result::{Discovery, RepoResult};
pub use self::scout::Scouted;
pub use crate::shared::error::EcosystemError;

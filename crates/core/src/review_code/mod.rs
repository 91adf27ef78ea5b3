//! A panel's review of the user's own changes. Nothing is fixed or filed unless the user chooses.

mod api;
mod defer;
mod fix;
mod options;
mod report;
mod sarif;
mod scope;
mod selection;
mod subject;

pub use self::api::CodeReview;
pub use self::fix::Fix;
pub use self::options::{Options, Scope};
pub use self::sarif::sarif;
pub use self::selection::{InvalidSelection, Selection};
pub use crate::shared::error::ReviewError;

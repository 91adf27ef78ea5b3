//! Reporting on missions, and changing none.

pub(crate) mod board;
pub(crate) mod inspect;
pub(crate) mod status;

pub use self::board::{Card, Revision};

//! Asking other agents for their verdict.

pub(crate) mod panel;
pub(crate) mod reviewer;
pub(crate) mod waiver;

pub use self::panel::{FindingId, Location, PanelFinding, PanelReport, Reviewer};
pub(crate) use self::reviewer::{DIFF_BYTES, UnderReview};
pub use self::waiver::Unconfirmed;

//! All that one command keeps of one mission.

use super::claim::{Claim, Pacing};
use super::forge::ForgeLink;

/// A stage that needs only one of these takes only that.
pub(crate) struct Session {
    pub(crate) mission: Claim,
    pub(crate) pacing: Pacing,
    pub(crate) forge: ForgeLink,
}

impl From<Claim> for Session {
    fn from(mission: Claim) -> Self {
        Self { mission, pacing: Pacing::default(), forge: ForgeLink::default() }
    }
}

//! The agents that other machines offer.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Family};

/// An agent that is installed on a worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Offer {
    /// Its name there.
    pub name: AgentName,
    /// Its family.
    pub family: Family,
    /// Why it takes no step now, if it takes none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub out: Option<Absence>,
}

/// Why an agent on a worker takes no step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Absence {
    /// It is on that worker's blocklist, until this time or until it is unblocked.
    BlockedUntil(Option<Timestamp>),
    /// Its last run there showed that it is not logged in.
    LoggedOut,
}

impl Absence {
    pub(crate) fn back_at(self) -> Option<Timestamp> {
        match self {
            Self::BlockedUntil(end) => end,
            Self::LoggedOut => None,
        }
    }
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BlockedUntil(Some(end)) => write!(f, "blocked until {end:.0}"),
            Self::BlockedUntil(None) => f.write_str("blocked"),
            Self::LoggedOut => f.write_str("not logged in"),
        }
    }
}

/// What is known of the workers.
pub trait Offers: fmt::Debug + Send + Sync {
    /// Every agent of every worker, as last seen.
    fn offers(&self) -> Vec<Offer>;
}

//! What a worker says of itself. It is the worker's identity in Temporal.

use px_agents::Offer;
use px_review::job::Need;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Temporal's default limit on an identity.
const MAX_BYTES: usize = 1000;

/// Every version must be able to read the name, the version and the queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Card {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) queue: String,
    pub(crate) jobs: usize,
    pub(crate) agents: Vec<Offer>,
    pub(crate) labels: Vec<String>,
}

impl Card {
    pub(crate) fn identity(&self) -> Result<String> {
        let text = serde_json::to_string(self).ok().filter(|text| text.len() <= MAX_BYTES);
        text.ok_or(Error::TooMuchToOffer(MAX_BYTES))
    }

    /// Workers that can do the same share a task queue. So each polls one, and its `jobs` hold for
    /// all of its agents and gates together.
    pub(crate) fn task_queue(&self) -> String {
        let agents: Vec<_> = self.ready().map(|offer| (&offer.name, &offer.family)).collect();
        let offer = px_agents::digest((&self.version, agents, &self.labels));
        format!("{}-{offer:016x}", self.queue)
    }

    pub(crate) fn meets(&self, need: &Need) -> bool {
        match need {
            Need::Agent(names) => {
                self.ready().any(|it| names.is_empty() || names.contains(&it.name))
            }
            Need::Labels(labels) => labels.iter().all(|label| self.labels.contains(label)),
            _ => false,
        }
    }

    fn ready(&self) -> impl Iterator<Item = &Offer> {
        self.agents.iter().filter(|offer| offer.out.is_none())
    }
}

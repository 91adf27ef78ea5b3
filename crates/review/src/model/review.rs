//! A finished review.

use px_agents::AgentName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::objection::{Objection, Source};
use super::verdict::Verdict;

/// A finished review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Review {
    /// The agent that really gave it.
    pub reviewer: AgentName,
    /// Whether it lets the change land, at the strictness asked for.
    pub approved: bool,
    /// The answer.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The end of the reviewer's reply.
    #[serde(skip)]
    pub reply: String,
}

impl Review {
    pub(crate) fn objection(&self) -> Option<Objection> {
        let findings: Vec<_> = self.verdict.findings.iter().map(ToString::to_string).collect();
        let detail = if findings.is_empty() { self.reply.clone() } else { findings.join("\n") };
        (!self.approved).then(|| Objection::new(Source::Reviewer(self.reviewer.clone()), detail))
    }
}

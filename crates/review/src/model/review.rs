//! A finished review.

use px_agents::AgentName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::objection::{Objection, Source};
use super::verdict::Verdict;

const SUMMARY_BYTES: usize = 2 << 10;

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
    /// Its summary, or else what the reviewer said before its answer. A panel has neither.
    pub(crate) fn summary(&self) -> Option<String> {
        let has_answer = px_agents::parse_answer::<Verdict>(&self.reply).is_ok();
        let prose = has_answer.then(|| px_agents::prose_of(&self.reply));
        let text = self.verdict.summary.as_deref().or(prose)?.trim();
        (!text.is_empty()).then(|| px_agents::text::ending(text, SUMMARY_BYTES).to_owned())
    }

    pub(crate) fn objection(&self) -> Option<Objection> {
        let findings: Vec<_> = self.verdict.findings.iter().map(ToString::to_string).collect();
        let detail = if findings.is_empty() { self.reply.clone() } else { findings.join("\n") };
        (!self.approved).then(|| Objection::new(Source::Reviewer(self.reviewer.clone()), detail))
    }
}

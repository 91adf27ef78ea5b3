//! An agent's word that it cannot go on without a person.

use std::fmt;

use px_agents::{Step, text};
use serde::{Deserialize, Serialize};

/// How much of an agent's reason is kept.
const MAX_BYTES: usize = 4 << 10;

/// What only a person can settle. Its text is the agent's, and so untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attention {
    /// Why the agent stopped.
    pub kind: AttentionKind,
    /// Its question, or what is in its way.
    pub text: String,
}

/// Why an agent stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AttentionKind {
    /// It needs an answer.
    Question,
    /// It finds that the work cannot be done.
    Blocked,
    /// It finds that there is nothing to do.
    #[serde(rename = "met")]
    AlreadyMet,
}

impl Attention {
    /// What `reply` asks for, if `step` is one that may ask.
    pub(crate) fn in_reply(step: Step, reply: &str) -> Option<Self> {
        let may_ask = [Step::Draft, Step::Active, Step::ConflictResolution, Step::Apply];
        let answer: serde_json::Value =
            may_ask.contains(&step).then(|| px_agents::parse_answer(reply).ok())??;
        let kind = match &*answer["status"].as_str()?.trim().to_lowercase() {
            "question" => AttentionKind::Question,
            "blocked" => AttentionKind::Blocked,
            "met" => AttentionKind::AlreadyMet,
            _ => return None,
        };
        let given = ["reason", "question", "message"].iter().find_map(|key| answer[key].as_str());
        let text = text::printable(text::ending(given.unwrap_or(reply).trim(), MAX_BYTES));
        Some(Self { kind, text })
    }
}

impl fmt::Display for Attention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            AttentionKind::Question => write!(f, "the agent asks: {}", self.text),
            AttentionKind::Blocked => write!(f, "the agent is blocked: {}", self.text),
            AttentionKind::AlreadyMet => {
                write!(f, "the agent finds that the request is met already: {}", self.text)
            }
        }
    }
}

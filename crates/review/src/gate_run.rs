//! What a gate showed.

use std::time::Duration;

use px_agents::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Objection, Source};

/// How much of a failed gate's output its author is given.
const FEEDBACK_BYTES: usize = 16 << 10;

/// One run of a gate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateRun {
    /// The gate's name.
    pub name: String,
    /// Its command.
    pub command: String,
    /// Whether it exited with 0.
    pub passed: bool,
    /// How it ended, in words.
    pub ending: String,
    /// How long it took.
    #[serde(skip)]
    pub elapsed: Duration,
    /// The end of what it printed.
    #[serde(skip)]
    pub output: String,
    /// Whether that is all that it printed.
    #[serde(skip)]
    pub is_whole: bool,
}

impl GateRun {
    /// What its author is told, if it failed.
    pub fn objection(&self) -> Option<Objection> {
        let detail = format!("{}\n({})", text::ending(&self.output, FEEDBACK_BYTES), self.ending);
        (!self.passed).then(|| Objection::new(Source::Gate(self.command.clone()), detail))
    }
}

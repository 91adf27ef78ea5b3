//! The model and the effort of one run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A model and an effort. What is left out is the program's own default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelChoice {
    /// The model, as the agent's program names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The reasoning effort, as the agent's program names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
}

//! How one thing that px needs stands.

use serde::Serialize;

use crate::Result;

/// How one thing stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was looked at.
    pub topic: &'static str,
    /// How it stands.
    pub health: Health,
    /// What was found.
    pub detail: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Health {
    /// All is well.
    Ok,
    /// px works, with less.
    Warning,
    /// px cannot work.
    Error,
}

impl Finding {
    pub(crate) fn ok(topic: &'static str, detail: impl Into<String>) -> Self {
        Self { topic, health: Health::Ok, detail: detail.into(), fix: None }
    }

    pub(crate) fn warning(
        topic: &'static str,
        detail: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { topic, health: Health::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub(crate) fn of(topic: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(detail) => Self::ok(topic, detail),
            Err(error) => {
                Self { topic, health: Health::Error, detail: error.to_string(), fix: error.hint() }
            }
        }
    }
}

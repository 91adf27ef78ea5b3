//! A reviewer's answer, and whether it blocks.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// A reviewer's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether the change may land.
    pub verdict: Decision,
    /// What the change does, and what a person should know before it lands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What is wrong with it.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub findings: Vec<Finding>,
    /// The findings of px's proof that the request calls for, if the prompt lists any.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waived>,
}

/// A reviewer's word that one finding of the proof is meant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Waived {
    /// Its id.
    pub finding: String,
    /// What in the request calls for it.
    pub reason: String,
}

/// The reviewer's own conclusion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(clippy::exhaustive_enums, reason = "a caller must handle both")]
pub enum Decision {
    /// It may land.
    Approve,
    /// It may not.
    Reject,
}

/// One problem in a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The problem in one line.
    pub title: String,
    /// Why it is one, and what would mend it.
    pub detail: Option<String>,
    /// The file, from the root of the repository.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u64>,
}

/// How much a finding matters.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// It can wait.
    Minor,
    /// It should be mended before the change lands.
    Important,
    /// It breaks something, or is unsafe.
    Critical,
}

/// Which findings block a change that its reviewer approved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Strictness {
    /// Critical ones.
    Lenient,
    /// Critical and important ones.
    #[default]
    Normal,
    /// All.
    Strict,
}

impl Verdict {
    /// Whether the change may land. A rejection always blocks.
    pub(crate) fn approves(&self, strictness: Strictness) -> bool {
        let blocking = match strictness {
            Strictness::Lenient => Severity::Critical,
            Strictness::Normal => Severity::Important,
            Strictness::Strict => Severity::Minor,
        };
        self.verdict == Decision::Approve && self.findings.iter().all(|f| f.severity < blocking)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Minor => "minor",
            Self::Important => "important",
            Self::Critical => "critical",
        })
    }
}

/// A text that is no [`Severity`].
#[derive(Debug, thiserror::Error)]
#[error("expected critical, important or minor")]
#[non_exhaustive]
pub struct InvalidSeverity;

impl std::str::FromStr for Severity {
    type Err = InvalidSeverity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Minor, Self::Important, Self::Critical].into_iter();
        all.find(|severity| severity.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or(InvalidSeverity)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.severity, self.title)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " ({file}:{line})")?,
            (Some(file), None) => write!(f, " ({file})")?,
            (None, _) => {}
        }
        self.detail.iter().try_for_each(|detail| write!(f, ": {detail}"))
    }
}

fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::Strictness::{Lenient, Normal, Strict};
    use super::*;

    fn passes(answer: &str) -> [bool; 3] {
        let verdict: Verdict = px_agents::parse_answer(answer).unwrap();
        [Lenient, Normal, Strict].map(|strictness| verdict.approves(strictness))
    }

    #[test]
    fn strictness_decides_which_findings_block_an_approval() {
        let with = |severity| {
            format!(
                r#"{{"verdict":"approve","findings":[{{"severity":"{severity}","title":"t"}}]}}"#
            )
        };
        assert_eq!(passes(r#"{"verdict":"approve","findings":null}"#), [true, true, true]);
        assert_eq!(passes(&with("minor")), [true, true, false]);
        assert_eq!(passes(&with("important")), [true, false, false]);
        assert_eq!(passes(&with("critical")), [false, false, false]);
        assert_eq!(passes(r#"{"verdict":"reject"}"#), [false, false, false]);
    }
}

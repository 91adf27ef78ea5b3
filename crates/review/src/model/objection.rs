//! Reasons for which a change goes back to its author.

use std::fmt;

use px_agents::AgentName;
use serde::{Deserialize, Serialize};

/// Who objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Source {
    /// The check of this name.
    Check(String),
    /// The gate with this command.
    Gate(String),
    /// This reviewing agent.
    Reviewer(AgentName),
    /// A person.
    Person,
}

/// One reason for which a change is not accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objection {
    /// Who objects.
    pub source: Source,
    /// What is wrong, in their words.
    pub detail: String,
}

impl Objection {
    pub(crate) const PROTECTED_PATHS: &str = "protected-paths";
    pub(crate) const OUTSIDE_LINK: &str = "outside-link";
    pub(crate) const SUBMODULE: &str = "submodule";
    pub(crate) const TAKEN_BACK: &str = "taken-back";
    pub(crate) const SECRET: &str = "secret";
    pub(crate) const PROOF: &str = "proof";
    const NOT_EMPTY: &str = "not-empty";
    pub(crate) const MESSAGE_HOOK: &str = "commit-msg";

    /// An objection by `source`.
    pub fn new(source: Source, detail: impl Into<String>) -> Self {
        Self { source, detail: detail.into() }
    }

    /// An objection by the check called `name`.
    pub fn check(name: &str, detail: impl Into<String>) -> Self {
        Self::new(Source::Check(name.to_owned()), detail)
    }

    /// The objection to work that changes nothing.
    pub fn to_no_change(detail: impl Into<String>) -> Self {
        Self::check(Self::NOT_EMPTY, detail)
    }

    /// Whether it is that one.
    pub fn is_to_no_change(&self) -> bool {
        matches!(&self.source, Source::Check(name) if name == Self::NOT_EMPTY)
    }

    /// Whether it falls away if the user asks for the change to its paths.
    pub fn can_be_allowed(&self) -> bool {
        let names = [
            Self::PROTECTED_PATHS,
            Self::OUTSIDE_LINK,
            Self::SECRET,
            Self::SUBMODULE,
            Self::TAKEN_BACK,
        ];
        matches!(&self.source, Source::Check(name) if names.contains(&name.as_str()))
    }

    /// Whether a commit hook has refused the message, and not the files.
    pub fn is_to_the_message(&self) -> bool {
        matches!(&self.source, Source::Check(name) if name == Self::MESSAGE_HOOK)
    }

    /// Who objects, in a few words.
    pub fn heading(&self) -> String {
        match &self.source {
            Source::Check(name) => format!("the {name} check failed"),
            Source::Gate(command) => format!("the gate `{command}` failed"),
            Source::Reviewer(agent) => format!("the reviewer {agent} objects"),
            Source::Person => "a person asks for changes".into(),
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source {
            // Its output has been shown as it ran.
            Source::Gate(_) => f.write_str(&self.heading()),
            // The tests and their failures are for the agent.
            Source::Check(ref name) if name == Self::PROOF => {
                let summary = self.detail.split("\n\n").next().unwrap_or_default();
                write!(f, "{}: {summary}", self.heading())
            }
            _ => write!(f, "{}: {}", self.heading(), self.detail),
        }
    }
}

//! The kinds of work that an agent is given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an agent may do in its checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Access {
    /// Read and search files.
    ReadOnly,
    /// Edit files too.
    Edit,
    /// Run commands too, to build and test.
    Write,
}

macro_rules! steps {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $access:ident;)*) => {
        /// A kind of work, with its own pool of agents and its own permissions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub enum Step {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Step {
            /// Every step.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in `agents.json` and in `PX_STEP`.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The least access with which it can be done.
            pub(crate) fn access(self) -> Access {
                match self { $(Self::$variant => Access::$access,)* }
            }
        }
    };
}

steps! {
    /// Write a mission's plan.
    Draft = "draft", Edit;
    /// Implement a mission.
    Active = "active", Write;
    /// Resolve the conflicts of a rebase.
    ConflictResolution = "conflict-resolution", Write;
    /// Judge a change.
    Review = "review", ReadOnly;
    /// Say whether a branch already has a commit's change.
    Analyze = "analyze", ReadOnly;
    /// Carry a commit onto a branch.
    Apply = "apply", Write;
    /// Understand a ticket.
    Intake = "intake", ReadOnly;
    /// Split a ticket into slices.
    Decompose = "decompose", ReadOnly;
    /// Write a failing test.
    Red = "red", Write;
    /// Say whether that test fails for the right reason.
    VerifyRed = "verify-red", ReadOnly;
    /// Make it pass.
    Green = "green", Write;
    /// Tidy the code that does.
    Refactor = "refactor", Write;
    /// Say whether wider failures come from the slice.
    FinalVerify = "final-verify", ReadOnly;
    /// Answer a question about a repository.
    Scout = "scout", ReadOnly;
    /// Do in one repository what was asked of several.
    Dispatch = "dispatch", Write;
    /// Sum up the results of a dispatch.
    Synthesis = "synthesis", ReadOnly;
    /// Choose which of many commits a branch should get.
    Triage = "triage", ReadOnly;
}

impl Step {
    /// For a phase of test-first work, the name of its model profile and its default effort.
    pub(crate) fn profile(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Intake | Self::Decompose | Self::Refactor | Self::FinalVerify => {
                Some(("cheap", "low"))
            }
            Self::Red | Self::VerifyRed | Self::Green => Some(("mid", "medium")),
            _ => None,
        }
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

//! What the engine may ask a person.

use std::fmt;
use std::path::PathBuf;

use async_trait::async_trait;
use px_git::{CommitId, Evidence, RepoPath};

use crate::shared::model::Decided;

/// A question. It displays as the whole prompt, and the text in it is untrusted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Question {
    /// Whether to carry a commit over. `present` is set where the target seems to have it.
    Carry { commit: CommitId, subject: String, present: Option<Evidence> },
    /// What to do about a commit that could not be carried.
    Failed(Box<Decided>),
    /// Whether to judge what is in `checkout` now, which the person may edit until they answer.
    Mend { commit: CommitId, checkout: PathBuf, files: Vec<RepoPath> },
    /// One that is answered in words.
    Open(String),
}

/// An answer to a question that offers a choice. It displays as the word to answer with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    /// Do it.
    Yes,
    /// Do not.
    No,
    /// Leave the commit failed, and go on.
    Leave,
    /// Start on the commit again.
    Retry,
    /// Mend the commit by hand.
    Fix,
    /// Leave the commit out, in later runs too.
    Skip,
    /// Stop the run.
    Quit,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Yes => "yes",
            Self::No => "no",
            Self::Leave => "leave",
            Self::Retry => "retry",
            Self::Fix => "fix",
            Self::Skip => "skip",
            Self::Quit => "quit",
        })
    }
}

impl Question {
    /// The answers that it offers, the default first.
    pub(crate) fn choices(&self) -> &'static [Choice] {
        use Choice::{Fix, Leave, No, Quit, Retry, Skip, Yes};
        match self {
            Self::Carry { present: Some(_), .. } => &[No, Yes, Quit],
            Self::Carry { .. } | Self::Mend { .. } => &[Yes, No, Quit],
            Self::Failed(_) => &[Leave, Retry, Fix, Skip, Quit],
            Self::Open(_) => &[],
        }
    }

    /// The choice that `answer` is, or begins.
    pub(crate) fn choice(&self, answer: &str) -> Option<Choice> {
        let answer = answer.to_lowercase();
        self.choices().iter().copied().find(|choice| choice.to_string().starts_with(&answer))
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Carry { commit, subject, present: Some(evidence) } => write!(
                f,
                "{} {subject} seems present ({evidence}). Carry it anyway? [y/N/q]",
                commit.short()
            ),
            Self::Carry { commit, subject, .. } => {
                write!(f, "Carry {} {subject}? [Y/n/q]", commit.short())
            }
            Self::Failed(decided) => write!(
                f,
                "{} failed ({}). [Leave/retry/fix/skip/quit]",
                decided.commit.short(),
                decided.grounds()
            ),
            Self::Mend { commit, checkout, .. } => {
                write!(
                    f,
                    "Mend {} in {}. Check it now? [Y/n/q]",
                    commit.short(),
                    checkout.display()
                )
            }
            Self::Open(text) => f.write_str(text),
        }
    }
}

/// The frontend's way of asking a person.
#[async_trait]
pub trait Asker: Send + Sync {
    /// The line that they answer with, or `None` to stop the run.
    async fn answer(&self, question: &Question) -> Option<String>;
}

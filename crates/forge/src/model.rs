//! What every forge has. All text in it is untrusted.

use std::fmt;

use px_git::{BranchName, CommitId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The number of a pull request, or of a merge request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[expect(clippy::exhaustive_structs, reason = "it is only a number")]
pub struct PullNumber(pub u64);

impl fmt::Display for PullNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A pull request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pull {
    /// Its number.
    pub number: PullNumber,
    /// Its page.
    pub url: String,
    /// Its title.
    pub title: String,
    /// How it stands.
    pub state: PullState,
    /// The last commit of its branch.
    pub head: Option<CommitId>,
    /// Whether the forge finds, or fears, that it conflicts with its base.
    pub has_conflicts: bool,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// All that the forge said of it.
    pub(crate) raw: Value,
}

impl Pull {
    /// It changes when someone pushes to it, comments on it or reviews it.
    pub fn revision(&self) -> u64 {
        px_agents::digest((self.raw["updated_at"].as_str(), self.head.map(|it| it.to_string())))
    }
}

/// How a pull request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a caller must handle each")]
pub enum PullState {
    /// It may still be merged.
    Open,
    /// It was closed with no merge.
    Closed,
    /// It was merged, and its base moved to this commit.
    Merged(Option<CommitId>),
}

/// What a pull request is opened with.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::exhaustive_structs, reason = "a caller must give each")]
pub struct NewPull<'a> {
    /// The branch with the change.
    pub head: &'a BranchName,
    /// The branch that it is for.
    pub base: &'a BranchName,
    /// One line.
    pub title: &'a str,
    /// Markdown. It is cut to what forges take.
    pub body: &'a str,
}

/// Something that a person with write access said on a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// Tells it from every other remark on that pull request.
    pub id: String,
    /// Who said what, and about which file.
    pub text: String,
    /// Whether it is a request for changes that still stands.
    pub requests_changes: bool,
}

/// Marks px's own comments, which may be posted from a person's account.
pub(crate) const OWN_MARK: &str = "<!-- px -->";

/// `text` as a comment of px's own.
pub(crate) fn own_comment(text: &str) -> Value {
    serde_json::json!({"body": crate::markdown::fit(&format!("{OWN_MARK}\n{text}"))})
}

impl Remark {
    /// There is none where nothing is said, or px said it.
    pub(crate) fn of(
        id: String,
        author: &str,
        file: Option<&str>,
        body: &str,
        requests_changes: bool,
    ) -> Option<Self> {
        let body = match body.trim() {
            "" if requests_changes => "changes requested",
            body if body.is_empty() || (body.starts_with(OWN_MARK) && !requests_changes) => {
                return None;
            }
            body => body,
        };
        let body = crate::visible::text(body);
        let place = file.map(|file| format!(" on {file}")).unwrap_or_default();
        Some(Self { id, text: format!("{author}{place}: {body}"), requests_changes })
    }
}

/// A check that the forge or another service ran on a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// Its name.
    pub name: String,
    /// How it stands.
    pub state: CheckState,
    /// What it says of itself, and its page.
    pub summary: String,
    /// Whether it stays pending until a person starts or approves it.
    pub needs_person: bool,
    /// The forge's own job, if it is one.
    pub(crate) job: Option<u64>,
}

/// How a check stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a caller must handle each")]
pub enum CheckState {
    /// It has not ended.
    Pending,
    /// It passed, or does not count.
    Passed,
    /// It failed, or was cut off.
    Failed,
}

/// How to merge.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::exhaustive_structs, reason = "a caller must give each")]
pub struct Merge<'a> {
    /// The forge refuses if the pull request has come to end in another commit.
    pub head: CommitId,
    /// The message for a squash. Without one, its commits are kept where the repository allows that.
    pub message: Option<&'a str>,
}

/// What came of asking for a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a caller must handle each")]
pub enum Merging {
    /// It is merged.
    Done,
    /// It is in the forge's own queue.
    Queued,
    /// The forge takes it only on the tip of its base.
    Behind,
    /// The forge's rules are not met, for this reason.
    NotYet(String),
}

//! What the service keeps of one issue or task.

use std::fmt;

use jiff::Timestamp;
use px_agents::Used;
use px_forge::{CommentId, IssueNumber, PullNumber};
use px_git::CommitId;
use serde::{Deserialize, Serialize};

use crate::mission::record::Proposed;
use crate::shared::model::Slug;

/// How an issue stands with the service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Standing {
    /// px may not work on it.
    #[default]
    Refused,
    /// Another watcher has it.
    Elsewhere,
    /// It has a job, or gets the next one.
    Ready,
    /// A person must answer a question, or decide on a finding.
    Asks,
    /// The work is done, and waits for an approval or a merge.
    Waits,
    /// It failed, and is not tried again until a writer acts.
    HandedBack,
    /// It was closed or lost its label, and its work is kept.
    Withdrawn,
    /// Its pull request is merged, and px has yet to clear up.
    Merged,
    /// It is on the base.
    Landed,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Refused => "not taken",
            Self::Elsewhere => "taken elsewhere",
            Self::Ready => "ready",
            Self::Asks => "asks",
            Self::Waits => "waits",
            Self::HandedBack => "handed back",
            Self::Withdrawn => "stopped",
            Self::Merged => "merged",
            Self::Landed => "landed",
        })
    }
}

/// Why work failed, where that is likely to fail other work too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Cause {
    RedBase,
    Other(String),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RedBase => "the gate fails on the base",
            Self::Other(text) => text,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Ticket {
    /// A task has none.
    pub(super) issue: Option<IssueNumber>,
    pub(super) standing: Standing,
    pub(super) reason: String,
    pub(super) cause: Option<Cause>,
    pub(super) title: String,
    /// Its text when a writer asked for it. A later edit does not get here.
    pub(super) request: String,
    /// Tells that asking from a later one.
    pub(super) order: Option<u64>,
    pub(super) mission: Option<Slug>,
    /// Its revision in the tracker's list when it was last read, and that time.
    pub(super) revision: Option<u64>,
    pub(super) read_at: Timestamp,
    /// The last comment that its mission has been given.
    pub(super) heard: CommentId,
    /// px's own comment, a digest of its text, and whether that is to be written again.
    pub(super) comment: Option<CommentId>,
    pub(super) shown: u64,
    pub(super) is_comment_due: bool,
    /// A digest of its mission's records when its job ended. A person's commands change them.
    pub(super) records: u64,
    /// What its mission had used when its budget began.
    pub(super) used_before: Used,
    /// How many calls its mission had had when the operator was last told that it waits.
    pub(super) told_at: Option<u64>,
    /// How often in a row git or the forge has failed for it.
    pub(super) retries: u32,
    /// Whether it is ready only because its base has moved.
    pub(super) is_upkeep: bool,
    pub(super) pull: Option<OpenPull>,
}

/// A ticket's pull request, as its last job left it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OpenPull {
    pub(super) number: PullNumber,
    pub(super) proposed: Proposed,
    pub(super) awaits_person: bool,
    /// The ids of the remarks that have been acted on.
    pub(super) remarks: Vec<String>,
    pub(super) revision: Option<u64>,
    pub(super) looked_at: Timestamp,
    /// The latest tip of the base that it has had a job for.
    pub(super) base: CommitId,
    /// Whether only a person is likely to change anything more on it.
    pub(super) is_settled: bool,
}

impl Ticket {
    pub(super) fn name(&self, key: &Slug) -> String {
        self.issue.map_or_else(|| key.to_string(), |number| format!("#{number}"))
    }

    pub(super) fn set(&mut self, standing: Standing, reason: impl Into<String>) {
        self.standing = standing;
        self.reason = reason.into();
        self.cause = None;
        self.is_upkeep = false;
        self.is_comment_due = self.comment.is_some();
    }

    /// Whether it has stopped short of a landing, and a writer's word would have it go on.
    pub(super) fn is_idle(&self) -> bool {
        use Standing::{Asks, HandedBack, Waits, Withdrawn};
        matches!(self.standing, Asks | Waits | HandedBack | Withdrawn)
    }
}

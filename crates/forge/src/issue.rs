//! Issues, and what has happened on them. All text in them is untrusted.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::text;
use crate::model::OWN_MARK;
use crate::{Result, visible};

/// The number of an issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[expect(clippy::exhaustive_structs, reason = "it is only a number")]
pub struct IssueNumber(pub u64);

impl fmt::Display for IssueNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of a comment on an issue. A later comment has a higher one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommentId(pub(crate) u64);

impl fmt::Display for CommentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An issue. Its text is what a reader of its page sees, with nothing hidden in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issue {
    /// Its number.
    pub number: IssueNumber,
    /// Its title.
    pub title: String,
    /// Its text.
    pub body: String,
    /// Whether no one has closed it.
    pub is_open: bool,
    /// It changes when anything happens on the issue.
    pub revision: u64,
    labels: Vec<String>,
}

impl Issue {
    /// Reads it as any of the forges gives it.
    pub(crate) fn of(raw: &Value) -> Result<Self> {
        let either = |one: &str, other: &str| raw.get(one).unwrap_or(&raw[other]);
        let labels = raw["labels"].as_array().into_iter().flatten();
        let changing =
            ["updated_at", "comments", "user_notes_count", "title", "body", "description"];
        Ok(Self {
            number: IssueNumber::deserialize(either("iid", "number"))?,
            title: visible::characters(&String::deserialize(&raw["title"])?),
            body: visible::text(text(either("description", "body"))),
            is_open: raw["state"] != "closed",
            revision: px_agents::digest(changing.map(|key| raw[key].to_string()).concat()),
            labels: labels.map(|label| text(label.get("name").unwrap_or(label)).into()).collect(),
        })
    }

    /// Whether it has `label`, in any letter case.
    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|own| is_label(own, label))
    }
}

pub(crate) fn is_label(name: &str, label: &str) -> bool {
    name.to_lowercase() == label.to_lowercase()
}

/// An issue, with who asked for it and what has been said since.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discussion {
    /// The issue.
    pub issue: Issue,
    /// When it last got the label that was asked about.
    pub labelling: Option<Labelling>,
    /// Those of people with write access, and px's own, the oldest first.
    pub comments: Vec<Comment>,
}

/// Someone put a label on an issue.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Labelling {
    /// Tells it from the other times.
    pub id: u64,
    /// Their login.
    pub by: String,
    /// When.
    pub at: Timestamp,
    /// Whether they have write access.
    pub is_by_writer: bool,
    /// Whether someone without write access has changed the issue's text since, or may have.
    pub was_edited_since: bool,
}

/// A comment on an issue.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comment {
    /// Its id.
    pub id: CommentId,
    /// Its author's login.
    pub author: String,
    /// Whether px wrote it.
    pub is_from_px: bool,
    /// What px gave, or else what a reader sees.
    pub text: String,
}

impl Comment {
    pub(crate) fn of(raw: &Value, author: &str) -> Result<Self> {
        let body = text(&raw["body"]).trim();
        let own = body.strip_prefix(OWN_MARK);
        Ok(Self {
            id: CommentId::deserialize(&raw["id"])?,
            author: author.to_owned(),
            is_from_px: own.is_some(),
            text: own.map_or_else(|| visible::text(body), |own| own.trim().to_owned()),
        })
    }
}

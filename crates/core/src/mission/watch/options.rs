//! What a frontend asks of the service, and what it gets back.

use serde::Serialize;

use super::ticket::Standing;
use crate::mission::project::Options;
use crate::shared::model::Slug;

/// How to watch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WatchOptions {
    /// The agents, and the paths that are allowed.
    pub mission: Options,
    /// How many missions at once; by default `subagents.maxParallel`, or else 2.
    pub jobs: Option<usize>,
    /// The label that asks for work, in place of `watch.label`.
    pub label: Option<String>,
    /// End when nothing is left that can be done without a person.
    pub once: bool,
    /// Only say how each issue stands, and change nothing.
    pub dry_run: bool,
    /// End a pause after repeated failures.
    pub resume: bool,
}

/// One issue or task that the service knows of.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Watched {
    /// `#` and the number, or the task's id.
    pub name: String,
    /// What it is about.
    pub title: String,
    /// Its mission, which may be yet to start.
    pub mission: Option<Slug>,
    /// How it stands.
    pub standing: Standing,
    /// Why, where that needs saying.
    pub reason: String,
    /// Whether it was handed back in this very command.
    pub has_just_failed: bool,
}

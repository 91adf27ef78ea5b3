//! People's messages to a mission. They are kept beside its record, and need none of its locks.

use px_review::{Queue, landings};

use super::repository::Repository;
use super::{landed, log};
use crate::Result;
use crate::mission::record::MESSAGES;
use crate::mission::record::stored::ledger_name;
use crate::shared::model::{Slug, State};

/// For a mission that cannot be landing.
pub(crate) fn add(project: &Repository, slug: &Slug, text: &str) -> Result<()> {
    project.records_of(slug).append(MESSAGES, &text)?;
    log::note_words(project, slug, format!("a person says: {text}"))
}

/// Says whether it came in time, before a landing. The mission may be yet to start.
pub(crate) fn deliver(project: &Repository, slug: &Slug, text: &str) -> Result<bool> {
    // A landing holds this while it looks for messages and moves the base.
    let lock = landings::exclude(&project.repo)?;
    if let Some(record) = project.record(slug)? {
        if record.progress.state == State::Done || landed::has_landed(project, &record)? {
            return Ok(false);
        }
        Queue::of(&project.repo, &record.base).withdraw(&lock, &ledger_name(slug))?;
    }
    add(project, slug, text).map(|()| true)
}

/// For a sender that may have been killed just after sending `text`.
pub(crate) fn has(project: &Repository, slug: &Slug, text: &str) -> Result<bool> {
    Ok(project.records_of(slug).replay::<String>(MESSAGES)?.iter().any(|known| known == text))
}

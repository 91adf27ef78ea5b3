//! px's account of a mission, and the end of what its agents and gates printed, across processes.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use px_agents::{AgentName, Observer};
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use super::subject;
use crate::shared::model::Slug;
use crate::shared::records::Records;
use crate::{Context, Event, EventKind, Level, Result};

pub(crate) const ACCOUNT: &str = "log.jsonl";
const OUTPUT: &str = "output.jsonl";
const EARLIER_OUTPUT: &str = "output-earlier.jsonl";
/// How many entries one file of output holds. The transcripts have all of it.
const OUTPUT_ENTRIES: usize = 250;

/// One thing that happened to a mission.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// When.
    pub time: Timestamp,
    /// What.
    pub text: String,
    /// The agent that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    /// The worker that a step has gone to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// Whether an agent or a command printed it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output: bool,
}

/// The observer of `context`, which also writes to the logs in `records`.
pub(crate) fn recording(context: &Context, records: &Records) -> Observer<Event> {
    let outer = context.observer.clone();
    let clock = context.host.clock.clone();
    let records = records.clone();
    let printed = AtomicUsize::new(0);
    Observer::new(move |event: Event| {
        let output = event.level() == Level::Output;
        let agent = match &event.kind {
            EventKind::Agent(event) => Some(event.agent.clone()),
            _ => None,
        };
        let worker = match &event.kind {
            EventKind::Agent(px_agents::Event {
                kind: px_agents::EventKind::OnWorker { worker },
                ..
            })
            | EventKind::Loop(px_review::Event::GatesOnWorker { worker }) => Some(worker.clone()),
            _ => None,
        };
        // A full disk costs the log, not the work.
        if output && printed.fetch_add(1, Ordering::Relaxed).is_multiple_of(OUTPUT_ENTRIES) {
            let _ = std::fs::rename(records.file(OUTPUT), records.file(EARLIER_OUTPUT));
        }
        let entry = LogEntry {
            time: clock.now().timestamp(),
            text: event.to_string(),
            agent,
            worker,
            output,
        };
        let _ = records.append(if output { OUTPUT } else { ACCOUNT }, &entry);
        outer.emit(event);
    })
}

/// Adds what a person has said to a mission, which may be another process's.
pub(crate) fn note_words(project: &Repository, slug: &Slug, text: String) -> Result<()> {
    let time = project.context.now().timestamp();
    let text = px_agents::text::printable(&text);
    let entry = LogEntry { time, text, agent: None, worker: None, output: false };
    project.records_of(slug).append(ACCOUNT, &entry)
}

/// Removes what a mission's agents and gates printed. px's own account stays.
pub(crate) fn discard_output(records: &Records) {
    // What cannot be removed costs only room.
    let _ = std::fs::remove_dir_all(records.file("transcripts"));
    for name in [OUTPUT, EARLIER_OUTPUT] {
        let _ = records.remove(name);
    }
}

pub(crate) fn log(project: &Repository, slug: Option<&str>) -> Result<(Vec<LogEntry>, PathBuf)> {
    let records = project.records_of(&subject::named(project, slug)?.slug);
    Ok((records.replay(ACCOUNT)?, records.file("transcripts")))
}

pub(crate) fn live_log(project: &Repository, slug: &Slug) -> Result<Vec<LogEntry>> {
    let mut entries: Vec<LogEntry> = Vec::new();
    for name in [ACCOUNT, EARLIER_OUTPUT, OUTPUT] {
        entries.extend(project.records_of(slug).replay::<LogEntry>(name)?);
    }
    entries.sort_by_key(|entry| entry.time);
    Ok(entries)
}

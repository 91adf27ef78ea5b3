//! What agents have used, across processes. A call is written down when it starts, so a kill does not
//! make it free.

use px_agents::{Observer, Used};
use serde::{Deserialize, Serialize};

use crate::mission::record::Working;
use crate::shared::records::Records;
use crate::{Context, Event, EventKind, Result};

const FILE: &str = "spent.jsonl";

#[derive(Default, Serialize, Deserialize)]
struct Entry {
    /// Set where an agent starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    starts: Option<Working>,
    #[serde(flatten)]
    used: Used,
}

/// The observer of `context`, which also adds to the account in `records`.
pub(crate) fn recording(context: &Context, records: &Records) -> Observer<Event> {
    let context = context.clone();
    let records = records.clone();
    Observer::new(move |event: Event| {
        if let EventKind::Agent(px_agents::Event { agent, step, kind, .. }) = &event.kind
            && let Some(used) = Used::by(kind)
        {
            let starts = (used.calls > 0).then(|| Working { agent: agent.clone(), step: *step });
            if let Err(error) = records.append(FILE, &Entry { starts, used }) {
                context.warn(format!("a call of {agent} is not on record: {error}"));
            }
        }
        context.observer.emit(event);
    })
}

pub(crate) fn total(records: &Records) -> Result<Used> {
    let mut total = Used::default();
    records.replay::<Entry>(FILE)?.into_iter().for_each(|entry| total += entry.used);
    Ok(total)
}

/// The agent that has started, and not ended.
pub(crate) fn working(records: &Records) -> Option<Working> {
    records.replay::<Entry>(FILE).ok()?.pop()?.starts
}

/// Ends the call of a process that was killed.
pub(crate) fn end_abandoned(records: &Records) -> Result<()> {
    working(records).map_or(Ok(()), |_| records.append(FILE, &Entry::default()))
}

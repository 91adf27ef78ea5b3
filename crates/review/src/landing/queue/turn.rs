//! Watching the queue, and deciding whose turn it is to lead a batch.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use px_agents::CancellationToken;

use super::entry::{Batch, Entry, TicketId};
use super::store::Queue;
use crate::model::Result;
use crate::workspace::{Listener, files_lock};

const POLL: Duration = Duration::from_millis(25);
/// How often the queue is looked at though no one has written to it. An owner may have died.
const RECHECK: Duration = Duration::from_millis(500);
/// How long a batch waits for changes that are announced, after the last that came.
const GATHER: Duration = Duration::from_secs(3);
/// A run of the gates holds others up for this many times its last duration, and [`GRACE`] more.
const PATIENCE: u32 = 3;
const GRACE: Duration = Duration::from_secs(3);
/// It bounds what one failure costs the others.
const MAX_BATCH: usize = 100;

/// What one member has seen of the queue.
pub(super) struct Watch {
    queue: Queue,
    revision: Vec<u8>,
    /// When it first saw each run of gates.
    runs: HashMap<Batch, Instant>,
    members: HashSet<TicketId>,
    owners: HashMap<TicketId, Listener>,
    last_arrival: Instant,
}

impl Watch {
    pub(super) fn of(queue: &Queue) -> Self {
        Self {
            queue: queue.clone(),
            revision: Vec::new(),
            runs: HashMap::new(),
            members: HashSet::new(),
            owners: HashMap::new(),
            last_arrival: Instant::now(),
        }
    }

    pub(super) fn look(&mut self) -> Vec<Entry> {
        self.revision = self.queue.revision();
        let entries = self.queue.entries();
        for entry in &entries {
            if self.members.len() < MAX_BATCH && self.members.insert(entry.ticket) {
                self.last_arrival = Instant::now();
            }
            if let Some(batch) = entry.batch {
                self.runs.entry(batch).or_insert_with(Instant::now);
            }
        }
        entries
    }

    /// Takes out the changes of suspended processes. Each enters again when its process goes on.
    fn dismiss_suspended(&mut self) -> Result<()> {
        for Entry { ticket, .. } in &self.queue.entries() {
            if self.owners.entry(*ticket).or_default().is_silent(&self.queue.file_of(*ticket)) {
                self.queue.dismiss(&files_lock::take(self.queue.repo())?, *ticket)?;
            }
        }
        Ok(())
    }

    /// Waits until another look may show something new.
    pub(super) async fn pause(&mut self, cancel: &CancellationToken) -> Result<()> {
        self.dismiss_suspended()?;
        let start = Instant::now();
        let is_gathering = self.is_gathering();
        loop {
            let paused = cancel.run_until_cancelled(tokio::time::sleep(POLL)).await;
            paused.ok_or(px_agents::Error::Cancelled)?;
            if start.elapsed() >= RECHECK
                || self.queue.revision() != self.revision
                || (is_gathering && !self.is_gathering())
            {
                return Ok(());
            }
        }
    }

    pub(super) fn is_gathering(&self) -> bool {
        self.last_arrival.elapsed() < GATHER && self.queue.expects_more()
    }

    /// Whether `entry` is in a batch that is worth waiting for. One whose gates hang is overtaken.
    pub(super) fn is_under_way(&self, entry: &Entry) -> bool {
        entry.batch.is_some_and(|batch| {
            let patience = batch.expected.saturating_mul(PATIENCE).saturating_add(GRACE);
            self.runs.get(&batch).is_none_or(|seen| seen.elapsed() < patience)
        })
    }
}

/// The waiting entries that make up the next batch, its leader first. `is_ahead` says whether a
/// change has landed or is in an earlier batch.
pub(super) fn next_batch(entries: &[Entry], is_ahead: impl Fn(&str) -> bool) -> Vec<Entry> {
    let mut batch: Vec<Entry> = Vec::new();
    let mut waiting: Vec<_> = entries.iter().filter(|entry| entry.batch.is_none()).collect();
    while batch.len() < MAX_BATCH {
        let fits = |entry: &&Entry| {
            let is_met = |name: &String| batch.iter().any(|it| it.name == *name) || is_ahead(name);
            let can_join = |first: &Entry| {
                !(first.is_suspect || entry.is_suspect) && first.terms == entry.terms
            };
            batch.first().is_none_or(can_join) && entry.after.iter().all(is_met)
        };
        let Some(next) = waiting.iter().position(fits) else { break };
        batch.push(waiting.remove(next).clone());
    }
    batch
}

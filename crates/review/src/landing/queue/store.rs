//! The queue on disk. An entry counts only while its owner lives, so a kill leaves nothing to repair.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use px_agents::store::{self, Lock};
use px_git::{BranchName, Repo};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, TicketId};
use crate::model::{QueuePlace, Result};
use crate::workspace::{Pulse, files_lock};

const FILE: &str = "queue.json";
const TICKETS: &str = "tickets";
const ARRIVALS: &str = "arrivals";

/// The landing queue of one branch.
#[derive(Clone, Debug)]
pub struct Queue {
    repo: Repo,
    folder: PathBuf,
}

/// Says that a change is about to enter a queue, so that a batch waits for it a little. It ends
/// when its last clone is dropped.
#[derive(Clone, Debug)]
pub struct Arrival {
    _sign: Arc<SignOfLife>,
}

/// A file that is locked for as long as this exists.
#[derive(Debug)]
struct SignOfLife {
    path: PathBuf,
    _lock: Lock,
}

/// A place in the queue. Dropping it leaves the queue, and gives up the batch that it leads.
pub(super) struct Ticket {
    pub(super) id: TicketId,
    queue: Queue,
    sign: Option<SignOfLife>,
    _pulse: Pulse,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    entries: Vec<Entry>,
}

impl Queue {
    /// That of `branch`.
    pub fn of(repo: &Repo, branch: &BranchName) -> Self {
        let folder = repo.common_dir().join("px/queues").join(branch.as_str().replace('/', "~"));
        Self { repo: repo.clone(), folder }
    }

    /// Announces a change.
    pub fn expect(&self) -> Result<Arrival> {
        let path = self.folder.join(ARRIVALS).join(fastrand::u64(..).to_string());
        Ok(Arrival { _sign: Arc::new(SignOfLife::new(path)?) })
    }

    /// The name of each change's ledger, with its place.
    pub fn places(&self) -> Vec<(String, QueuePlace)> {
        let entries = self.entries();
        entries.iter().map(|entry| (entry.name.clone(), entry.place(&entries))).collect()
    }

    /// Takes the change with the ledger `name` out, under [`landings::exclude`](crate::landings::exclude).
    pub fn withdraw(&self, exclusion: &Lock, name: &str) -> Result<()> {
        self.edit_under(exclusion, |entries| entries.retain(|entry| entry.name != name))
    }

    /// It differs whenever an entry has been added, changed or taken out.
    pub fn revision(&self) -> Vec<u8> {
        std::fs::read(self.folder.join(FILE)).unwrap_or_default()
    }

    pub(super) fn repo(&self) -> &Repo {
        &self.repo
    }

    pub(super) fn ticket(&self) -> Result<Ticket> {
        let id = TicketId(fastrand::u64(..));
        let sign = SignOfLife::new(self.file_of(id))?;
        Ok(Ticket { id, queue: self.clone(), _pulse: Pulse::on(&sign.path), sign: Some(sign) })
    }

    /// The file by which the owner of `ticket` shows that it lives and runs.
    pub(super) fn file_of(&self, ticket: TicketId) -> PathBuf {
        self.folder.join(TICKETS).join(ticket.0.to_string())
    }

    /// Takes out the change of `ticket`, and frees those in the batch that it leads.
    pub(super) fn dismiss(&self, exclusion: &Lock, ticket: TicketId) -> Result<()> {
        self.edit_under(exclusion, |entries| {
            entries.retain(|entry| entry.ticket != ticket);
            entries.iter_mut().for_each(|it| _ = it.batch.take_if(|it| it.leader == ticket));
        })
    }

    pub(super) fn expects_more(&self) -> bool {
        !self.living(ARRIVALS).is_empty()
    }

    /// Those whose owner lives. One whose leader has died waits again.
    pub(super) fn entries(&self) -> Vec<Entry> {
        let Stored { mut entries } = serde_json::from_slice(&self.revision()).unwrap_or_default();
        let living = self.living(TICKETS);
        entries.retain(|entry| living.contains(&entry.ticket.0));
        for entry in &mut entries {
            entry.batch.take_if(|batch| !living.contains(&batch.leader.0));
        }
        entries
    }

    pub(super) fn edit<T>(&self, edit: impl FnOnce(&mut Vec<Entry>) -> T) -> Result<T> {
        self.edit_under(&files_lock::take(&self.repo)?, edit)
    }

    pub(super) fn edit_under<T>(
        &self,
        _: &Lock,
        edit: impl FnOnce(&mut Vec<Entry>) -> T,
    ) -> Result<T> {
        let before = self.entries();
        let mut entries = before.clone();
        let result = edit(&mut entries);
        if entries != before {
            store::write_json(&self.folder.join(FILE), &Stored { entries })?;
        }
        Ok(result)
    }

    fn living(&self, folder: &str) -> HashSet<u64> {
        let files = std::fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten();
        let alive = files.filter(|file| SignOfLife::is_given(&file.path()));
        alive.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect()
    }
}

impl SignOfLife {
    /// It gets its name once it is locked, so that no one takes it for a dead process's.
    fn new(path: PathBuf) -> Result<Self> {
        let unnamed = path.with_extension("new");
        let lock = Lock::wait(&unnamed)?;
        std::fs::rename(&unnamed, &path).map_err(store::FileError::io(&path))?;
        Ok(Self { path, _lock: lock })
    }

    /// Removes one that a dead process has left. The lock is shared, since many ask at once.
    fn is_given(path: &Path) -> bool {
        let Ok(file) = std::fs::File::open(path) else { return false };
        let is_held = file.try_lock_shared().is_err();
        let _ = file.unlock();
        if !is_held && path.extension().is_none() {
            let _ = std::fs::remove_file(path);
        }
        is_held
    }
}

impl Drop for SignOfLife {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        // Under the lock, so that no leader lands it after this. The edit only wakes the others.
        let lock = files_lock::take(&self.queue.repo);
        let _ = lock.as_ref().map(|lock| self.queue.dismiss(lock, self.id));
        self.sign = None;
    }
}

//! The orders that are out, so that a px which was killed can pick them up.
//!
//! Each is a file in `px/orders` of the git folder, named by its job's key, that holds the order's
//! commit. Whoever follows the order locks the file.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use px_agents::store::FileError;
use px_git::{CommitId, Repo};
use px_review::job::JobKey;

use crate::Result;

/// How long an order waits for its command to be run again.
const KEPT_FOR: Duration = Duration::from_secs(3 * 24 * 3600);

/// The ending of an entry whose order only has to be cleared away.
const ENDED: &str = "ended";

pub(crate) struct Entry {
    path: PathBuf,
    file: File,
    pub(crate) order: Option<CommitId>,
}

fn folder(repo: &Repo) -> PathBuf {
    repo.common_dir().join("px/orders")
}

impl Entry {
    /// The first entry for `key` that no one else has. Two missions may ask for the same gate.
    pub(crate) fn claim(repo: &Repo, key: JobKey) -> Result<Self> {
        let folder = folder(repo);
        std::fs::create_dir_all(&folder).map_err(FileError::io(&folder))?;
        let mut number = 0;
        loop {
            number += 1;
            let path = folder.join(format!("{key}-{number}"));
            if let Some(entry) = Self::lock(&path).map_err(FileError::io(&path))? {
                return Ok(entry);
            }
        }
    }

    /// The entries that no one will come back for.
    pub(crate) fn abandoned(repo: &Repo, now: Timestamp) -> Vec<Self> {
        let is_over = |file: &std::fs::DirEntry| {
            let written = file.metadata().and_then(|it| it.modified()).ok();
            let written = written.and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
            let is_old = |at: Duration| now.as_second().unsigned_abs() > (at + KEPT_FOR).as_secs();
            file.path().extension().is_some_and(|it| it == ENDED) || written.is_some_and(is_old)
        };
        let files = std::fs::read_dir(folder(repo)).into_iter().flatten().flatten();
        files.filter(is_over).filter_map(|file| Self::lock(&file.path()).ok()?).collect()
    }

    fn lock(path: &Path) -> std::io::Result<Option<Self>> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        match file.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => return Ok(None),
            outcome => outcome?,
        }
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let order = String::from_utf8_lossy(&text).parse().ok();
        Ok(Some(Self { path: path.to_owned(), file, order }))
    }

    pub(crate) fn record(&mut self, order: CommitId) -> Result<()> {
        self.order = Some(order);
        let written =
            self.file.set_len(0).and_then(|()| self.file.write_all(order.to_string().as_bytes()));
        Ok(written.map_err(FileError::io(&self.path))?)
    }

    /// From now on no px picks the order up.
    pub(crate) fn end(&mut self) {
        let Some(order) = self.order else { return };
        let ended = self.path.with_file_name(order.to_string()).with_extension(ENDED);
        if std::fs::rename(&self.path, &ended).is_ok() {
            self.path = ended;
        }
    }

    /// Nothing of the order is left.
    pub(crate) fn forget(mut self) {
        self.order = None;
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if self.order.is_none() {
            // Someone may have opened it already, and locks it next.
            let _ = self.file.set_len(0);
            let _ = std::fs::remove_file(&self.path);
        }
        // A child that another thread is starting holds a copy of the file until it execs.
        let _ = self.file.unlock();
    }
}

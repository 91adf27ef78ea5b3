//! The lock files that a killed git leaves. Even one that is asked to end may, if the signal comes
//! just as it makes the file.

use std::path::Path;
use std::time::Duration;

use crate::{BranchName, Checkout, Error, Repo, Result};

/// Git holds such a lock for milliseconds. One that outlasts this has no living owner.
const ABANDONED: Duration = Duration::from_secs(1);
/// Every commit takes the lock of the packed refs too. A git that holds it for long is rewriting
/// them, which these files show.
const PACKED_ABANDONED: Duration = Duration::from_secs(10);
const SIGNS_OF_PACKING: [&str; 3] = ["packed-refs.new", "gc.pid", "objects/maintenance.lock"];
const POLL: Duration = Duration::from_millis(50);

impl Repo {
    /// Removes the locks that a process left when it was killed while moving `name`. Call it only
    /// while holding a lock of your own that such a process would have held.
    pub fn clear_abandoned_lock(&self, name: &BranchName) -> Result<()> {
        let file = |name: &str| self.common_dir().join(name);
        let has_reftable = self.reftable().is_some();
        let packed =
            file(if has_reftable { "reftable/tables.list.lock" } else { "packed-refs.lock" });
        self.clear_abandoned_ref_lock(&name.full())?;
        let is_packing = || SIGNS_OF_PACKING.iter().any(|sign| file(sign).exists());
        if !is_packing() && outlasts(&packed, PACKED_ABANDONED) && !is_packing() {
            remove(&packed)?;
        }
        Ok(())
    }

    pub(crate) fn clear_abandoned_ref_lock(&self, full_name: &str) -> Result<()> {
        let lock = self.common_dir().join(format!("{full_name}.lock"));
        if outlasts(&lock, ABANDONED) { remove(&lock) } else { Ok(()) }
    }
}

impl Checkout {
    /// Like [`Repo::clear_abandoned_lock`], for a linked worktree's own files. A lock with content
    /// stays: `git commit --all` holds one for as long as its editor is open.
    pub fn clear_abandoned_locks(&self) -> Result<()> {
        if !self.is_intact() || self.git_dir() == self.repo().common_dir() {
            return Ok(());
        }
        let files = self.git_dir().read_dir().map_err(Error::io(self.git_dir()))?.flatten();
        files
            .filter(|file| file.metadata().is_ok_and(|file| file.len() == 0))
            .map(|file| file.path())
            .filter(|path| path.extension().is_some_and(|ending| ending == "lock"))
            .filter(|lock| outlasts(lock, ABANDONED))
            .try_for_each(|lock| remove(&lock))
    }
}

fn outlasts(lock: &Path, patience: Duration) -> bool {
    let stamp = || lock.metadata().and_then(|file| file.modified()).ok();
    let first = stamp();
    first.is_some()
        && (0..patience.as_millis() / POLL.as_millis()).all(|_| {
            std::thread::sleep(POLL);
            stamp() == first
        })
}

fn remove(lock: &Path) -> Result<()> {
    match std::fs::remove_file(lock) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Error::io(lock)(error)),
        _ => Ok(()),
    }
}

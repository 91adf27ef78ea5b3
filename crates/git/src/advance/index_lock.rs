//! Git's `index.lock`, held by px across several git commands.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::program::Call;
use crate::{Checkout, Error, Result};

/// The content of an `index.lock` that px made.
const MARK: &[u8] = b"px is landing a change. If it was killed, run the same command again.\n";
const POLL: Duration = Duration::from_millis(5);
const POLLS: u32 = 1000;

pub(super) struct IndexLock {
    path: PathBuf,
    drafts: PathBuf,
    /// The system frees this when its holder dies, which shows that a marked lock has no owner.
    owner: Arc<File>,
}

impl IndexLock {
    /// Waits for other px processes, and for a few seconds for git.
    pub(super) fn take(checkout: &Checkout) -> Result<Self> {
        let owner_file = checkout.git_dir().join("px-index-owner");
        let owner = File::options().read(true).append(true).create(true).open(&owner_file);
        let owner = owner.map_err(Error::io(&owner_file))?;
        owner.lock().map_err(Error::io(&owner_file))?;

        let drafts = checkout.git_dir().join("px-index-drafts");
        let _ = std::fs::remove_dir_all(&drafts);
        std::fs::create_dir_all(&drafts).map_err(Error::io(&drafts))?;
        let path = checkout.git_dir().join("index.lock");
        if !Self::is_marked(checkout) {
            // The file appears whole, so that no kill leaves one that cannot be recognised.
            let mut marked =
                tempfile::NamedTempFile::new_in(&drafts).map_err(Error::io(&drafts))?;
            std::fs::write(&marked, MARK).map_err(Error::io(&drafts))?;
            let mut polls = 0;
            while let Err(failed) = marked.persist_noclobber(&path) {
                if failed.error.kind() != ErrorKind::AlreadyExists {
                    return Err(Error::io(path)(failed.error));
                }
                if polls == POLLS {
                    return Err(Error::IndexLocked { path });
                }
                polls += 1;
                marked = failed.file;
                std::thread::sleep(POLL);
            }
        }
        Ok(Self { path, drafts, owner: Arc::new(owner) })
    }

    /// Whether the index is locked by a px, living or dead.
    pub(super) fn is_marked(checkout: &Checkout) -> bool {
        std::fs::read(checkout.git_dir().join("index.lock")).is_ok_and(|content| content == MARK)
    }

    /// `checkout` with a new copy of its index, which git can change while the real one is locked.
    pub(super) fn draft(&self, checkout: &Checkout) -> Result<Checkout> {
        let folder = tempfile::tempdir_in(&self.drafts).map_err(Error::io(&self.drafts))?;
        checkout.with_draft_index(folder.keep().join("index"))
    }

    /// Makes the index of `draft` the real one.
    pub(super) fn publish(&self, draft: &Checkout) -> Result<()> {
        let real = self.path.with_extension("");
        std::fs::rename(draft.index_file(), &real).map_err(Error::io(real))
    }

    /// Keeps the next px waiting until `call` has ended, even if this one is killed.
    pub(super) fn share(&self, call: Call) -> Call {
        call.sharing_lock(&self.owner)
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.drafts);
        let _ = std::fs::remove_file(&self.path);
        // A daemon that git started may have inherited the file.
        let _ = self.owner.unlock();
    }
}

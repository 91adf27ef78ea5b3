//! An author's own checkout, and keeping it as it was while gates borrow it.

use std::path::{Path, PathBuf};

use px_agents::Observer;
use px_agents::store::{self, FileError};
use px_git::{Checkout, Repo};

use crate::{Candidate, Error, Event, Result};

/// An author's own checkout, lent to the gates because its build caches are warm.
#[derive(Clone, Debug)]
pub struct AuthorWorktree {
    checkout: Checkout,
    journal: PathBuf,
}

impl AuthorWorktree {
    /// `journal` is a folder outside the checkout, for what gates leave behind.
    pub fn new(checkout: Checkout, journal: &Path) -> Self {
        Self { checkout, journal: journal.to_owned() }
    }

    fn marker(&self) -> PathBuf {
        self.journal.join("gate-running")
    }

    /// Makes sure that the checkout holds exactly the candidate.
    pub(crate) fn lend(&self, candidate: &Candidate) -> Result<&Checkout> {
        self.checkout.reveal_hidden_changes()?;
        let status = self.checkout.status()?;
        if !status.is_clean() {
            let path = self.checkout.path().to_owned();
            return Err(px_git::Error::UnsavedWork { path, files: status.paths() }.into());
        }
        if self.checkout.head()? != candidate.commit {
            return Err(Error::NotWhatWasChecked);
        }
        store::write(&self.marker(), b"")?;
        Ok(&self.checkout)
    }

    /// Sets aside whatever changed while gates ran, even in a process that was killed, so that it
    /// is neither lost nor taken for the author's work.
    pub fn restore(&self, repo: &Repo, observer: &Observer<Event>) -> Result<()> {
        if !self.marker().exists() {
            return Ok(());
        }
        if !self.checkout.status()?.is_clean() {
            let tree = repo.tree_of(self.checkout.head()?)?;
            let left = self.checkout.snapshot()?;
            if left != tree {
                let patch = self.journal.join(format!("gate-leftovers-{}.patch", left.short()));
                store::write(&patch, &repo.patch(tree, left)?)?;
                observer.emit(Event::LeftoversSetAside { patch });
            }
            self.checkout.discard_and_load(tree)?;
        }
        Ok(std::fs::remove_file(self.marker()).map_err(FileError::io(&self.marker()))?)
    }
}

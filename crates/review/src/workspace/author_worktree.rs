//! Putting right an author's worktree in which px 0.1 was killed while it ran a gate there.

use std::path::{Path, PathBuf};

use px_agents::Observer;
use px_agents::store::{self, FileError};
use px_git::{BranchName, Checkout, CommitId, Repo, RepoPath};
use serde::Deserialize;

use crate::model::{Event, Result};

/// An author's own checkout.
#[derive(Clone, Debug)]
pub struct AuthorWorktree {
    checkout: Checkout,
    journal: PathBuf,
}

/// It has left its branch for another commit.
#[derive(Deserialize)]
struct Detached {
    branch: BranchName,
    commit: CommitId,
}

impl AuthorWorktree {
    /// `journal` is a folder outside the checkout, for what gates leave behind.
    pub fn new(checkout: Checkout, journal: &Path) -> Self {
        Self { checkout, journal: journal.to_owned() }
    }

    fn marker(&self) -> PathBuf {
        self.journal.join("gate-running")
    }

    /// Sets aside whatever changed while gates ran, even in a process that was killed, so that it
    /// is neither lost nor taken for the author's work.
    pub fn restore(&self, repo: &Repo, observer: &Observer<Event>) -> Result<()> {
        if !self.marker().exists() {
            return Ok(());
        }
        if self.checkout.is_intact() {
            self.put_back(repo, observer)?;
        }
        Ok(std::fs::remove_file(self.marker()).map_err(FileError::io(&self.marker()))?)
    }

    fn put_back(&self, repo: &Repo, observer: &Observer<Event>) -> Result<()> {
        let checkout = &self.checkout;
        let is_detached = checkout.branch()?.is_none();
        let detached: Option<Detached> =
            store::read_json(&self.marker()).ok().flatten().filter(|_| is_detached);
        let head = checkout.head()?;
        let lent = detached.as_ref().map_or(head, |detached| detached.commit);
        if head != lent || !checkout.status()?.is_clean() {
            let tree = repo.tree_of(lent)?;
            // A patch has only a pointer to these.
            self.set_aside(&checkout.untracked_repositories()?, observer)?;
            let left = checkout.snapshot()?;
            if left != tree {
                let patch = self.journal.join(format!("gate-leftovers-{}.patch", left.short()));
                store::write(&patch, &repo.patch(tree, left)?)?;
                observer.emit(Event::LeftoversSetAside { patch });
            }
            checkout.discard_and_load(tree)?;
        }
        if let Some(Detached { branch, .. }) = detached
            && let Some(tip) = repo.branch(&branch)?
        {
            self.make_way(lent, tip, observer)?;
            checkout.discard_and_switch(&branch)?;
            checkout.update_submodules()?;
        }
        Ok(())
    }

    /// Git overwrites the ignored files that stand where `new` has a file and `old` has none.
    fn make_way(&self, old: CommitId, new: CommitId, observer: &Observer<Event>) -> Result<()> {
        let repo = self.checkout.repo();
        let changes = repo.changes(repo.tree_of(old)?, repo.tree_of(new)?)?;
        let added = changes.into_iter().filter(|change| change.old.is_none());
        self.set_aside(&added.map(|change| change.path).collect::<Vec<_>>(), observer)
    }

    fn set_aside(&self, paths: &[RepoPath], observer: &Observer<Event>) -> Result<()> {
        if let Some(folder) = self.checkout.set_aside_at(paths)? {
            observer.emit(Event::set_aside(self.checkout.path(), &folder));
        }
        Ok(())
    }
}

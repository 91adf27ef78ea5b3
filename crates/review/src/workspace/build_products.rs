//! What gates have built in a checkout, kept for the next process that has one in its place.
//!
//! The files are moved aside and back, so they keep their paths. The checkout's folder stays, empty,
//! and so does the home folder that belongs to it.

use std::path::{Path, PathBuf};

use px_agents::store::{self, FileError};
use px_git::{Checkout, Repo, RepoPath};
use serde::{Deserialize, Serialize};

use super::leftovers::Leftovers;
use super::{cargo_config, copying};
use crate::model::Result;

const RECORD: &str = "products.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BuildProducts {
    /// The digest of how the checkout was prepared.
    pub(super) preparation: u64,
    pub(super) leftovers: Leftovers,
    pub(super) entries: Vec<RepoPath>,
}

impl BuildProducts {
    /// Where those of the checkout at `path` wait.
    pub(super) fn folder(path: &Path) -> PathBuf {
        path.with_extension("built")
    }

    pub(super) fn are_kept_for(path: &Path) -> bool {
        Self::folder(path).join(RECORD).exists()
    }

    /// Moves them out of `checkout`, and empties that.
    pub(super) fn keep(self, repo: &Repo, checkout: &Checkout) -> Result<()> {
        let folder = Self::folder(checkout.path());
        copying::remove(&folder);
        self.places(checkout).for_each(|(built, kept)| move_if_free(&built, &kept));
        for entry in checkout.path().read_dir().map_err(FileError::io(checkout.path()))?.flatten() {
            px_os::remove_all(&entry.path()).map_err(FileError::io(&entry.path()))?;
        }
        // Git forgets only a worktree whose folder is gone.
        let away = folder.join("folder");
        move_if_free(checkout.path(), &away);
        repo.forget_worktree(checkout.path())?;
        std::fs::rename(&away, checkout.path()).map_err(FileError::io(&away))?;
        Ok(store::write_json(&folder.join(RECORD), &self)?)
    }

    /// Those that wait for `checkout`. If px is killed from now on, no one gets them.
    pub(super) fn take(checkout: &Checkout) -> Option<Self> {
        let record = Self::folder(checkout.path()).join(RECORD);
        let products = store::read_json(&record).ok().flatten();
        std::fs::remove_file(record).ok().and(products)
    }

    /// Moves them back, except where set-up has made its own.
    pub(super) fn restore(mut self, checkout: &Checkout) -> Result<()> {
        self.entries.retain(|path| checkout.ensure_no_links(path).is_ok());
        self.places(checkout).for_each(|(built, kept)| move_if_free(&kept, &built));
        // The new commit may not ignore them.
        Ok(checkout.discard_and_detach(checkout.head()?)?)
    }

    /// Where each is in the checkout, and where it is kept.
    fn places(&self, checkout: &Checkout) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let folder = Self::folder(checkout.path());
        let name = cargo_config::BUILD_FOLDER;
        let outside = (checkout.own_file(name), folder.join(name));
        let inside = move |path: &RepoPath| {
            (checkout.path().join(path.as_path()), folder.join("files").join(path.as_path()))
        };
        self.entries.iter().map(inside).chain([outside])
    }
}

/// What cannot be moved is built again.
fn move_if_free(from: &Path, to: &Path) {
    if from.symlink_metadata().is_ok() && to.symlink_metadata().is_err() {
        let _ = to.parent().map(std::fs::create_dir_all);
        let _ = std::fs::rename(from, to);
    }
}

//! The ignored files that a set-up command made, kept so that the next checkout can have a copy.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use px_agents::store::{self, FileError};
use px_git::{Checkout, RepoPath};
use serde::{Deserialize, Serialize};

use super::copying;
use super::copying::{Listing, Mentions};
use crate::model::Result;

/// How many sets one repository keeps.
const KEPT: usize = 2;
/// By how much the oldest file of a copy is newer than those of its checkout.
const FIRST_STEP: Duration = Duration::from_micros(1);
const RECORD: &str = "products.json";
const FILES: &str = "files";

/// The sets of one repository, in a folder that no step can write to.
pub(super) struct Products(pub(super) PathBuf);

#[derive(Serialize, Deserialize)]
struct Record {
    entries: Vec<String>,
    /// The path that its files mention, and those that do.
    root: PathBuf,
    texts: Vec<String>,
    /// The home folder of its checkout, which they may mention too.
    home: Option<PathBuf>,
    /// When its checkout was made. A file that is older got its time from an archive.
    made_at: Option<SystemTime>,
}

impl Products {
    /// Copies the set `key` into `checkout`, and says whether there was one.
    pub(super) fn restore(
        &self,
        key: u64,
        checkout: &Checkout,
        home: Option<&Path>,
    ) -> Result<bool> {
        let set = self.0.join(format!("{key:016x}"));
        let Ok(Some(record)) = store::read_json::<Record>(&set.join(RECORD)) else {
            return Ok(false);
        };
        let entries: Vec<RepoPath> = record.entries.iter().map(|it| it.as_str().into()).collect();
        if entries.iter().any(|path| checkout.ensure_no_links(path).is_err()) {
            return Ok(false);
        }
        let clear =
            || entries.iter().for_each(|it| copying::remove(&checkout.path().join(it.as_path())));
        clear();
        let texts = record.texts.iter().map(|path| path.as_str().into()).collect();
        let home = record.home.zip(home.map(Path::to_owned));
        let mentions = Mentions { root: record.root, home, texts, has_binaries: false };
        let files = set.join(FILES);
        let mut listing = Listing::of(&files, &entries);
        if let Some((then, now)) = record.made_at.zip(checkout.made_at()) {
            listing = listing.renewing(then, now + FIRST_STEP);
        }
        let copied = listing.copy(&files, checkout.path(), &mentions);
        // Another process may have been removing the set, which begins with its record.
        let is_whole = copied.is_ok() && set.join(RECORD).exists();
        if !is_whole {
            clear();
        }
        Ok(is_whole)
    }

    /// Keeps `entries` of `checkout` as the set `key`, if they would work in another place.
    pub(super) fn keep(
        &self,
        key: u64,
        checkout: &Checkout,
        home: Option<&Path>,
        entries: &[RepoPath],
    ) -> Result<()> {
        let root = checkout.path();
        let listing = Listing::of(root, entries);
        let mut mentions = listing.mentions(root, root);
        let of_home = home.map(|home| listing.mentions(root, home)).unwrap_or_default();
        mentions.texts.extend(of_home.texts);
        if mentions.has_binaries || of_home.has_binaries {
            return Ok(());
        }
        self.make_room();
        std::fs::create_dir_all(&self.0).map_err(FileError::io(&self.0))?;
        let draft = tempfile::tempdir_in(&self.0).map_err(FileError::io(&self.0))?;
        // Nothing lies inside this path, so the set is stored as it is.
        let unchanged = Mentions { root: "\0".into(), ..Mentions::default() };
        listing.copy(root, &draft.path().join(FILES), &unchanged)?;
        let record = Record {
            entries: entries.iter().map(ToString::to_string).collect(),
            root: root.to_owned(),
            texts: mentions.texts.iter().map(ToString::to_string).collect(),
            home: home.map(Path::to_owned),
            made_at: checkout.made_at(),
        };
        store::write_json(&draft.path().join(RECORD), &record)?;
        // If another process was quicker, its set is as good.
        let _ = std::fs::rename(draft.path(), self.0.join(format!("{key:016x}")));
        copying::remove(draft.path());
        Ok(())
    }

    fn make_room(&self) {
        let mut sets: Vec<_> = super::editable::entries(&self.0).collect();
        let age = |set: &Path| std::cmp::Reverse(set.metadata().and_then(|it| it.modified()).ok());
        sets.sort_by_cached_key(|set| age(set));
        for set in sets.iter().skip(KEPT - 1) {
            copying::remove(&set.join(RECORD));
            copying::remove(set);
        }
    }
}

//! Taking out of a gate's checkout what a change that did not land has left there.
//!
//! A gate runs the change's code, which can write ignored files for the next run to find. So all that
//! was written during such a run is deleted, unless the change has landed since. Build tools make
//! again what they miss, and keep what they made for the base.

use std::collections::HashSet;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use px_agents::digest;
use px_agents::store::{self, FileError};
use px_git::{Checkout, TreeId};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::{cargo_config, copying};
use crate::model::Result;

/// Whose code has run in one checkout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Leftovers {
    last_run: Option<UntrustedRun>,
    /// The trees that the set-up command has run on.
    pub(super) set_up_on: Vec<TreeId>,
    /// Digests of the paths of the files that it made.
    #[serde(skip)]
    of_set_up: HashSet<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UntrustedRun {
    tree: TreeId,
    /// By the clock of the file system. No program can set a file's time of change back.
    began: (i64, i64),
    had_home: bool,
}

impl Leftovers {
    /// The code of `tree` is about to run, and no one has accepted it yet.
    pub(super) fn expect(
        &mut self,
        checkout: &Checkout,
        tree: TreeId,
        home: Option<&Path>,
    ) -> Result<()> {
        let stamp = checkout.own_file("untrusted-run");
        store::write(&stamp, b"")?;
        let [_, began] = px_os::file_times(&stamp.metadata().map_err(FileError::io(&stamp))?);
        self.last_run =
            Some(UntrustedRun { tree, began, had_home: home.is_some_and(Path::exists) });
        Ok(())
    }

    pub(super) fn note_set_up(&mut self, tree: TreeId, ignored: &[PathBuf]) {
        self.set_up_on.push(tree);
        let files = ignored.iter().flat_map(|root| WalkDir::new(root).follow_root_links(false));
        self.of_set_up = files.flatten().map(|file| digest(file.path())).collect();
    }

    /// Deletes what the last run wrote in `roots` and in `home`, unless its tree is `trusted` now.
    /// Says whether all of that has gone, and all that set-up made is still there.
    pub(super) fn discard(
        &mut self,
        roots: &[PathBuf],
        home: Option<&px_agents::sandbox::Home>,
        trusted: &[TreeId],
    ) -> bool {
        let Some(run) = self.last_run.take().filter(|run| !trusted.contains(&run.tree)) else {
            return true;
        };
        // A new one gets its caches filled.
        home.filter(|_| !run.had_home).inspect(|home| home.discard());
        let mut is_whole = true;
        let in_roots = roots.iter().map(WalkDir::new);
        let in_home = home.map(|home| WalkDir::new(home.path()).min_depth(1));
        for walk in in_roots.chain(in_home) {
            for file in walk.follow_root_links(false).contents_first(true) {
                is_whole &= match file {
                    Ok(file) => self.discard_if_changed(&file, run.began),
                    Err(error) => error.io_error().is_some_and(|it| it.kind() == NotFound),
                };
            }
        }
        is_whole
    }

    fn discard_if_changed(&self, file: &DirEntry, since: (i64, i64)) -> bool {
        if file.metadata().is_ok_and(|it| px_os::file_times(&it)[1] < since) {
            return true;
        }
        let is_set_up_s = self.of_set_up.contains(&digest(file.path()));
        if file.file_type().is_dir() {
            // It stays if it holds something older.
            let _ = (!is_set_up_s).then(|| std::fs::remove_dir(file.path()));
            return true;
        }
        let is_cache = file.path().extension().is_some_and(|ending| ending == "pyc");
        std::fs::remove_file(file.path()).is_ok() && (is_cache || !is_set_up_s)
    }
}

/// The files and folders of `checkout` that git ignores, and its build folder if that is elsewhere.
pub(super) fn places(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let mut places = Vec::new();
    for path in checkout.ignored_entries()? {
        let place = checkout.path().join(path.as_path());
        // Python trusts a compiled file whose source has the same size and the same second.
        match path.as_path().iter().any(|part| part == "__pycache__") {
            true => copying::remove(&place),
            false => places.push(place),
        }
    }
    places.extend(Some(checkout.own_file(cargo_config::BUILD_FOLDER)).filter(|it| it.exists()));
    Ok(places)
}

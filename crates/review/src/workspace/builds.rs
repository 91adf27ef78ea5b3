//! Keeping a gate from taking what another checkout has built for a build of its own files.
//!
//! Make and Cargo go by the times of files, and no text shows for sure where a command builds. So a
//! gate finds the times that git would have left, had one checkout held every tree in turn: a file
//! is new if any step since has seen it otherwise. That does not help gates that build in one folder
//! at the same moment, so a Cargo project's run alone until they are seen to build in their checkout.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use px_agents::store::{self, FileError};
use px_git::{Checkout, Repo, RepoPath, TreeId};

use super::cargo_config;
use super::editable::entries;
use crate::model::{Gate, Result};

/// How many trees that steps have seen are remembered.
const KEPT_TREES: usize = 200;
/// As in `target/<platform>/debug/deps`.
const BUILD_DEPTH: usize = 3;

/// One run of a list of gates in one of px's checkouts.
pub(crate) struct Builds<'a> {
    repo: &'a Repo,
    checkout: &'a Checkout,
    tree: TreeId,
    /// In a Cargo project, the file which says that these gates last built in their own checkout.
    builds_here: Option<PathBuf>,
    may_be_shared: bool,
}

impl<'a> Builds<'a> {
    pub(crate) fn of(repo: &'a Repo, checkout: &'a Checkout, gates: &[Gate]) -> Result<Self> {
        let tree = repo.tree_of(checkout.head()?)?;
        let root = RepoPath::from("");
        let mut is_cargo = false;
        for folder in repo.children(tree, &root)?.iter().chain([&root]) {
            is_cargo |= repo.entry(tree, &folder.join("Cargo.toml"))?.is_some();
        }
        let list = px_agents::digest(gates.iter().map(|gate| &gate.command).collect::<Vec<_>>());
        let builds_here =
            is_cargo.then(|| repo.common_dir().join(format!("px/builds-here/{list:016x}")));
        let may_be_shared = builds_here.as_ref().is_some_and(|file| !file.exists());
        Ok(Self { repo, checkout, tree, builds_here, may_be_shared })
    }

    /// Whether no other gate may run meanwhile.
    pub(crate) fn may_be_shared(&self) -> bool {
        self.may_be_shared
    }

    /// Gives the present time to each file of which a build may have seen another version.
    pub(crate) fn outdate(&self) -> Result<()> {
        let paths = self.stale_paths()?;
        let stamp = self.stamp();
        store::write(&stamp, b"")?;
        // One time for all, so that none looks as if it had to be made from another.
        let now = modified(&stamp).unwrap_or(SystemTime::UNIX_EPOCH);
        for path in paths.iter().filter(|path| self.checkout.ensure_no_links(path).is_ok()) {
            let file = self.checkout.path().join(path.as_path());
            if file.symlink_metadata().is_ok_and(|it| it.is_file()) {
                let dated = File::open(&file).and_then(|file| file.set_modified(now));
                dated.map_err(FileError::io(&file))?;
            }
        }
        Ok(())
    }

    fn stale_paths(&self) -> Result<BTreeSet<RepoPath>> {
        let Self { repo, checkout, tree, .. } = *self;
        let since = modified(&self.stamp()).or_else(|| checkout.made_at());
        let recent = entries(&seen_folder(repo)).filter(|file| modified(file) >= since);
        let mut others: Vec<TreeId> =
            recent.filter_map(|file| file.file_name()?.to_str()?.parse().ok()).collect();
        // The user builds too.
        let users = repo.opened_checkout().and_then(|checkout| checkout.head().ok());
        others.extend(users.map(|head| repo.tree_of(head)).transpose()?);
        if self.may_be_shared {
            others = vec![repo.empty_tree()];
        }
        let mut paths = BTreeSet::new();
        for other in others {
            // A tree that was pruned may have differed anywhere.
            let changes =
                repo.changes(other, tree).or_else(|_| repo.changes(repo.empty_tree(), tree));
            paths.extend(changes?.into_iter().filter(|it| it.new.is_some()).map(|it| it.path));
        }
        Ok(paths)
    }

    /// Remembers whether the gates have just built in their own checkout.
    pub(crate) fn note_place(&self) -> Result<()> {
        let Some(file) = &self.builds_here else { return Ok(()) };
        let start = modified(&self.stamp());
        let ignored = self.checkout.ignored_entries()?;
        let folders = ignored.iter().map(|path| self.checkout.path().join(path.as_path()));
        let mut folders = folders.chain([self.checkout.own_file(cargo_config::BUILD_FOLDER)]);
        if folders
            .any(|it| it.join(".rustc_info.json").exists() && changed(&it, start, BUILD_DEPTH))
        {
            store::write(file, b"")?;
        } else {
            let _ = std::fs::remove_file(file);
        }
        Ok(())
    }

    fn stamp(&self) -> PathBuf {
        self.checkout.own_file("gated")
    }
}

/// Notes that a step may be building the commit of `checkout`. A step may also have wrecked that.
pub(super) fn note_seen(repo: &Repo, checkout: &Checkout) {
    let Ok(tree) = checkout.head().and_then(|head| repo.tree_of(head)) else { return };
    let folder = seen_folder(repo);
    let _ = std::fs::create_dir_all(&folder);
    let _ = File::create(folder.join(tree.to_string())).and_then(|file| px_os::touch(&file));
    let mut seen: Vec<_> = entries(&folder).collect();
    if seen.len() > 2 * KEPT_TREES {
        seen.sort_by_cached_key(|file| std::cmp::Reverse(modified(file)));
        seen.iter().skip(KEPT_TREES).for_each(|file| drop(std::fs::remove_file(file)));
    }
}

fn seen_folder(repo: &Repo) -> PathBuf {
    repo.common_dir().join("px/seen-trees")
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()
}

/// Whether a folder inside `folder` has gained or lost a file since `start`.
fn changed(folder: &Path, start: Option<SystemTime>, depth: usize) -> bool {
    let mut inside = entries(folder).filter(|path| depth > 0 && path.is_dir());
    inside.any(|path| modified(&path) >= start || changed(&path, start, depth - 1))
}

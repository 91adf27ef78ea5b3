//! Finding what only a checkout's folder holds. It looks at the disk, since git does not list all.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::making::Periods;
use crate::program::fields;
use crate::{Checkout, Error, RepoPath, Result};

/// A file or a folder to keep, and its path among the others.
pub(super) struct Found {
    pub(super) place: PathBuf,
    pub(super) name: RepoPath,
}

pub(super) struct Search {
    periods: Periods,
    found: Vec<Found>,
    /// Files with several names, of which px has yet to find the others.
    linked: HashMap<(u64, u64), Vec<Found>>,
    /// The git folders of submodules in which something is uncommitted.
    edited: HashSet<PathBuf>,
}

impl Search {
    pub(super) fn everywhere(checkout: &Checkout) -> Result<Vec<Found>> {
        let root = RepoPath::from("");
        let mut search = Self::new(checkout);
        search.checkout(checkout, &root, top_level(checkout)?)?;
        search.git_folders(checkout, &checkout.git_dir().join("modules"), &root)?;
        Ok(search.found)
    }

    pub(super) fn at(checkout: &Checkout, places: Vec<RepoPath>) -> Result<Vec<Found>> {
        let mut search = Self::new(checkout);
        search.checkout(checkout, &"".into(), places)?;
        Ok(search.found)
    }

    fn new(checkout: &Checkout) -> Self {
        let periods = Periods::of(checkout);
        Self { periods, found: Vec::new(), linked: HashMap::new(), edited: HashSet::new() }
    }

    /// Looks through `pending` in `checkout`, which lies at `prefix`.
    fn checkout(
        &mut self,
        checkout: &Checkout,
        prefix: &RepoPath,
        mut pending: Vec<RepoPath>,
    ) -> Result<()> {
        let listed = checkout.git("ls-files -z --cached --others --exclude-standard").run()?;
        let known: HashSet<_> = fields(&listed).map(RepoPath::from).collect();
        // No commit of the checkout around a submodule can hold the edits in it.
        let mut edits = HashSet::new();
        if !prefix.as_bytes().is_empty() {
            checkout.reveal_hidden_changes()?;
            edits.extend(checkout.status()?.paths());
            self.edited.extend((!edits.is_empty()).then(|| checkout.git_dir().to_owned()));
        }
        let submodules: HashMap<_, _> = checkout.submodules()?.into_iter().collect();
        while let Some(path) = pending.pop() {
            let place = checkout.path().join(path.as_path());
            let Ok(file) = place.symlink_metadata() else { continue };
            let found = Found { name: prefix.join(path.as_path()), place };
            if let Some(submodule) = submodules.get(&path) {
                self.checkout(submodule, &found.name, top_level(submodule)?)?;
            } else if !file.is_dir() && edits.contains(&path) {
                self.found.push(found);
            } else if !file.is_dir() {
                if !known.contains(&path) {
                    self.file(found, &file);
                }
            } else if (known.contains(&path) && found.place.join(".git").exists())
                || (found.place.ends_with(".git") && !self.made_all_of(&found.place)?)
            {
                // A repository is of use only as a whole.
                self.found.push(found);
            } else {
                pending.extend(names_in(&found.place)?.iter().map(|name| path.join(name)));
            }
        }
        Ok(())
    }

    fn file(&mut self, found: Found, file: &Metadata) {
        if self.periods.cover(file) || !(file.is_file() || file.is_symlink()) {
            return;
        }
        // Package managers link files from a store, where they change without a step's doing.
        let (id, count) = px_os::hard_links(file);
        let names = self.linked.entry(id).or_default();
        names.push(found);
        if names.len() as u64 >= count {
            self.found.append(names);
        }
    }

    fn made_all_of(&self, place: &Path) -> Result<bool> {
        let file = place.symlink_metadata().map_err(Error::io(place))?;
        if !file.is_dir() {
            return Ok(self.periods.cover(&file));
        }
        let mut names = names_in(place)?.into_iter();
        names.try_fold(true, |all, name| Ok(all && self.made_all_of(&place.join(name))?))
    }

    /// Finds the git folders of submodules that have what their remote lacks. They are there even if
    /// the submodule has since been removed.
    fn git_folders(&mut self, checkout: &Checkout, folder: &Path, name: &RepoPath) -> Result<()> {
        if !folder.join("HEAD").is_file() {
            for inner in if folder.is_dir() { names_in(folder)? } else { Vec::new() } {
                self.git_folders(checkout, &folder.join(&inner), &name.join(inner))?;
            }
            return Ok(());
        }
        self.git_folders(checkout, &folder.join("modules"), name)?;
        let git = |words| {
            let call = checkout.repo().program().call(folder, words);
            call.env("GIT_DIR", folder).env("GIT_WORK_TREE", folder)
        };
        let own = git("rev-list -n1 --exclude=refs/tags/* --all --reflog --not --remotes").run();
        if self.edited.contains(folder) || !own.is_ok_and(|commits| commits.is_empty()) {
            // Git would look for its files where they no longer are.
            git("config --local --unset core.worktree").output()?;
            self.found.push(Found { place: folder.to_owned(), name: name.join(".git") });
        }
        Ok(())
    }
}

fn top_level(checkout: &Checkout) -> Result<Vec<RepoPath>> {
    let names = names_in(checkout.path())?.into_iter().filter(|name| name != Path::new(".git"));
    Ok(names.map(|name| name.as_path().into()).collect())
}

fn names_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let names =
        folder.read_dir().and_then(|all| all.map(|it| Ok(it?.file_name().into())).collect());
    names.map_err(Error::io(folder))
}

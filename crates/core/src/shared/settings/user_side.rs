//! Files that set policy. They are read from the user's side, never from a candidate.

use std::path::{Path, PathBuf};

use px_agents::store;
use px_git::{Repo, RepoPath, TreeId};

use super::loader::{self, SettingsFile};
use crate::{Context, Result};

/// A place to read from.
#[derive(Clone, Debug)]
pub(crate) enum Place {
    /// One of the user's checkouts, uncommitted edits included.
    Folder(PathBuf),
    /// What a branch of the user's has committed, and the name of that branch.
    Tree(TreeId, String),
}

/// Several places, of which the first that has a file counts.
#[derive(Clone)]
pub(crate) struct UserSide {
    pub(crate) context: Context,
    repo: Repo,
    places: Vec<Place>,
    /// How many of them stand for the first that was given.
    listed: usize,
}

impl UserSide {
    pub(crate) fn new(
        context: &Context,
        repo: &Repo,
        places: impl IntoIterator<Item = Option<Place>>,
    ) -> Self {
        let mut all = Vec::new();
        let mut listed = None;
        for place in places.into_iter().flatten() {
            let rest = match &place {
                Place::Folder(dir) => outside_the_cone(repo, dir),
                Place::Tree(..) => None,
            };
            all.extend([place].into_iter().chain(rest));
            listed.get_or_insert(all.len());
        }
        let listed = listed.unwrap_or_default();
        Self { context: context.clone(), repo: repo.clone(), places: all, listed }
    }

    /// The first of `names` that exists: a name for it in messages, and its bytes.
    pub(crate) fn read(&self, names: &[impl AsRef<Path>]) -> Result<Option<(PathBuf, Vec<u8>)>> {
        for place in &self.places {
            for name in names.iter().map(AsRef::as_ref) {
                let (label, bytes) = match place {
                    Place::Folder(dir) => (dir.join(name), store::read(&dir.join(name))?),
                    Place::Tree(tree, branch) => (
                        format!("{branch}:{}", name.display()).into(),
                        self.repo.read_file(*tree, &name.into())?,
                    ),
                };
                if let Some(bytes) = bytes {
                    return Ok(Some((label, bytes)));
                }
            }
        }
        Ok(None)
    }

    /// The first of `names` that exists, as settings.
    pub(crate) fn load<T: SettingsFile>(&self, names: &[impl AsRef<Path>]) -> Result<Option<T>> {
        let Some((label, bytes)) = self.read(names)? else { return Ok(None) };
        Ok(Some(loader::load_bytes(&self.context, &label, &bytes)?))
    }

    /// Whether the first place has `folder`.
    pub(crate) fn has_folder(&self, folder: &RepoPath) -> Result<bool> {
        Ok(self.place_with(folder)?.is_some())
    }

    fn place_with(&self, folder: &RepoPath) -> Result<Option<&Place>> {
        for place in &self.places[..self.listed] {
            let has_it = match place {
                Place::Folder(dir) => dir.join(folder.as_path()).is_dir(),
                Place::Tree(tree, _) => self.repo.has_folder(*tree, folder)?,
            };
            if has_it {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// The files directly in `folder`, in the first place, in order of name.
    pub(crate) fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>> {
        let mut files: Vec<RepoPath> = match self.place_with(folder)? {
            Some(Place::Folder(dir)) => std::fs::read_dir(dir.join(folder.as_path()))
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.path().is_file())
                .map(|entry| folder.as_path().join(entry.file_name()).as_path().into())
                .collect(),
            Some(Place::Tree(tree, _)) => {
                let files = self.repo.files(*tree, folder)?.into_iter().map(|(path, _)| path);
                files.filter(|path| path.as_path().parent() == Some(folder.as_path())).collect()
            }
            None => Vec::new(),
        };
        files.sort();
        Ok(files)
    }
}

/// Where the files are that a sparse checkout in `dir` leaves out.
fn outside_the_cone(repo: &Repo, dir: &Path) -> Option<Place> {
    let checkout = Some(repo.checkout(dir)).filter(px_git::Checkout::is_sparse)?;
    Some(Place::Tree(repo.tree_of(checkout.head().ok()?).ok()?, "HEAD".into()))
}

//! Moving out of a checkout what would be lost with it, and is not px's to lose.

mod making;
mod search;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use self::making::Making;
use self::search::{Found, Search};
use crate::{Checkout, Error, RepoPath, Result};

impl Checkout {
    /// Moves out all that neither a commit of this checkout could hold nor px has [made](Making):
    /// ignored files, repositories inside it, and the commits and edits of its submodules. Gives
    /// the folder that has them, if there are any. The submodules may not work afterwards.
    pub fn set_aside(&self) -> Result<Option<PathBuf>> {
        px_os::open_folders(self.path());
        self.move_out(&Search::everywhere(self)?)
    }

    /// Like [`Self::set_aside`], for what would go if `paths` were written or removed.
    pub fn set_aside_at(&self, paths: &[RepoPath]) -> Result<Option<PathBuf>> {
        let mut places: Vec<_> = paths.iter().map(|path| self.place_of(path)).collect();
        places.retain(|place| self.path().join(place.as_path()).symlink_metadata().is_ok());
        places.sort();
        places.dedup();
        if places.is_empty() { Ok(None) } else { self.move_out(&Search::at(self, places)?) }
    }

    /// `path`, or the first of its folders that is not one on disk.
    pub(crate) fn place_of(&self, path: &RepoPath) -> RepoPath {
        let is_folder = |path: &RepoPath| {
            self.path().join(path.as_path()).symlink_metadata().is_ok_and(|file| file.is_dir())
        };
        path.folders().find(|folder| !is_folder(folder)).unwrap_or_else(|| path.clone())
    }

    fn move_out(&self, found: &[Found]) -> Result<Option<PathBuf>> {
        if found.is_empty() {
            return Ok(None);
        }
        let name = self.path().file_name().unwrap_or_default();
        match move_into(&self.repo().common_dir().join("px/kept").join(name), found) {
            // They may be large, so they stay on their own disk.
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::CrossesDevices => {
                move_into(&with_ending(self.path(), "-kept"), found)
            }
            folder => folder,
        }
        .map(Some)
    }
}

/// Uses `usual`, or the first numbered folder beside it in which nothing is overwritten.
fn move_into(usual: &Path, found: &[Found]) -> Result<PathBuf> {
    let is_free = |folder: &Path, path: &RepoPath| {
        let on_disk = |path: &RepoPath| folder.join(path.as_path()).symlink_metadata().ok();
        on_disk(path).is_none()
            && path.folders().all(|it| on_disk(&it).is_none_or(|it| it.is_dir()))
    };
    let mut folder = usual.to_owned();
    for number in 2.. {
        if found.iter().all(|it| is_free(&folder, &it.name)) {
            break;
        }
        folder = with_ending(usual, &format!("-{number}"));
    }
    for Found { place, name } in found {
        let new = folder.join(name.as_path());
        let parent = new.parent().unwrap_or(&folder);
        std::fs::create_dir_all(parent).map_err(Error::io(parent))?;
        let moved = std::fs::rename(place, &new).or_else(|_| {
            px_os::open_folders(place.parent().unwrap_or(place));
            std::fs::rename(place, &new)
        });
        moved.map_err(Error::io(place))?;
    }
    Ok(folder)
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

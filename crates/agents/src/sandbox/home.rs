//! The home folder of the steps in one checkout.
//!
//! Whatever a tool keeps under `~` lands here, so the user's own files need no exception, and no
//! cache passes from one checkout to another. It goes when its checkout does.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use px_os::sandbox::real_path;

use super::{caches, home_files};
use crate::digest;
use crate::store::Lock;

const HOMES: &str = "homes";
/// Names the checkout: a digest of its folder, and its path.
const OWNER: &str = "owner";
const PROGRAMS: &str = "programs";
/// How long an agent's sessions outlast their checkout. A later one in its place goes on with them.
const SESSIONS_KEPT: Duration = Duration::from_secs(30 * 86400);

/// The home folder for a checkout, which need not exist yet.
#[derive(Debug)]
pub struct Home {
    root: PathBuf,
    _lock: Option<Lock>,
}

impl Home {
    /// The one for the checkout `dir`.
    pub(crate) fn of(work_folder: &Path, dir: &Path) -> Self {
        let name = format!("{:016x}", digest(real_path(dir)));
        Self { root: real_path(&work_folder.join(HOMES)).join(name), _lock: None }
    }

    /// Takes it for one step, and says whether it is new. While another step has it, this one gets
    /// a new one in `temp`.
    pub(super) fn take(self, dir: &Path, temp: &Path) -> io::Result<(Self, bool)> {
        let home = match Lock::attempt(&self.root.join("lock")).map_err(io::Error::other)? {
            None => Self { root: temp.join("own"), _lock: None },
            lock => Self { root: self.root, _lock: lock },
        };
        let owner = owner_line(&real_path(dir));
        let is_new = std::fs::read(home.root.join(OWNER)).ok() != owner;
        if is_new {
            px_os::remove_all(&home.path())?;
            std::fs::create_dir_all(home.path())?;
            std::fs::set_permissions(&home.root, px_os::private_permissions())?;
            std::fs::write(home.root.join(OWNER), owner.unwrap_or_default())?;
        }
        Ok((home, is_new))
    }

    /// What `HOME` names in a step.
    pub fn path(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Has the next step start with a new one.
    pub fn discard(&self) {
        let _ = px_os::remove_all(&self.root);
    }

    /// The folder for what one agent program keeps, which no other step can read.
    pub(super) fn of_program(&self, name: &str) -> PathBuf {
        self.root.join(PROGRAMS).join(name)
    }

    /// Whether a step has left a file in it that a tool would not fetch again by itself.
    pub fn has_installations(&self) -> bool {
        let home = self.path();
        let provided = home_files::written(&home);
        let mut pending = vec![PathBuf::new()];
        while let Some(path) = pending.pop() {
            if caches::DOWNLOADS.iter().any(|cache| path == **cache) || provided.contains(&path) {
                continue;
            }
            match home.join(&path).symlink_metadata() {
                Ok(found) if !found.is_dir() => return true,
                _ => {
                    let entries = home.join(&path).read_dir().into_iter().flatten().flatten();
                    pending.extend(entries.map(|entry| path.join(entry.file_name())));
                }
            }
        }
        false
    }
}

/// A checkout that is made anew in the same place has another.
fn owner_line(dir: &Path) -> Option<Vec<u8>> {
    let folder = dir.metadata().ok()?;
    let (identity, _) = px_os::hard_links(&folder);
    let digest = format!("{:016x}", digest((identity, folder.created().ok())));
    Some([digest.as_bytes(), b" ", dir.as_os_str().as_encoded_bytes()].concat())
}

/// Removes the home folders whose checkouts are gone. What cannot be removed is tried next time.
pub fn discard_unused_homes(work_folder: &Path) {
    let homes = work_folder.join(HOMES);
    let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let latest = time(&homes);
    for root in homes.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let home = Home { root, _lock: None };
        let Ok(owner) = std::fs::read(home.root.join(OWNER)) else { continue };
        let dir = owner.splitn(2, |byte| *byte == b' ').nth(1).unwrap_or_default();
        let age =
            latest.zip(time(&home.root)).and_then(|(now, then)| now.duration_since(then).ok());
        let keeps_sessions = home.root.join(PROGRAMS).exists() && age < Some(SESSIONS_KEPT);
        let unused = if keeps_sessions { home.path() } else { home.root.clone() };
        if unused.exists()
            && owner_line(px_os::path(dir)).as_ref() != Some(&owner)
            && let Ok(Some(_held)) = Lock::attempt(&home.root.join("lock"))
        {
            let _ = px_os::remove_all(&unused);
        }
    }
}

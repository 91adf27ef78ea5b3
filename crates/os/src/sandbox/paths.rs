//! Which paths a process may write to and read.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};

/// How many symbolic links Linux follows in one path.
const MAX_LINKS: usize = 40;

/// What may be done to a path. Each allows more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(clippy::exhaustive_enums, reason = "there is nothing else to do to a file")]
pub enum Access {
    /// Its content cannot be read.
    Hidden,
    /// It can be read, and not changed, made, moved or removed.
    Read,
    /// Anything.
    Write,
}

/// An access for each of some absolute paths and all below it. The deepest one counts.
#[derive(Clone, Debug)]
pub struct PathRules(BTreeMap<PathBuf, Access>);

impl PathRules {
    /// Rules under which everything can be written.
    pub fn writable() -> Self {
        Self([("/".into(), Access::Write)].into())
    }

    /// Rules under which nothing can be written, apart from devices such as `/dev/null`.
    pub fn read_only() -> Self {
        let devices = ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm"];
        let devices = devices.map(|name| (Path::new("/dev").join(name), Access::Write));
        Self(devices.into_iter().chain([("/".into(), Access::Read)]).collect())
    }

    /// Takes away what is more than `access` from `path`, which need not exist. The links that
    /// lead to it cannot be replaced either.
    pub fn restrict(&mut self, path: &Path, access: Access) {
        let (real, links) = follow(path);
        let links = links.into_iter().map(|link| (link, Access::Read));
        for (path, access) in links.chain([(real, access)]) {
            // A rule that changes nothing now still counts if a folder above is opened later.
            if self.access(&path) >= access {
                self.0.retain(|below, had| !below.starts_with(&path) || *had <= access);
                self.0.insert(path, access);
            }
        }
    }

    /// Gives `path` at least `access`. Restrictions below it stay. A path that leads through a
    /// link that a confined process could have made is passed over.
    pub fn allow(&mut self, path: &Path, access: Access) {
        let (real, links) = follow(path);
        let is_doubtful = links.iter().any(|link| self.access(link) == Access::Write);
        if self.access(&real) < access && !is_doubtful {
            self.0.insert(real, access);
        }
    }

    /// Gives `path` and all below it `access`, whatever was said of them before.
    pub fn set(&mut self, path: &Path, access: Access) {
        let real = real_path(path);
        self.0.retain(|below, _| !below.starts_with(&real));
        self.0.insert(real, access);
    }

    /// The access to a path that has no symbolic link in it.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.0.get(above)).copied().unwrap_or(Access::Hidden)
    }

    /// Whether something below `folder` has less than `access`.
    pub fn restricts_below(&self, folder: &Path, access: Access) -> bool {
        let later = self.0.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.take_while(|(path, _)| path.starts_with(folder)).any(|(_, has)| *has < access)
    }

    /// Each rule, a folder's before those inside it.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, access)| (path.as_path(), *access))
    }

    /// What is in `folder` and has no rule of its own, apart from links.
    #[cfg(target_os = "linux")]
    pub(super) fn unnamed_in(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .map(|entry| entry.path())
            .filter(|path| !self.0.contains_key(path))
    }
}

/// Where an absolute path leads, whether or not something is there.
pub fn real_path(path: &Path) -> PathBuf {
    follow(path).0
}

/// Where `path` leads, and the links on the way.
fn follow(path: &Path) -> (PathBuf, Vec<PathBuf>) {
    let mut links = Vec::new();
    let mut real = PathBuf::from("/");
    walk(path, &mut real, &mut links);
    (real, links)
}

fn walk(path: &Path, real: &mut PathBuf, links: &mut Vec<PathBuf>) {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            part => {
                real.push(part);
                if links.len() < MAX_LINKS
                    && let Ok(target) = real.read_link()
                {
                    links.push(real.clone());
                    real.pop();
                    walk(&target, real, links);
                }
            }
        }
    }
}

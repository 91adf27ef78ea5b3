//! The list of paths that a process may read and write to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

/// What any process may use. bubblewrap makes its own.
pub(super) const DEVICES: [&str; 9] = [
    "/dev/full",
    "/dev/null",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/random",
    "/dev/shm",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];

/// The system's programs, libraries and settings. `/run` and `/var` hold people's sockets and data.
const SYSTEM: &[&str] = if cfg!(target_os = "macos") {
    &[
        "/Applications/Xcode.app",
        "/Library/Apple",
        "/Library/Developer",
        "/Library/Frameworks",
        "/Library/Java",
        "/Library/Preferences",
        "/System/Cryptexes",
        "/System/Library",
        "/System/Volumes/Preboot/Cryptexes",
        "/bin",
        "/etc",
        "/nix/store",
        "/opt",
        "/sbin",
        "/usr",
        "/var/db/timezone",
        "/var/db/xcode_select_link",
        "/var/select",
    ]
} else {
    &[
        "/bin",
        "/etc",
        "/gnu/store",
        "/lib",
        "/lib64",
        "/nix/store",
        "/opt",
        "/proc",
        "/run/current-system",
        "/sbin",
        "/snap",
        "/sys",
        "/usr",
        "/var/lib/ca-certificates",
    ]
};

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

/// An access for each of some absolute paths and all below it. All else is hidden.
#[derive(Clone, Debug, Default)]
pub struct PathRules {
    grants: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to them.
    links: BTreeSet<PathBuf>,
}

impl PathRules {
    /// Rules under which the system can be read, apart from `spared`.
    pub fn system(spared: &[PathBuf]) -> Self {
        let mut rules = Self::default();
        rules.grants.extend(DEVICES.map(|device| (device.into(), Access::Write)));
        SYSTEM.iter().for_each(|path| rules.allow_around(path.as_ref(), Access::Read, spared));
        rules
    }

    /// Gives `path` at least `access`, if it exists.
    pub fn allow(&mut self, path: &Path, access: Access) {
        self.allow_around(path, access, &[]);
    }

    /// Like [`Self::allow`], apart from the real paths `spared`. A folder above one of those is not
    /// opened itself: each of its other entries is, so nothing that is put there later shows.
    pub fn allow_around(&mut self, path: &Path, access: Access, spared: &[PathBuf]) {
        let (real, links) = follow(path);
        // A confined process may have made such a link.
        if links.iter().any(|link| self.access(link) == Access::Write) || !real.exists() {
            return;
        }
        self.links.extend(links);
        for path in around(real, spared) {
            if path.is_symlink() {
                self.links.insert(path);
            } else if self.access(&path) < access {
                self.grants.insert(path, access);
            }
        }
    }

    /// The access to a path that has no symbolic link in it.
    pub fn access(&self, path: &Path) -> Access {
        let granted = path.ancestors().filter_map(|above| self.grants.get(above));
        granted.max().copied().unwrap_or(Access::Hidden)
    }

    /// Each path that has more access than its folder, a folder before what is in it.
    pub(super) fn grants(&self) -> impl Iterator<Item = (&Path, Access)> {
        let all = self.grants.iter().map(|(path, access)| (path.as_path(), *access));
        all.filter(|(path, access)| path.parent().is_none_or(|above| self.access(above) < *access))
    }

    /// The links that lead to them from hidden folders.
    #[cfg(target_os = "linux")]
    pub(super) fn hidden_links(&self) -> impl Iterator<Item = &Path> {
        self.links.iter().map(PathBuf::as_path).filter(|link| self.access(link) == Access::Hidden)
    }
}

/// The fewest paths that cover all of `path` but `spared`.
pub(super) fn around(path: PathBuf, spared: &[PathBuf]) -> Vec<PathBuf> {
    if spared.contains(&path) {
        return Vec::new();
    }
    if !spared.iter().any(|spared| spared.starts_with(&path)) {
        return vec![path];
    }
    let entries = path.read_dir().into_iter().flatten().flatten();
    entries.flat_map(|entry| around(entry.path(), spared)).collect()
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

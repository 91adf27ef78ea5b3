//! bubblewrap's command line.
//!
//! A mount needs something to stand on, and px makes no placeholder files. So where a restricted
//! path is missing or is a link, its folder is mounted read-only, and the other entries writable.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Access, PathRules, Rules};

/// How many entries of such a folder stay writable. Each mount makes every later one slower.
const MAX_ENTRIES: usize = 200;

/// The arguments that go before `--` and the program.
pub(super) fn arguments(rules: &Rules, dir: &Path) -> Vec<OsString> {
    let mut line: Vec<OsString> = Vec::new();
    let mut add = |words: &[&str], paths: &[&Path]| {
        line.extend(words.iter().map(Into::into).chain(paths.iter().map(Into::into)));
    };
    // `--die-with-parent` would leave a program no time to end by itself.
    add(&["--unshare-pid", "--cap-drop", "ALL"], &[]);
    if crate::is_root() {
        for kept in ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"] {
            add(&["--cap-add", kept], &[]);
        }
    }
    if rules.ports.is_some() {
        add(&["--unshare-net", "--unshare-ipc"], &[]);
    }
    let mounts = mounts(&rules.paths);
    // A link could lead to something else that is hidden.
    let stand_in = |path: &Path| {
        let is_real = |other: &&PathBuf| other.canonicalize().is_ok_and(|real| real == **other);
        rules.stand_ins.get(path).filter(is_real).filter(|other| other.is_dir() == path.is_dir())
    };
    for (path, access) in &mounts {
        match access {
            Access::Hidden if let Some(other) = stand_in(path) => {
                add(&["--ro-bind"], &[other, path])
            }
            Access::Write => add(&["--dev-bind-try"], &[path, path]),
            Access::Read => add(&["--ro-bind-try"], &[path, path]),
            Access::Hidden if path.is_dir() => add(&["--tmpfs"], &[path]),
            // Devices do not work on this kind of mount, so opening it is refused.
            Access::Hidden => add(&["--ro-bind", "/dev/null"], &[path]),
        }
    }
    for (path, _) in mounts.iter().filter(|(path, has)| **has == Access::Hidden && path.is_dir()) {
        add(&["--remount-ro"], &[path]);
    }
    if rules.paths.access("/dev".as_ref()) != Access::Write {
        add(&["--dev", "/dev"], &[]);
    }
    add(&["--proc", "/proc", "--chdir"], &[dir]);
    line
}

fn mounts(paths: &PathRules) -> BTreeMap<PathBuf, Access> {
    let is_mountable = |path: &Path| path.symlink_metadata().is_ok_and(|file| !file.is_symlink());
    let mut mounts = BTreeMap::new();
    let mut closed = BTreeSet::new();
    let mut fixed = BTreeSet::new();
    for (path, access) in paths.iter() {
        let is_implied = path.parent().is_some_and(|above| paths.access(above) == access);
        if is_implied && access < Access::Write {
            continue;
        }
        let Some(place) = path.ancestors().find(|above| is_mountable(above)) else { continue };
        if place == path {
            mounts.insert(path.to_owned(), access);
        } else if access < Access::Write && paths.access(place) == Access::Write {
            closed.insert(place);
        }
        // A mount point cannot be renamed, but a plain folder above it could.
        if access < Access::Write {
            fixed.extend(place.ancestors().filter(|above| paths.access(above) == Access::Write));
        }
    }
    for folder in &closed {
        let mut entries: Vec<_> = paths.unnamed_in(folder).collect();
        let age = |path: &PathBuf| Reverse(path.metadata().and_then(|file| file.modified()).ok());
        entries.sort_by_cached_key(|path| (!path.is_dir(), age(path)));
        mounts.extend(entries.into_iter().take(MAX_ENTRIES).map(|entry| (entry, Access::Write)));
    }
    mounts.extend(fixed.into_iter().map(|folder| (folder.to_owned(), Access::Write)));
    mounts.extend(closed.into_iter().map(|folder| (folder.to_owned(), Access::Read)));
    if paths.access("/dev".as_ref()) != Access::Write {
        mounts.retain(|path, _| !path.starts_with("/dev"));
    }
    mounts
}

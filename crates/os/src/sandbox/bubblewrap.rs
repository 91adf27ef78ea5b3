//! bubblewrap's command line. The process starts from an empty root, and gets a mount for each rule.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::paths::DEVICES;
use super::{Access, Rules};

const ROOT: &str = "/";
const TEMP: &str = "/tmp";

/// The arguments that go before `--` and the program.
pub(super) fn arguments(rules: &Rules, dir: &Path) -> Vec<OsString> {
    let mut line: Vec<OsString> = Vec::new();
    let mut add = |words: &[&str], paths: &[&Path]| {
        line.extend(words.iter().map(Into::into).chain(paths.iter().map(Into::into)));
    };
    let is_hidden = |path: &Path| rules.paths.access(path) == Access::Hidden;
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

    // These are made read-only at the end, so that a write there fails and is not lost unseen.
    let mut empty = BTreeSet::<PathBuf>::new();
    match is_hidden(ROOT.as_ref()) {
        true => drop(empty.insert(ROOT.into())),
        false => add(&["--ro-bind", ROOT, ROOT], &[]),
    }
    add(&["--dev", "/dev", "--proc", "/proc"], &[]);
    if is_hidden(TEMP.as_ref()) {
        add(&["--tmpfs", TEMP], &[]);
        let in_temp =
            |path: &Path| Some(Path::new(TEMP).join(path.strip_prefix(TEMP).ok()?.iter().next()?));
        let folders = rules.paths.grants().filter_map(|(path, _)| in_temp(path));
        for folder in folders.filter(|folder| is_hidden(folder)) {
            if empty.insert(folder.clone()) {
                add(&["--tmpfs"], &[&folder]);
            }
        }
    }
    let is_there = |path: &Path| DEVICES.iter().chain(&[ROOT, "/proc"]).any(|it| path == *it);
    for (path, access) in rules.paths.grants().filter(|(path, _)| !is_there(path)) {
        let kind = if access == Access::Write { "--dev-bind-try" } else { "--ro-bind-try" };
        add(&[kind], &[path, path]);
    }
    for link in rules.paths.hidden_links().filter(|link| !link.starts_with("/dev")) {
        link.read_link().iter().for_each(|target| add(&["--symlink"], &[target, link]));
    }
    for (path, other) in &rules.stand_ins {
        // A link could lead to something else that is hidden.
        let fits = other.canonicalize().is_ok_and(|real| real == *other)
            && other.is_dir() == path.is_dir();
        let is_shown = rules.paths.grants().any(|(granted, _)| granted.starts_with(path));
        match (is_hidden(path), fits) {
            // A link costs less than a mount.
            (true, true) if !is_shown => add(&["--symlink"], &[other, path]),
            (true, _) => {}
            (false, true) => add(&["--ro-bind"], &[other, path]),
            (false, false) if path.is_dir() => add(&["--tmpfs"], &[path]),
            // Devices do not work on this kind of mount, so opening it is refused.
            (false, false) => add(&["--ro-bind", "/dev/null"], &[path]),
        }
    }
    // A read-only mount does not keep a process from connecting to a socket.
    let is_readable = |path: &PathBuf| rules.paths.access(path) == Access::Read;
    let sockets = rules.ports.as_ref().map(|_| bound_sockets()).unwrap_or_default();
    for socket in sockets.into_iter().filter(is_readable) {
        add(&["--ro-bind", "/dev/null"], &[&socket]);
    }
    empty.iter().for_each(|folder| add(&["--remount-ro"], &[folder]));
    add(&["--chdir"], &[dir]);
    line
}

/// The files on which Unix sockets are bound now. The table is read as bytes, since `procfs` gives
/// none of it if one path is not UTF-8.
fn bound_sockets() -> BTreeSet<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let paths = table.split(|byte| *byte == b'\n').filter_map(|line| {
        let start = line.windows(2).position(|pair| pair == b" /")?;
        Some(crate::path(&line[start + 1..]))
    });
    let paths: BTreeSet<_> = paths.collect();
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|it| it.file_type().is_socket());
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).filter(is_socket).collect()
}

//! What px puts in a folder of a step's own before each step: copies of settings, and links to
//! what the step may use of the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    /// Whatever steps have made there. No link takes its place.
    Own,
    /// Nothing, whatever steps have made there.
    Absent,
    Link(PathBuf),
    Copy(Vec<u8>),
}

/// An entry for each of some relative paths.
#[derive(Default)]
pub(super) struct HomeFiles(BTreeMap<PathBuf, Entry>);

impl HomeFiles {
    /// Keeps what is planned at or below `path`.
    pub(super) fn add(&mut self, path: &Path, entry: Entry) {
        self.0.entry(path.to_owned()).or_insert(entry);
    }

    /// Drops what is planned at or below `path`.
    pub(super) fn replace(&mut self, path: &Path, entry: Entry) {
        self.0.retain(|below, _| !below.starts_with(path));
        self.0.insert(path.to_owned(), entry);
    }

    /// Writes them in `folder`, in place of those of the last step. Nothing may be running there.
    pub(super) fn write(mut self, folder: &Path) -> io::Result<()> {
        let mut entries = Vec::new();
        while let Some((path, entry)) = self.0.pop_first() {
            // A link with something planned below it becomes a folder of links.
            let has_more = self.0.keys().next().is_some_and(|next| next.starts_with(&path));
            match entry {
                Entry::Link(target) if has_more || path == *"" => {
                    for inside in target.read_dir().into_iter().flatten().flatten() {
                        self.add(&path.join(inside.file_name()), Entry::Link(inside.path()));
                    }
                }
                Entry::Own => {}
                entry => entries.push((path, entry)),
            }
        }
        for path in written(folder) {
            px_os::remove_all(&reach(folder, &path)?)?;
        }
        let names = entries.iter().map(|(path, _)| path.as_os_str().as_encoded_bytes());
        std::fs::create_dir_all(folder)?;
        std::fs::write(record(folder), names.collect::<Vec<_>>().join(&0))?;
        for (path, entry) in entries {
            let path = reach(folder, &path)?;
            px_os::remove_all(&path)?;
            match entry {
                Entry::Link(target) => px_os::symlink(&target, &path)?,
                Entry::Copy(content) => File::create_new(path)?.write_all(&content)?,
                Entry::Own | Entry::Absent => {}
            }
        }
        Ok(())
    }
}

/// `path` in `folder`, with real folders on the way to it. A step may have put a link there.
pub(super) fn reach(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut reached = folder.to_owned();
    for part in path.parent().into_iter().flatten() {
        reached.push(part);
        if !reached.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            px_os::remove_all(&reached)?;
            std::fs::create_dir_all(&reached)?;
        }
    }
    Ok(folder.join(path))
}

/// It lies beside the folder, where no step can write.
fn record(folder: &Path) -> PathBuf {
    folder.with_extension("written")
}

/// What px has put in `folder`.
pub(super) fn written(folder: &Path) -> BTreeSet<PathBuf> {
    let names = std::fs::read(record(folder)).unwrap_or_default();
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| px_os::path(name).to_owned()).collect()
}

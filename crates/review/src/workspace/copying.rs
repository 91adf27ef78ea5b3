//! Copying ignored files from one checkout to another.
//!
//! The system shares their blocks where the file system can. Tools write a checkout's path into what
//! they install, so that is replaced: a copy must not lead back to where it came from.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use px_agents::store::FileError;
use px_git::{LARGE_FILE_BYTES, RepoPath};
use rayon::prelude::*;

/// Files, folders and links, each folder before what is in it.
#[derive(Default)]
pub(crate) struct Listing {
    entries: Vec<(RepoPath, std::fs::Metadata)>,
}

impl Listing {
    /// All that is in `paths` of `root`.
    pub(crate) fn of(root: &Path, paths: &[RepoPath]) -> Self {
        let mut entries = Vec::new();
        let mut pending = paths.to_vec();
        while let Some(path) = pending.pop() {
            let place = root.join(path.as_path());
            // A file that the user names may be a link to where they keep it.
            let named =
                paths.contains(&path).then(|| place.metadata().ok().filter(|it| it.is_file()));
            let Some(file) = named.flatten().or_else(|| place.symlink_metadata().ok()) else {
                continue;
            };
            if file.is_dir() {
                let inside = place.read_dir().into_iter().flatten().flatten();
                // Python compiles these again, and they hold the path.
                let names = inside.map(|it| it.file_name()).filter(|name| name != "__pycache__");
                pending.extend(names.map(|name| path.join(name)));
            }
            entries.push((path, file));
        }
        Self { entries }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.entries.iter().map(|(_, file)| file.len()).sum()
    }

    /// The files that have the path `root` in them.
    pub(crate) fn mentions(&self, root: &Path) -> Mentions {
        let look = |(path, file): &(RepoPath, std::fs::Metadata)| {
            let is_read = file.is_file() && file.len() <= LARGE_FILE_BYTES;
            let content = is_read.then(|| std::fs::read(root.join(path.as_path())).ok())??;
            let is_text = !content.contains(&0);
            content
                .contains_str(root.as_os_str().as_encoded_bytes())
                .then(|| (path.clone(), is_text))
        };
        let found: Vec<_> = self.entries.par_iter().filter_map(look).collect();
        Mentions {
            root: root.to_owned(),
            has_binaries: found.iter().any(|(_, is_text)| !is_text),
            texts: found.into_iter().filter(|(_, is_text)| *is_text).map(|(it, _)| it).collect(),
        }
    }

    /// Copies it all from `from` to `to`, where none of it may be yet.
    pub(crate) fn copy(
        &self,
        from: &Path,
        to: &Path,
        mentions: &Mentions,
    ) -> Result<(), FileError> {
        let copy = |(path, file): &(RepoPath, std::fs::Metadata)| {
            let new = to.join(path.as_path());
            let is_rewritten = mentions.texts.contains(path);
            let copied = match copy_one(&from.join(path.as_path()), file, &new, &mentions.root, to)
            {
                Ok(()) if is_rewritten => replace_path(&new, &mentions.root, to),
                copied => copied,
            };
            copied.map_err(FileError::io(&new))
        };
        self.entries.iter().filter(|(_, file)| file.is_dir()).try_for_each(copy)?;
        self.entries.par_iter().filter(|(_, file)| !file.is_dir()).try_for_each(copy)
    }
}

/// Where a folder's own path stands in its files.
#[derive(Default)]
pub(crate) struct Mentions {
    pub(crate) root: PathBuf,
    pub(crate) texts: std::collections::BTreeSet<RepoPath>,
    /// In those it cannot be replaced.
    pub(crate) has_binaries: bool,
}

/// Puts `paths` of the checkout `from` in the checkout `to`, in place of what is there.
pub(crate) fn copy(from: &Path, to: &Path, paths: &[RepoPath]) -> Result<(), FileError> {
    paths.iter().for_each(|path| remove(&to.join(path.as_path())));
    let listing = Listing::of(from, paths);
    listing.copy(from, to, &listing.mentions(from))
}

/// What cannot be removed shows when something is written in its place.
pub(crate) fn remove(path: &Path) {
    let _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
}

fn copy_one(
    old: &Path,
    file: &std::fs::Metadata,
    new: &Path,
    root: &Path,
    to: &Path,
) -> io::Result<()> {
    if file.is_dir() {
        return std::fs::create_dir_all(new);
    }
    if let Some(folder) = new.parent().filter(|folder| !folder.is_dir()) {
        std::fs::create_dir_all(folder)?;
    }
    if file.is_symlink() {
        let target = old.read_link()?;
        return px_os::symlink(
            &target.strip_prefix(root).map_or(target.clone(), |it| to.join(it)),
            new,
        );
    }
    if file.is_file() { std::fs::copy(old, new).map(drop) } else { Ok(()) }
}

fn replace_path(file: &Path, old: &Path, new: &Path) -> io::Result<()> {
    let [old, new] = [old, new].map(|path| path.as_os_str().as_encoded_bytes());
    let content = std::fs::read(file)?;
    let mut pieces = content.split_str(old);
    let mut replaced = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        // `/src/app-data` is not inside `/src/app`.
        let goes_on =
            piece.first().is_some_and(|it| it.is_ascii_alphanumeric() || b"-_.".contains(it));
        replaced.extend([if goes_on { old } else { new }, piece].concat());
    }
    let permissions = file.metadata()?.permissions();
    std::fs::remove_file(file)?;
    std::fs::write(file, replaced)?;
    std::fs::set_permissions(file, permissions)
}

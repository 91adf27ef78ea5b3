//! Copying ignored files from one checkout to another.
//!
//! The system shares their blocks where the file system can. Tools write a checkout's path into what
//! they install, so that is replaced: a copy must not lead back to where it came from.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use px_agents::store::FileError;
use px_git::RepoPath;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

/// How much of a file is searched at a time.
const PIECE_BYTES: u64 = 1 << 20;

/// Files, folders and links, each folder before what is in it.
#[derive(Default)]
pub(crate) struct Listing {
    entries: Vec<(RepoPath, std::fs::Metadata)>,
    /// The times that a copy does not keep, in order, and the time from which it counts them anew.
    renewed: Option<(Vec<SystemTime>, SystemTime)>,
}

impl Listing {
    /// All that is in `paths` of `root`.
    pub(crate) fn of(root: &Path, paths: &[RepoPath]) -> Self {
        let mut entries = Vec::new();
        for named in paths {
            let place = root.join(named.as_path());
            // A file that the user names may be a link to where they keep it.
            if let Some(file) = place.metadata().ok().filter(|it| it.is_file()) {
                entries.push((named.clone(), file));
                continue;
            }
            // Python compiles these again, and they hold the path.
            let is_wanted = |it: &DirEntry| it.depth() == 0 || it.file_name() != "__pycache__";
            let walk = WalkDir::new(place).follow_root_links(false).into_iter();
            entries.extend(walk.filter_entry(is_wanted).flatten().filter_map(|entry| {
                Some((entry.path().strip_prefix(root).ok()?.into(), entry.metadata().ok()?))
            }));
        }
        Self { entries, renewed: None }
    }

    /// Has a copy look as if all that was written since `then` were written `now`, in the same order.
    /// Otherwise it would be older than the sources in a new checkout.
    pub(crate) fn renewing(mut self, then: SystemTime, now: SystemTime) -> Self {
        let times = self.entries.iter().filter_map(|(_, file)| file.modified().ok());
        let times: BTreeSet<_> = times.filter(|time| *time >= then).collect();
        self.renewed = Some((times.into_iter().collect(), now));
        self
    }

    fn time_of_copy(&self, file: &std::fs::Metadata) -> io::Result<SystemTime> {
        let time = file.modified()?;
        let renewed = self.renewed.as_ref().and_then(|(times, now)| {
            Some(*now + Duration::from_micros(times.binary_search(&time).ok()? as u64))
        });
        Ok(renewed.unwrap_or(time))
    }

    /// It changes when any of the files does.
    pub(crate) fn digest(&self) -> u64 {
        let files = self.entries.iter().filter(|(_, file)| !file.is_dir());
        let digests = files
            .map(|(path, file)| px_agents::digest((path, file.len(), px_os::file_times(file))));
        // In whatever order the system lists them.
        digests.fold(0, u64::wrapping_add)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.entries.iter().map(|(_, file)| file.len()).sum()
    }

    /// The files of `root` that have the path `wanted` in them.
    pub(crate) fn mentions(&self, root: &Path, wanted: &Path) -> Mentions {
        let look = |(path, file): &(RepoPath, std::fs::Metadata)| {
            let file = file.is_file().then(|| File::open(root.join(path.as_path())).ok())??;
            let is_text = search(file, wanted.as_os_str().as_encoded_bytes()).ok()??;
            Some((path.clone(), is_text))
        };
        let found: Vec<_> = self.entries.par_iter().filter_map(look).collect();
        Mentions {
            root: root.to_owned(),
            home: None,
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
        let mut moves = vec![(&*mentions.root, to)];
        moves.extend(mentions.home.iter().map(|(old, new)| (&**old, &**new)));
        let copy = |(path, file): &(RepoPath, std::fs::Metadata)| {
            let new = to.join(path.as_path());
            let is_rewritten = mentions.texts.contains(path);
            let copied = match copy_one(&from.join(path.as_path()), file, &new, &moves) {
                Ok(()) if is_rewritten => {
                    moves.iter().try_for_each(|it| replace_path(&new, it.0, it.1))
                }
                copied => copied,
            };
            copied.map_err(FileError::io(&new))
        };
        let finish = |(path, file): &(RepoPath, std::fs::Metadata)| {
            let new = to.join(path.as_path());
            let finished = File::open(&new).and_then(|copy| {
                copy.set_modified(self.time_of_copy(file)?)?;
                copy.set_permissions(file.permissions())
            });
            finished.map_err(FileError::io(&new))
        };
        let mut folders = self.entries.iter().filter(|(_, file)| file.is_dir());
        folders.clone().try_for_each(copy)?;
        self.entries.par_iter().filter(|(_, file)| !file.is_dir()).try_for_each(|entry| {
            copy(entry).and_then(|()| if entry.1.is_file() { finish(entry) } else { Ok(()) })
        })?;
        // Last, since a folder may be read-only, and each new file changes its time.
        folders.try_rfold((), |(), entry| finish(entry))
    }
}

/// If `file` has `wanted` in it, says whether it is text.
fn search(mut file: File, wanted: &[u8]) -> io::Result<Option<bool>> {
    let mut piece = Vec::new();
    let mut is_found = false;
    let mut is_text = true;
    while file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? > 0 {
        is_found |= piece.contains_str(wanted);
        is_text &= !piece.contains(&0);
        piece.drain(..piece.len().saturating_sub(wanted.len()));
    }
    Ok(is_found.then_some(is_text))
}

/// Where a folder's own path stands in its files.
#[derive(Default)]
pub(crate) struct Mentions {
    pub(crate) root: PathBuf,
    /// The home folder that it had, and the one that the copy has.
    pub(crate) home: Option<(PathBuf, PathBuf)>,
    pub(crate) texts: BTreeSet<RepoPath>,
    /// In those it cannot be replaced.
    pub(crate) has_binaries: bool,
}

/// Puts `paths` of the checkout `from` in the checkout `to`, in place of what is there.
pub(crate) fn copy(from: &Path, to: &Path, paths: &[RepoPath]) -> Result<(), FileError> {
    paths.iter().for_each(|path| remove(&to.join(path.as_path())));
    let listing = Listing::of(from, paths);
    listing.copy(from, to, &listing.mentions(from, from))
}

/// What cannot be removed shows when something is written in its place.
pub(crate) fn remove(path: &Path) {
    let _ = px_os::remove_all(path);
}

fn copy_one(
    old: &Path,
    file: &std::fs::Metadata,
    new: &Path,
    moves: &[(&Path, &Path)],
) -> io::Result<()> {
    if file.is_dir() {
        return std::fs::create_dir_all(new);
    }
    if let Some(folder) = new.parent().filter(|folder| !folder.is_dir()) {
        std::fs::create_dir_all(folder)?;
    }
    if file.is_symlink() {
        let target = old.read_link()?;
        let moved =
            moves.iter().find_map(|(from, to)| Some(to.join(target.strip_prefix(from).ok()?)));
        return px_os::symlink(&moved.unwrap_or(target), new);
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
    std::fs::remove_file(file)?;
    std::fs::write(file, replaced)
}

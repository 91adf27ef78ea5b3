//! Seeing that a checkout is clean without starting `git status`. Any doubt is left to git.

use std::collections::{HashMap, HashSet};
use std::fs::{DirEntry, Metadata};

use gix::bstr::{BString, ByteSlice};
use gix::index::entry::{Mode, Stage};
use gix::index::{Entry as Staged, File as Index};
use gix::objs::TreeRefIter;

use crate::large::LARGE_FILE_BYTES;
use crate::{Checkout, RepoPath, Result};

/// The staged files of one folder, in order of name as the index has them.
type Files<'a> = Vec<(&'a [u8], &'a Staged)>;

impl Checkout {
    /// Whether anything is uncommitted. It is quick enough to ask of many checkouts.
    pub fn is_dirty(&self) -> Result<bool> {
        if let Some(unknown) = self.unknown_if_unchanged()
            && (unknown.is_empty() || self.ignored(&unknown)?.len() == unknown.len())
        {
            return Ok(false);
        }
        Ok(!self.status()?.is_clean())
    }

    /// The index, if it holds exactly the commit.
    fn index_if_committed(&self) -> Option<Index> {
        let tree = self.repo().tree_of(self.head().ok()?).ok()?.0;
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let index = Index::at(self.git_dir().join("index"), tree.kind(), true, options).ok()?;
        let mut found = 0;
        let mut pending = vec![(BString::default(), tree, index.tree())];
        while let Some((folder, tree, cached)) = pending.pop() {
            // The index remembers the tree of each folder in which nothing was staged since.
            let known = cached.filter(|cached| cached.id == tree);
            if let Some(count) = known.and_then(|cached| cached.num_entries) {
                found += count as usize;
                continue;
            }
            let bytes = self.repo().tree_or_blob(tree).ok()?;
            for entry in TreeRefIter::from_bytes(&bytes, tree.kind()) {
                let entry = entry.ok()?;
                let mut path = BString::from([&folder[..], entry.filename].concat());
                if entry.mode.is_tree() {
                    let mut children = cached.into_iter().flat_map(|cached| &cached.children);
                    let cached = children.find(|child| child.name[..] == entry.filename[..]);
                    path.push(b'/');
                    pending.push((path, entry.oid.to_owned(), cached));
                } else {
                    let staged =
                        index.entry_by_path_and_stage(path.as_ref(), Stage::Unconflicted)?;
                    let is_same = staged.id == entry.oid
                        && staged.mode.to_tree_entry_mode() == Some(entry.mode);
                    found += is_same.then_some(1)?;
                }
            }
        }
        (found == index.entries().len()).then_some(index)
    }

    /// What is on disk beside the tracked files, if those all match the index and the commit.
    fn unknown_if_unchanged(&self) -> Option<Vec<RepoPath>> {
        let written = self.git_dir().join("index").metadata().ok()?;
        let index = self.index_if_committed()?;
        let mut folders = HashMap::from([(&b""[..], Files::new())]);
        let mut above = HashSet::new();
        let entries: Vec<_> =
            index.entries().iter().map(|it| (split(it.path(&index)), it)).collect();
        for run in entries.chunk_by(|((one, _), _), ((next, _), _)| one == next) {
            let ((mut folder, _), _) = *run.first()?;
            folders
                .entry(folder)
                .or_default()
                .extend(run.iter().map(|((_, name), it)| (*name, *it)));
            while !folder.is_empty() && above.insert(folder) {
                folder = split(folder).0;
                folders.entry(folder).or_default();
            }
        }

        let mut unknown = Vec::new();
        for (folder, files) in folders {
            let mut found = 0;
            for file in std::fs::read_dir(self.path().join(px_os::path(folder))).ok()? {
                let file = file.ok()?;
                let name = file.file_name();
                if let Ok(place) = files.binary_search_by_key(&name.as_encoded_bytes(), |it| it.0) {
                    found += self.is_unchanged(&file, files[place].1, &written)?.then_some(1)?;
                    continue;
                }
                let slash: &[u8] = if folder.is_empty() { b"" } else { b"/" };
                let path = [folder, slash, name.as_encoded_bytes()].concat();
                if above.contains(&path[..]) {
                    file.file_type().ok()?.is_dir().then_some(())?;
                } else if path != b".git" {
                    unknown.push(path[..].into());
                }
            }
            (found == files.len()).then_some(())?;
        }
        Some(unknown)
    }

    fn is_unchanged(&self, file: &DirEntry, staged: &Staged, index: &Metadata) -> Option<bool> {
        let now = file.metadata().ok()?;
        let seen = staged.stat;
        let mode = match () {
            () if now.is_symlink() => Mode::SYMLINK,
            () if !now.is_file() => return None,
            () if px_os::is_executable(&now) => Mode::FILE_EXECUTABLE,
            () => Mode::FILE,
        };
        if mode != staged.mode || now.len() != u64::from(seen.size) {
            return Some(false);
        }
        let [modified, changed] = px_os::file_times(&now);
        let then =
            [seen.mtime, seen.ctime].map(|time| (i64::from(time.secs), i64::from(time.nsecs)));
        // A file as new as the index could have changed again within one tick of the clock.
        let is_settled = [modified, changed] == then && modified < px_os::file_times(index)[0];
        Some(
            is_settled
                || (now.is_file()
                    && now.len() <= LARGE_FILE_BYTES
                    && std::fs::read(file.path()).ok()?
                        == *self.repo().tree_or_blob(staged.id).ok()?),
        )
    }
}

/// A path's folder and its name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.rfind_byte(b'/').map_or((b"", path), |slash| (&path[..slash], &path[slash + 1..]))
}

//! Reading and comparing trees.

use std::cmp::Ordering;

use gix::bstr::{BString, ByteSlice};
use gix::objs::TreeRefIter;
use gix::objs::tree::{EntryKind, EntryRef};

use crate::{BlobId, Commit, Error, Repo, RepoPath, Result, TreeId};

/// What a path in a tree is, when it is not a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_enums, reason = "git's format fixes them")]
pub enum FileKind {
    /// An ordinary file.
    Regular,
    /// A file with its executable bit set.
    Executable,
    /// A symbolic link.
    Symlink,
    /// A commit of another repository.
    Submodule,
}

impl FileKind {
    fn from_gix(kind: EntryKind) -> Option<Self> {
        match kind {
            EntryKind::Tree => None,
            EntryKind::Blob => Some(Self::Regular),
            EntryKind::BlobExecutable => Some(Self::Executable),
            EntryKind::Link => Some(Self::Symlink),
            EntryKind::Commit => Some(Self::Submodule),
        }
    }

    pub(crate) fn to_gix(self) -> EntryKind {
        match self {
            Self::Regular => EntryKind::Blob,
            Self::Executable => EntryKind::BlobExecutable,
            Self::Symlink => EntryKind::Link,
            Self::Submodule => EntryKind::Commit,
        }
    }

    pub(crate) fn mode(self) -> &'static str {
        match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
        }
    }

    pub(crate) fn from_mode(mode: &[u8]) -> Option<Self> {
        [Self::Regular, Self::Executable, Self::Symlink, Self::Submodule]
            .into_iter()
            .find(|kind| kind.mode().as_bytes() == mode)
    }

    /// Whether it is a file on disk, and so can be merged line by line.
    pub fn is_file(self) -> bool {
        matches!(self, Self::Regular | Self::Executable)
    }
}

/// One version of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_structs, reason = "git's format fixes it")]
pub struct Entry {
    /// What it is.
    pub kind: FileKind,
    /// Its content.
    pub id: BlobId,
}

/// A path that differs between two trees. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Change {
    /// The path.
    pub path: RepoPath,
    /// What it was, unless it was added.
    pub old: Option<Entry>,
    /// What it became, unless it was deleted.
    pub new: Option<Entry>,
}

/// What stands at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    Absent,
    File(Entry),
    Folder(TreeId),
}

impl Node {
    fn of(entry: &EntryRef<'_>) -> Self {
        match FileKind::from_gix(entry.mode.kind()) {
            Some(kind) => Self::File(Entry { kind, id: BlobId(entry.oid.to_owned()) }),
            None => Self::Folder(TreeId(entry.oid.to_owned())),
        }
    }

    pub(crate) fn file(self) -> Option<Entry> {
        if let Self::File(entry) = self { Some(entry) } else { None }
    }

    fn folder(self) -> Option<TreeId> {
        if let Self::Folder(id) = self { Some(id) } else { None }
    }
}

impl Repo {
    /// The file at `path`, if there is one.
    pub fn entry(&self, tree: TreeId, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.node(tree, path)?.file())
    }

    /// Whether `path` is a folder of `tree`.
    pub fn has_folder(&self, tree: TreeId, path: &RepoPath) -> Result<bool> {
        Ok(self.node(tree, path)?.folder().is_some())
    }

    /// The files and folders directly in `folder`.
    pub fn children(&self, tree: TreeId, folder: &RepoPath) -> Result<Vec<RepoPath>> {
        let Some(inside) = self.node(tree, folder)?.folder() else { return Ok(Vec::new()) };
        let bytes = self.tree_or_blob(inside.0)?;
        let entries = TreeRefIter::from_bytes(&bytes, inside.0.kind());
        entries
            .map(|entry| Ok(folder.join(px_os::path(entry.map_err(Error::storage)?.filename))))
            .collect()
    }

    pub(crate) fn node(&self, tree: TreeId, path: &RepoPath) -> Result<Node> {
        let mut node = Node::Folder(tree);
        for name in path.0.split_str("/").filter(|name| !name.is_empty()) {
            let Some(folder) = node.folder() else { return Ok(Node::Absent) };
            let bytes = self.tree_or_blob(folder.0)?;
            let found = TreeRefIter::from_bytes(&bytes, folder.0.kind())
                .find(|entry| !entry.as_ref().is_ok_and(|entry| entry.filename != name));
            let found = found.transpose().map_err(Error::storage)?;
            node = found.as_ref().map_or(Node::Absent, Node::of);
        }
        Ok(node)
    }

    /// The content of a file. A submodule reads as the line that `git diff` shows for it.
    pub fn content(&self, entry: Entry) -> Result<Vec<u8>> {
        match entry.kind {
            FileKind::Submodule => Ok(format!("Subproject commit {}\n", entry.id).into_bytes()),
            _ => self.tree_or_blob(entry.id.0).map(std::sync::Arc::unwrap_or_clone),
        }
    }

    /// The content of the regular file at `path`. Links are not followed.
    pub fn read_file(&self, tree: TreeId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let file = self.entry(tree, path)?.filter(|entry| entry.kind.is_file());
        file.map(|entry| self.content(entry)).transpose()
    }

    /// Every file below `folder`, at any depth.
    pub fn files(&self, tree: TreeId, folder: &RepoPath) -> Result<Vec<(RepoPath, Entry)>> {
        let mut changes = Vec::new();
        let inside = self.node(tree, folder)?.folder();
        self.compare_folders(None, inside, &folder.0, &mut changes)?;
        Ok(changes.into_iter().filter_map(|change| Some((change.path, change.new?))).collect())
    }

    /// The paths that differ between two trees, in git's order.
    pub fn changes(&self, old: TreeId, new: TreeId) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        if old != new {
            self.compare_folders(Some(old), Some(new), b"", &mut changes)?;
        }
        Ok(changes)
    }

    /// What `commit` changed, against its first parent.
    pub fn changes_of(&self, commit: &Commit) -> Result<Vec<Change>> {
        self.changes(self.parent_tree(commit)?, commit.tree)
    }

    fn compare_folders(
        &self,
        old: Option<TreeId>,
        new: Option<TreeId>,
        folder: &[u8],
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        let Some(hash) = old.or(new).map(|id| id.0.kind()) else { return Ok(()) };
        let read = |id: Option<TreeId>| id.map(|id| self.tree_or_blob(id.0)).transpose();
        let old = read(old)?.unwrap_or_default();
        let new = read(new)?.unwrap_or_default();
        let mut old = &old[..];
        let mut new = &new[..];
        loop {
            // Nearly all entries are the same, and those are skipped without being parsed.
            let in_old = entry_length(old, hash);
            let in_new = entry_length(new, hash);
            if in_old > 0 && old[..in_old] == new[..in_new] {
                old = &old[in_old..];
                new = &new[in_new..];
                continue;
            }
            let before = first_entry(old, hash)?;
            let after = first_entry(new, hash)?;
            let (order, name) = match (&before, &after) {
                (None, None) => return Ok(()),
                (Some(before), None) => (Ordering::Less, before.filename),
                (None, Some(after)) => (Ordering::Greater, after.filename),
                (Some(before), Some(after)) => (before.cmp(after), before.min(after).filename),
            };
            let was = before.filter(|_| order.is_le()).as_ref().map_or(Node::Absent, Node::of);
            let is = after.filter(|_| order.is_ge()).as_ref().map_or(Node::Absent, Node::of);
            let path: BString = match folder {
                [] => name.into(),
                _ => [folder, b"/", name].concat().into(),
            };
            self.compare_folders(was.folder(), is.folder(), &path, changes)?;
            if was.file() != is.file() {
                changes.push(Change { path: RepoPath(path), old: was.file(), new: is.file() });
            }
            if order.is_le() {
                old = &old[in_old..];
            }
            if order.is_ge() {
                new = &new[in_new..];
            }
        }
    }

    /// Stores `content` as a file of the given kind.
    pub fn write_file(&self, kind: FileKind, content: &[u8]) -> Result<Entry> {
        Ok(Entry { kind, id: BlobId(self.write_bytes(gix::objs::Kind::Blob, content)?) })
    }
}

/// An entry is a mode and a name, a zero byte, and an id.
fn entry_length(entries: &[u8], hash: gix::hash::Kind) -> usize {
    let name_end = entries.iter().position(|byte| *byte == 0);
    name_end.map_or(0, |end| entries.len().min(end + 1 + hash.len_in_bytes()))
}

fn first_entry(entries: &[u8], hash: gix::hash::Kind) -> Result<Option<EntryRef<'_>>> {
    TreeRefIter::from_bytes(entries, hash).next().transpose().map_err(Error::storage)
}

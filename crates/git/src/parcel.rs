//! The state of a checkout and a note, packed as one commit so that git can carry them.
//!
//! Its tree has the `note`, the `files`, and the sides of any conflict as `1`, `2` and `3`. Its
//! first parent is the checkout's `HEAD`, and the others are commits that go along.

use std::collections::BTreeMap;

use gix::bstr::ByteSlice;
use gix::objs::tree::EntryKind;

use crate::program::fields;
use crate::{
    BlobId, Checkout, CommitId, Conflict, ConflictedFile, Entry, Error, FileKind, Pick, Repo,
    RepoPath, Result, TreeId,
};

/// A larger note is refused before it is read.
const MAX_NOTE_BYTES: u64 = 64 << 20;

const STAGES: [&str; 3] = ["1", "2", "3"];

/// All that a checkout holds, apart from its ignored files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckoutState {
    /// The commit that is checked out.
    pub head: CommitId,
    /// The files, committed or not.
    pub files: TreeId,
    unmerged: Vec<ConflictedFile>,
}

impl CheckoutState {
    /// The files, with any conflict that is still open.
    pub fn pick(&self) -> Pick {
        match self.unmerged.is_empty() {
            true => Pick::Clean(self.files),
            false => Pick::Conflict(Conflict {
                tree: self.files,
                files: self.unmerged.clone(),
                messages: Vec::new(),
            }),
        }
    }
}

fn conflicted(sides: impl IntoIterator<Item = (usize, RepoPath, Entry)>) -> Vec<ConflictedFile> {
    let mut files = BTreeMap::<_, [Option<Entry>; 3]>::new();
    for (side, path, entry) in sides {
        files.entry(path).or_default()[side] = Some(entry);
    }
    let file =
        |(path, [base, ours, theirs]): (_, [_; 3])| ConflictedFile { path, base, ours, theirs };
    files.into_iter().map(file).collect()
}

impl Checkout {
    /// What it holds now.
    pub fn state(&self) -> Result<CheckoutState> {
        let side = |record: &[u8]| {
            let (info, path) = record.split_once_str("\t")?;
            let mut info = info.split_str(" ");
            let kind = FileKind::from_mode(info.next()?)?;
            let id = BlobId(gix::ObjectId::from_hex(info.next()?).ok()?);
            let stage = info.next()?;
            let side = STAGES.iter().position(|name| name.as_bytes() == stage)?;
            Some((side, RepoPath::from(path), Entry { kind, id }))
        };
        let listed = self.git("ls-files --unmerged -z").run()?;
        let unmerged = conflicted(fields(&listed).filter_map(side));
        Ok(CheckoutState { head: self.head()?, files: self.snapshot()?, unmerged })
    }

    /// What was loaded into it, whatever its filters make of the files. It must have no conflict.
    pub fn staged_state(&self) -> Result<CheckoutState> {
        Ok(CheckoutState { head: self.head()?, files: self.staged()?, unmerged: Vec::new() })
    }

    /// Makes it hold `state`. The branch that is checked out, if any, moves along.
    pub fn discard_and_take(&self, state: &CheckoutState) -> Result<()> {
        self.discard_and_load(state.files)?;
        if self.head()? != state.head {
            let call = self.git_without_hooks("reset --quiet --soft");
            call.arg(state.head.to_string()).arg("--").run()?;
        }
        match state.pick() {
            Pick::Conflict(conflict) => self.mark_unmerged(&conflict),
            Pick::Clean(_) => Ok(()),
        }
    }
}

impl Repo {
    /// The one commit whose id starts with `digits`, if this repository has it.
    pub fn commit_with_id(&self, digits: &str) -> Option<CommitId> {
        let gix = self.gix();
        let prefix = gix::hash::Prefix::from_hex(digits).ok()?;
        if digits.len() > gix.object_hash().len_in_hex() {
            return None;
        }
        let id = gix.objects.lookup_prefix(prefix, None).ok()??.ok()?;
        gix.find_header(id).ok()?.kind().is_commit().then_some(CommitId(id))
    }

    /// Writes a parcel. The same arguments always give the same commit.
    pub fn pack(&self, note: &[u8], state: &CheckoutState, along: &[CommitId]) -> Result<CommitId> {
        let entry = |name: &str, kind: EntryKind, oid| gix::objs::tree::Entry {
            mode: kind.into(),
            filename: name.into(),
            oid,
        };
        let mut entries = Vec::new();
        for (side, name) in STAGES.into_iter().enumerate().filter(|_| !state.unmerged.is_empty()) {
            let of_side =
                |it: &ConflictedFile| (it.path.clone(), [it.base, it.ours, it.theirs][side]);
            let edits: Vec<_> = state.unmerged.iter().map(of_side).collect();
            entries.push(entry(
                name,
                EntryKind::Tree,
                self.edit_tree(self.empty_tree(), &edits)?.0,
            ));
        }
        entries.push(entry("files", EntryKind::Tree, state.files.0));
        entries.push(entry(
            "note",
            EntryKind::Blob,
            self.write_file(FileKind::Regular, note)?.id.0,
        ));
        let tree = self.write_object(&gix::objs::Tree { entries })?;
        let others = along.iter().filter(|commit| **commit != state.head);
        self.scaffold_on(TreeId(tree), std::iter::once(&state.head).chain(others).copied())
    }

    /// The note and the state in `parcel`, or `None` if that commit is no parcel.
    pub fn unpack(&self, parcel: CommitId) -> Result<Option<(Vec<u8>, CheckoutState)>> {
        let commit = self.commit(parcel)?;
        let gix = self.gix();
        let tree = gix.find_tree(commit.tree.0).map_err(Error::storage)?;
        let folder = |name: &str| {
            let entry = tree.find_entry(name).filter(|entry| entry.mode().is_tree())?;
            Some(TreeId(entry.object_id()))
        };
        let is_small = |note: &Entry| {
            note.kind.is_file()
                && gix.find_header(note.id.0).is_ok_and(|it| it.size() <= MAX_NOTE_BYTES)
        };
        let note = self.entry(commit.tree, &"note".into())?.filter(is_small);
        let (Some(note), Some(files), Some(&head)) =
            (note, folder("files"), commit.parents.first())
        else {
            return Ok(None);
        };
        let mut sides = Vec::new();
        for (side, name) in STAGES.into_iter().enumerate() {
            let Some(tree) = folder(name) else { continue };
            let files = self.files(tree, &"".into())?.into_iter();
            sides.extend(files.map(|(path, entry)| (side, path, entry)));
        }
        Ok(Some((self.content(note)?, CheckoutState { head, files, unmerged: conflicted(sides) })))
    }
}

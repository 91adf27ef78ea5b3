//! Reading for one comparison: from what earlier ones have kept, or else from the repository.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gix::ObjectId;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::stored::{Stored, key};
use crate::cache::Bytes;
use crate::{BlobId, Change, Commit, CommitId, Entry, FileKind, Repo, RepoPath, Result};

/// Fewer values are quicker to work out again than to write.
pub(super) const WORTH_KEEPING: usize = 50;
const KINDS: [FileKind; 4] =
    [FileKind::Regular, FileKind::Executable, FileKind::Symlink, FileKind::Submodule];

pub(super) struct Reader<'a> {
    pub(super) repo: &'a Repo,
    /// Each commit's bytes and changed paths.
    commits: Stored,
    /// What was worked out from the contents of files.
    findings: Stored,
    /// The results of whole comparisons.
    pub(super) answers: Stored,
    /// The files that were needed, and that this clone lacks.
    absent: Mutex<HashMap<BlobId, RepoPath>>,
}

/// A commit, and what it changes. That is left empty for a merge.
pub(super) type Changed = (Commit, Vec<Change>);

type StoredEntry<'a> = Option<(usize, &'a [u8])>;
type StoredCommit<'a> = (&'a [u8], Vec<(&'a [u8], StoredEntry<'a>, StoredEntry<'a>)>);

impl<'a> Reader<'a> {
    pub(super) fn new(repo: &'a Repo) -> Self {
        // With these, an id no longer says what a commit's history is.
        let is_altered =
            repo.is_shallow() || repo.gix().objects.store_ref().replacements().next().is_some();
        let folder = (!is_altered).then(|| repo.common_dir().join("px/fingerprints"));
        let stored = |name| Stored::at(folder.as_ref().map(|folder| folder.join(name)));
        Self {
            repo,
            commits: stored("commits"),
            findings: stored("findings"),
            answers: stored("answers"),
            absent: Mutex::default(),
        }
    }

    pub(super) fn commits(&self, ids: &[CommitId]) -> Result<Vec<Changed>> {
        let key = |id: &CommitId| key(&[id.0.as_bytes()]);
        let read = |id: &CommitId| {
            if let Some(changed) = self.commits.get(key(id)).and_then(|it| restore(*id, it)) {
                return Ok((changed, None));
            }
            let bytes = self.repo.object(id.0)?;
            Ok(((Commit::parse(*id, &bytes)?, Vec::new()), Some(bytes)))
        };
        let read: Vec<_> = ids.par_iter().map(read).collect::<Result<_>>()?;
        let trees: HashMap<_, _> = read.iter().map(|((it, _), _)| (it.id, it.tree)).collect();
        let complete = |((commit, mut changes), bytes): (Changed, Option<Bytes>)| {
            let Some(bytes) = bytes else { return Ok((commit, changes)) };
            match commit.parents.first().and_then(|parent| trees.get(parent)) {
                _ if commit.is_merge() => {}
                Some(parent) => changes = self.repo.changes(*parent, commit.tree)?,
                None => changes = self.repo.changes_of(&commit)?,
            }
            let stored =
                changes.iter().map(|it| (Text(it.path.as_bytes()), store(&it.old), store(&it.new)));
            self.commits.put(key(&commit.id), &(Text(&bytes), stored.collect::<Vec<_>>()));
            Ok((commit, changes))
        };
        read.into_par_iter().map(complete).collect()
    }

    /// What `find` gives, which depends on `parts` alone.
    pub(super) fn recall<T: Serialize + DeserializeOwned>(
        &self,
        parts: &[&[u8]],
        find: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = key(parts);
        match self.findings.get(key) {
            Some(found) => Ok(found),
            None => find().inspect(|found| self.findings.put(key, found)),
        }
    }

    /// A file that this clone lacks reads as a binary one that holds its id.
    pub(super) fn content(&self, path: &RepoPath, entry: Option<Entry>) -> Result<Bytes> {
        self.repo.content_or_empty(entry).or_else(|error| match entry {
            Some(Entry { id, .. }) if self.lacks(path, entry) => {
                Ok(format!("\0{id}").into_bytes().into())
            }
            _ => Err(error),
        })
    }

    /// Whether this clone lacks `entry`, which is then noted.
    pub(super) fn lacks(&self, path: &RepoPath, entry: Option<Entry>) -> bool {
        let absent = entry.filter(|entry| !self.repo.has_file(*entry));
        absent.map(|entry| self.absent().insert(entry.id, path.clone())).is_some()
    }

    pub(super) fn absent(&self) -> MutexGuard<'_, HashMap<BlobId, RepoPath>> {
        self.absent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing that was found without a file is kept.
    pub(super) fn save(&self) {
        let save_findings = || {
            if self.absent().is_empty() {
                self.findings.save(WORTH_KEEPING);
                self.answers.save(1);
            }
        };
        rayon::join(|| self.commits.save(WORTH_KEEPING), save_findings);
    }
}

/// Bytes that are written in one piece.
struct Text<'a>(&'a [u8]);

impl Serialize for Text<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

fn store(entry: &Option<Entry>) -> StoredEntry<'_> {
    let Entry { kind, id } = entry.as_ref()?;
    Some((KINDS.iter().position(|known| known == kind)?, id.0.as_bytes()))
}

fn restore(id: CommitId, (bytes, changes): StoredCommit<'_>) -> Option<Changed> {
    let entry = |stored: StoredEntry<'_>| match stored {
        Some((kind, id)) => {
            Some(Some(Entry { kind: *KINDS.get(kind)?, id: BlobId(ObjectId::try_from(id).ok()?) }))
        }
        None => Some(None),
    };
    let change = |(path, old, new): (&[u8], _, _)| {
        Some(Change { path: RepoPath(path.into()), old: entry(old)?, new: entry(new)? })
    };
    Some((Commit::parse(id, bytes).ok()?, changes.into_iter().map(change).collect::<Option<_>>()?))
}

/// An entry as a part of a key.
pub(super) fn name(entry: Option<Entry>) -> Vec<u8> {
    entry.map(|it| [it.kind.mode().as_bytes(), it.id.0.as_bytes()].concat()).unwrap_or_default()
}

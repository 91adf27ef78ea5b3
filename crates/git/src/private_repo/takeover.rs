//! Taking a step's work out of its private repository. Git never starts in that repository, and
//! works out the name of each object anew.

use std::collections::BTreeSet;
use std::path::Path;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::refs::Target;
use jiff::ZonedDateTime;

use super::record::Record;
use crate::large::LARGE_FILE_BYTES;
use crate::program::fields;
use crate::{BranchName, Checkout, CommitId, Error, Result};

/// How often the work is copied while `git gc` deletes it.
const TRIES_DURING_GC: u32 = 5;

/// What came of a private repository, beyond the step's commits.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Returned {
    /// Why the step's commits could not be taken over. Its files are in the checkout anyway.
    pub commits_lost: Option<Error>,
    /// The refs that now hold what it had stashed, or had committed on a branch that was moved.
    pub set_aside: Vec<String>,
}

/// What a step has left.
struct Left {
    /// The commit of `HEAD`, unless that is still on the branch that it started on.
    detached: Option<CommitId>,
    tip: Option<CommitId>,
    stash: Option<CommitId>,
    /// The lines for `update-index --index-info`, and the files' contents that they name.
    index_edits: Vec<u8>,
    staged: Vec<ObjectId>,
}

pub(super) fn run(
    checkout: &Checkout,
    record: &Record,
    private: &Path,
    now: &ZonedDateTime,
) -> Result<Returned> {
    let repo = checkout.repo();
    let mut tries = 1;
    loop {
        let copied = read(checkout, record, private)
            .and_then(|left| copy_objects(checkout, record, private, &left).map(|()| left));
        let error = match copied.map(|left| apply(checkout, record, &left, now)) {
            Ok(Err(error)) if !(error.may_come_from_gc() && repo.has_seen_gc()) => {
                return Err(error);
            }
            Ok(Ok(set_aside)) => return Ok(Returned { commits_lost: None, set_aside }),
            Ok(Err(error)) | Err(error) => error,
        };
        if !repo.has_seen_gc() || tries == TRIES_DURING_GC {
            return Ok(Returned { commits_lost: Some(error), set_aside: Vec::new() });
        }
        tries += 1;
    }
}

fn read(checkout: &Checkout, record: &Record, private: &Path) -> Result<Left> {
    let refs = gix::refs::file::Store::at(private.into(), record.head.0.kind());
    let target = |name: &str| -> Result<Option<Target>> {
        // Reading a pipe would never end.
        let is_odd = |name| private.join(name).metadata().is_ok_and(|file| !file.is_file());
        if is_odd(name) || is_odd("packed-refs") {
            return Ok(None);
        }
        Ok(refs.try_find(name).map_err(Error::storage)?.map(|found| found.target))
    };
    let commit = |name: &str| -> Result<Option<CommitId>> {
        Ok(target(name)?.and_then(|target| Some(CommitId(target.try_id()?.into()))))
    };
    let branch = record.branch.as_ref().map(BranchName::full);
    let detached = match target("HEAD")?.ok_or_else(|| Error::storage("HEAD is gone"))? {
        Target::Object(id) => Some(CommitId(id)),
        Target::Symbolic(name) if Some(name.to_string()) == branch => None,
        Target::Symbolic(name) => commit(&name.to_string())?,
    };
    let (index_edits, staged) = index_edits(checkout, &private.join("index"))?;
    Ok(Left {
        detached: detached.filter(|head| branch.is_some() || *head != record.head),
        tip: branch.map_or(Ok(None), |name| commit(&name))?.filter(|tip| *tip != record.head),
        stash: commit("refs/stash")?,
        index_edits,
        staged,
    })
}

/// Only names, modes and contents are taken over. The rest of an index could hide a change.
fn index_edits(checkout: &Checkout, theirs: &Path) -> Result<(Vec<u8>, Vec<ObjectId>)> {
    let mut edits = Vec::new();
    let mut staged = Vec::new();
    if !theirs.is_file() || std::fs::read(theirs).ok() == std::fs::read(checkout.index_file()).ok()
    {
        return Ok((edits, staged));
    }
    let list = || checkout.git("ls-files --stage -z");
    let (old, new) = rayon::join(|| list().run(), || list().env("GIT_INDEX_FILE", theirs).run());
    let old = old?;
    let new = new?;
    let old: BTreeSet<_> = fields(&old).collect();
    let new: BTreeSet<_> = fields(&new).collect();
    let changed: BTreeSet<_> = old.symmetric_difference(&new).map(|line| split(line).1).collect();
    for path in &changed {
        edits.extend(checkout.index_record(&(*path).into(), None, 0));
    }
    for line in new.iter().filter(|line| changed.contains(split(line).1)) {
        edits.extend([line, &b"\0"[..]].concat());
        let mut words = split(line).0.split_str(" ");
        // A submodule's commit is in another repository.
        if words.next() != Some(b"160000") {
            staged.extend(words.next().and_then(|id| ObjectId::from_hex(id).ok()));
        }
    }
    Ok((edits, staged))
}

fn split(line: &[u8]) -> (&[u8], &[u8]) {
    line.split_once_str("\t").unwrap_or_default()
}

fn copy_objects(checkout: &Checkout, record: &Record, private: &Path, left: &Left) -> Result<()> {
    let repo = checkout.repo();
    let commits: Vec<_> = [left.detached, left.tip, left.stash].into_iter().flatten().collect();
    let wanted = || commits.iter().map(|commit| &commit.0).chain(&left.staged);
    if wanted().next().is_none() {
        return Ok(());
    }
    let input: String = wanted().map(|id| format!("{id}\n")).collect();
    let words = "-c core.commitGraph=false -c core.multiPackIndex=false -c pack.useBitmaps=false \
                 pack-objects --quiet --revs --stdout --window=0 --compression=0";
    let pack = checkout
        .git(words)
        .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(&private.join("objects")));
    // With `--strict`, nothing is written that is malformed or names a missing object.
    let unpack = match has_large_object(private) {
        // Git maps the whole of a loose object into memory, and reads a packed one piece by piece.
        true => checkout.git("index-pack --stdin --strict"),
        false => checkout.git("unpack-objects -q --strict"),
    };
    pack.input(format!("{input}^{}\n", record.head)).pipe_into(unpack)?;

    commits.iter().try_for_each(|commit| repo.commit(*commit).map(drop))?;
    let gix = repo.gix();
    match left.staged.iter().find(|id| !id.is_empty_blob() && !gix.has_object(id)) {
        Some(id) => Err(Error::storage(format!("no object {id}"))),
        None => Ok(()),
    }
}

fn has_large_object(private: &Path) -> bool {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    let mut files = entries(&private.join("objects")).flat_map(|folder| entries(&folder.path()));
    files.any(|file| file.metadata().is_ok_and(|file| file.len() > LARGE_FILE_BYTES))
}

/// In that variable, a colon would end a path that has no quotes.
fn quoted(path: &Path) -> std::path::PathBuf {
    let escaped = path.as_os_str().as_encoded_bytes().replace("\\", "\\\\").replace("\"", "\\\"");
    px_os::path(&[b"\"", &escaped[..], b"\""].concat()).into()
}

/// Gives the refs under which something was set aside.
fn apply(
    checkout: &Checkout,
    record: &Record,
    left: &Left,
    now: &ZonedDateTime,
) -> Result<Vec<String>> {
    let repo = checkout.repo();
    let mut spare = Vec::from_iter(left.stash);
    if let (Some(branch), Some(tip)) = (&record.branch, left.tip) {
        repo.clear_abandoned_ref_lock(&branch.full())?;
        match repo.move_branch(branch, Some(record.head), tip, "px: the commits of a step", now) {
            Err(Error::BranchMoved { found, .. }) => {
                spare.extend(Some(tip).filter(|_| found != left.tip))
            }
            moved => moved?,
        }
    }
    if let Some(head) = left.detached {
        let detach = checkout.git("update-ref --no-deref HEAD").arg(head.to_string());
        repo.keeping_from_gc(head, Some(record.head), || detach.run())?;
    }
    if !left.index_edits.is_empty() {
        checkout.git("update-index -z --index-info").input(left.index_edits.clone()).run()?;
    }
    spare
        .into_iter()
        .map(|commit| repo.keep(&format!("set-aside/{}", commit.short()), commit))
        .collect()
}

//! Taking back a move that did not finish.

use std::ffi::OsString;
use std::path::PathBuf;

use super::index_lock::IndexLock;
use crate::{Change, Checkout, Entry, Error, FileKind, RepoPath, Result, TreeId};

/// Says, before any file is touched, which files a move may change.
pub(super) struct Journal {
    pub(super) from: TreeId,
    pub(super) to: TreeId,
}

impl Journal {
    fn file(checkout: &Checkout) -> PathBuf {
        checkout.git_dir().join("px-landing")
    }

    pub(super) fn exists(checkout: &Checkout) -> bool {
        Self::file(checkout).exists()
    }

    pub(super) fn write(&self, checkout: &Checkout) -> Result<()> {
        let file = Self::file(checkout);
        std::fs::write(&file, format!("{} {}\n", self.from, self.to)).map_err(Error::io(file))
    }

    /// One that is not whole was cut short before any file changed.
    fn read(checkout: &Checkout) -> Option<Self> {
        let text = std::fs::read_to_string(Self::file(checkout)).ok()?;
        let (from, to) = text.strip_suffix('\n')?.split_once(' ')?;
        Some(Self { from: from.parse().ok()?, to: to.parse().ok()? })
    }

    pub(super) fn remove(checkout: &Checkout) {
        // One that stays is harmless: its files are either committed or as they were.
        let _ = std::fs::remove_file(Self::file(checkout));
    }
}

/// What stands at a path that a move may have reached.
#[derive(PartialEq)]
enum OnDisk {
    /// The file as it was.
    Old,
    /// Nothing, or all or the start of a version that git has.
    Written,
    /// Someone's own work.
    Edited,
}

pub(super) fn unfinished_move(checkout: &Checkout, lock: &IndexLock) -> Result<()> {
    let Some(journal) = Journal::read(checkout) else { return Ok(()) };
    let repo = checkout.repo();
    if let Some(branch) = checkout.branch()? {
        repo.clear_abandoned_lock(&branch)?;
    }
    let draft = lock.draft(checkout)?;
    // An index in conflict, or trees that are gone, show that the user has long since gone on.
    let is_in_conflict = !draft.git("ls-files --unmerged").run()?.is_empty();
    let (false, Ok(changes)) = (is_in_conflict, repo.changes(journal.from, journal.to)) else {
        Journal::remove(checkout);
        return Ok(());
    };
    let staged = draft.staged()?;
    let committed = repo.tree_of(checkout.head()?)?;

    let mut records = Vec::new();
    let mut to_restore = Vec::new();
    // Additions go first, since one may stand where a folder or a file has to come back.
    let (added, others): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.old.is_none());
    for change in added.into_iter().chain(others) {
        let in_index = repo.entry(staged, &change.path)?;
        if repo.entry(committed, &change.path)? != change.old
            || ![change.old, change.new].contains(&in_index)
        {
            continue;
        }
        if in_index != change.old {
            records.extend(checkout.index_record(&change.path, change.old, 0));
        }
        if on_disk(checkout, change)? == OnDisk::Written {
            match change.old {
                Some(_) => to_restore.push(change.path.clone()),
                None => remove(checkout, &change.path),
            }
        }
    }
    draft.git("update-index -z --index-info").input(records).run()?;
    let paths = RepoPath::nul_separated(&to_restore);
    draft.git("checkout-index --force --index -z --stdin").input(paths).run()?;
    if checkout.is_sparse() {
        // What was put back may lie outside its cone.
        draft.git("read-tree -m -u").arg(draft.staged()?.to_string()).run()?;
    }
    lock.publish(&draft)?;
    Journal::remove(checkout);
    tracing::info!(restored = to_restore.len(), "took back an unfinished move");
    Ok(())
}

fn on_disk(checkout: &Checkout, change: &Change) -> Result<OnDisk> {
    let path = checkout.path().join(change.path.as_path());
    let Ok(file) = path.symlink_metadata() else {
        // Restoring it would replace a file that stands where one of its folders was.
        let mut folders = change.path.folders().map(|part| checkout.path().join(part.as_path()));
        let is_blocked = folders.any(|part| part.symlink_metadata().is_ok_and(|f| !f.is_dir()));
        return Ok(if is_blocked { OnDisk::Edited } else { OnDisk::Written });
    };
    let (kind, content) = if file.is_symlink() {
        let target = path.read_link().map_err(Error::io(&path))?;
        (FileKind::Symlink, target.into_os_string().into_encoded_bytes())
    } else if file.is_file() {
        let is_program = px_os::is_executable(&file);
        let kind = if is_program { FileKind::Executable } else { FileKind::Regular };
        (kind, std::fs::read(&path).map_err(Error::io(&path))?)
    } else {
        return Ok(OnDisk::Edited);
    };
    let old = change.old.map(|old| as_checked_out(checkout, &change.path, old)).transpose()?;
    if change.old.is_some_and(|old| old.kind == kind) && old.as_ref() == Some(&content) {
        return Ok(OnDisk::Old);
    }
    let new = change.new.map(|new| as_checked_out(checkout, &change.path, new)).transpose()?;
    let is_written = old.iter().chain(&new).any(|version| version.starts_with(&content));
    Ok(if is_written { OnDisk::Written } else { OnDisk::Edited })
}

/// The bytes that git writes for `entry`, after line endings and filters.
fn as_checked_out(checkout: &Checkout, path: &RepoPath, entry: Entry) -> Result<Vec<u8>> {
    if !entry.kind.is_file() {
        return checkout.repo().content(entry);
    }
    let mut place = OsString::from("--path=");
    place.push(path.as_path());
    checkout.git("cat-file --filters").arg(place).arg(entry.id.to_string()).run()
}

/// Removes a file that may be absent, and the folders that this leaves empty.
fn remove(checkout: &Checkout, path: &RepoPath) {
    let file = checkout.path().join(path.as_path());
    let _ = std::fs::remove_file(&file);
    for folder in file.ancestors().skip(1).take_while(|folder| *folder != checkout.path()) {
        let _ = std::fs::remove_dir(folder);
    }
}

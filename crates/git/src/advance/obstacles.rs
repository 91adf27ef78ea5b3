//! The uncommitted and ignored files that stand where a move would write.

use std::fs::Metadata;

use crate::{Change, Checkout, Error, FileKind, RepoPath, Result, TreeId};

/// With more changes than this, it is quicker to look at the whole checkout.
const MAX_NAMED_PATHS: usize = 100;

#[derive(Default)]
pub(super) struct Obstacles {
    /// Those that the move would overwrite.
    pub(super) differing: Vec<RepoPath>,
    /// Those that are already as the move would leave them.
    pub(super) matching: Vec<RepoPath>,
}

pub(super) fn find(checkout: &Checkout, old: TreeId, new: TreeId) -> Result<Obstacles> {
    let repo = checkout.repo();
    let changes = repo.changes(old, new)?;
    let clashes = |dirty: &RepoPath| {
        changes.iter().any(|change| dirty.is_within(&change.path) || change.path.is_within(dirty))
    };
    let places: Vec<_> = changes.iter().map(|change| checkout.place_of(&change.path)).collect();
    let named = if places.len() > MAX_NAMED_PATHS { &[] } else { places.as_slice() };
    let dirty = checkout.status_within(named)?.paths();
    let mut files: Vec<_> = dirty.into_iter().filter(clashes).collect();
    // Git lists no ignored file, and would overwrite it.
    for (change, place) in changes.iter().zip(places) {
        let Some((file, new)) = on_disk(checkout, &place).zip(change.new) else { continue };
        let in_the_way = if !file.is_dir() {
            let is_other = change.old.is_none()
                && repo.entry(old, &place)?.is_none()
                && !changes.iter().any(|other| is_same_file(checkout, other, &place));
            is_other.then_some(place)
        } else if new.kind == FileKind::Submodule {
            None
        } else {
            untracked_in(checkout, old, &place)?
        };
        files.extend(in_the_way.filter(|path| !files.contains(path)));
    }
    let mut obstacles = Obstacles::default();
    if files.is_empty() {
        return Ok(obstacles);
    }
    let staged = checkout.staged()?;
    let present = checkout.snapshot()?;
    for path in files {
        let at = |tree| repo.entry(tree, &path);
        let wanted = at(new)?;
        let index_is_safe = at(staged)? == wanted || at(staged)? == at(old)?;
        let is_changed = changes.iter().any(|change| change.path == path);
        if is_changed && index_is_safe && at(present)? == wanted {
            obstacles.matching.push(path);
        } else {
            obstacles.differing.push(path);
        }
    }
    Ok(obstacles)
}

/// Whether `place` only seems taken, by a file that `change` removes and whose name differs in
/// letter case alone.
fn is_same_file(checkout: &Checkout, change: &Change, place: &RepoPath) -> bool {
    let times = |path| on_disk(checkout, path).map(|file| px_os::file_times(&file));
    change.new.is_none()
        && change.path.to_string().to_lowercase() == place.to_string().to_lowercase()
        && checkout.repo().config_flag("core.ignorecase").unwrap_or(false)
        && times(&change.path) == times(place)
}

/// A file in `folder` that `old` does not have. Git deletes the ignored ones along with the folder.
fn untracked_in(checkout: &Checkout, old: TreeId, folder: &RepoPath) -> Result<Option<RepoPath>> {
    let place = checkout.path().join(folder.as_path());
    for entry in walkdir::WalkDir::new(&place).follow_root_links(false) {
        let entry = entry.map_err(|error| Error::io(&place)(error.into()))?;
        let path = entry.path().strip_prefix(checkout.path()).unwrap_or(entry.path()).into();
        if !entry.file_type().is_dir() && checkout.repo().entry(old, &path)?.is_none() {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

fn on_disk(checkout: &Checkout, path: &RepoPath) -> Option<Metadata> {
    checkout.path().join(path.as_path()).symlink_metadata().ok()
}

//! The uncommitted and ignored files that stand where a move would write.

use std::fs::Metadata;

use crate::{Change, Checkout, RepoPath, Result, TreeId};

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
    let places: Vec<_> = changes.iter().map(|change| place_of(checkout, &change.path)).collect();
    let named = if places.len() > MAX_NAMED_PATHS { &[] } else { places.as_slice() };
    let dirty = checkout.status_within(named)?.paths();
    let mut files: Vec<_> = dirty.into_iter().filter(clashes).collect();
    // Git lists no ignored file, and would overwrite it.
    for (change, place) in changes.iter().zip(places) {
        let is_in_the_way = change.old.is_none()
            && on_disk(checkout, &place).is_some_and(|file| !file.is_dir())
            && repo.entry(old, &place)?.is_none()
            && !changes.iter().any(|other| is_same_file(checkout, other, &place));
        if is_in_the_way && !files.contains(&place) {
            files.push(place);
        }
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

/// `path`, or the first of its folders that is not one on disk.
fn place_of(checkout: &Checkout, path: &RepoPath) -> RepoPath {
    let is_folder = |path: &RepoPath| on_disk(checkout, path).is_some_and(|file| file.is_dir());
    path.folders().find(|folder| !is_folder(folder)).unwrap_or_else(|| path.clone())
}

fn on_disk(checkout: &Checkout, path: &RepoPath) -> Option<Metadata> {
    checkout.path().join(path.as_path()).symlink_metadata().ok()
}

//! The uncommitted and ignored files that stand where a move would write.

use crate::{Checkout, RepoPath, Result, TreeId};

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
    let mut files: Vec<_> = checkout.status()?.paths().into_iter().filter(clashes).collect();
    for change in changes.iter().filter(|change| change.old.is_none()) {
        let on_disk = checkout.path().join(change.path.as_path()).symlink_metadata();
        if on_disk.is_ok_and(|file| !file.is_dir()) && !files.contains(&change.path) {
            files.push(change.path.clone());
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

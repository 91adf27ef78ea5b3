//! Where a mission's own commits begin.
//!
//! That is the merge base, unless the user has since reset, amended or rebased the base. The branch
//! then still has commits that the base has dropped, and those are not the mission's to land.

use std::collections::HashSet;

use px_git::CommitId;

use super::repository::Repository;
use crate::mission::record::Record;
use crate::{Error, Result};

/// The subject of a mission's first commit.
pub(crate) fn first_subject(record: &Record) -> String {
    format!("workflow({}): start the mission", record.slug)
}

/// The newest commit below `tip` that the base has, at `base`, or once had.
pub(crate) fn find(
    project: &Repository,
    record: &Record,
    base: CommitId,
    tip: CommitId,
) -> Result<CommitId> {
    let repo = &project.repo;
    let merge_base = repo.merge_base(base, tip)?;
    let former: HashSet<_> = repo.former_tips(&record.base)?.into_iter().collect();
    let mut fork = merge_base;
    for commit in repo.range(&[base], tip)? {
        let own_files = || repo.files(commit.tree, &project.mission_dir(&record.slug));
        // The reflog knows of a base that someone merged into the branch by hand. A commit with the
        // mission's files, or its lost landing, is the mission's, even if the base was at it for a while.
        let is_own =
            || Ok::<_, Error>(Some(commit.id) == record.progress.lost || !own_files()?.is_empty());
        let was_base =
            Some(commit.id) == record.progress.fork || (former.contains(&commit.id) && !is_own()?);
        let found = match commit.parents[..] {
            _ if was_base => commit.id,
            [parent] if commit.subject() == first_subject(record) => parent,
            _ => continue,
        };
        if repo.is_ancestor(fork, found)? {
            fork = found;
        }
    }
    Ok(fork)
}

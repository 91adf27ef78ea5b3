//! Whether the base has what a mission landed. A `git stash` or a reset can take it away again.

use px_git::{Ancestry, CommitId, Pick};
use px_review::landings;

use super::repository::Repository;
use crate::Result;
use crate::mission::record::Record;
use crate::mission::record::stored::ledger_name;
use crate::shared::model::State;

/// Whether the landing that the record announces took place.
pub(crate) fn has_landed(project: &Repository, record: &Record) -> Result<bool> {
    Ok(commit(project, record)?.is_some())
}

/// The commit that it took place with. The queue may have made another than was announced.
pub(crate) fn commit(project: &Repository, record: &Record) -> Result<Option<CommitId>> {
    let repo = &project.repo;
    let Some((landing, base)) = record.progress.landing.zip(repo.branch(&record.base)?) else {
        return Ok(None);
    };
    // A commit that never landed may have been pruned.
    if repo.is_ancestor(landing.commit, base).unwrap_or(false) {
        return Ok(Some(landing.commit));
    }
    let queued = landings::on_branch(repo, &ledger_name(&record.slug), &record.base)?;
    Ok(queued.filter(|commit| Some(*commit) != record.progress.reopens))
}

/// The commit that a finished mission landed as, if its base has lost that change.
pub(crate) fn lost_commit(
    project: &Repository,
    record: &Record,
    ancestry: &Ancestry,
) -> Result<Option<CommitId>> {
    let repo = &project.repo;
    let landing = record.progress.landing.filter(|_| record.progress.state == State::Done);
    let Some((landing, base)) = landing.zip(repo.branch(&record.base)?) else { return Ok(None) };
    let tree = repo.tree_of(base)?;
    // The mission's folder shows at once that it is there, even after a rebase of the base.
    let has_folder = record.progress.reopens.is_none()
        && !repo.files(tree, &project.mission_dir(&record.slug))?.is_empty();
    let is_there = has_folder
        || landings::kept(repo, &ledger_name(&record.slug))? != Some(landing.commit)
        || ancestry.has(repo, base, landing.commit)?
        || repo.pick(&repo.commit(landing.commit)?, tree, &[])? == Pick::Clean(tree);
    Ok((!is_there).then_some(landing.commit))
}

//! A mission's worktree: making it ready, and committing what is the mission's own.

use std::path::Path;

use px_agents::store;
use px_git::RepoPath;

use super::bookkeeping;
use super::locked::Claim;
use super::view::MissionView;
use crate::Result;
use crate::mission::record::Record;
use crate::shared::error::MissionError;
use crate::shared::model::State;

/// Makes the worktree ready for work: made again if it was deleted, set up, and rid of what an
/// interrupted gate left in it.
pub(crate) async fn open(mission: &mut Claim) -> Result<()> {
    if mission.state() == State::Done {
        return Err(MissionError::AlreadyDone(mission.record.slug.clone()).into());
    }
    let repo = mission.project.repo.clone();
    repo.user()?;
    repo.merge_base(mission.base_tip()?, mission.tip()?)?;
    mission.author_worktree().restore(&repo, &mission.project.context.loop_observer())?;
    if let Some(moved) = repo.checkout_of(&mission.record.branch)? {
        moved.path().clone_into(&mut mission.record.worktree);
    }
    if !mission.checkout().is_intact() {
        let Record { worktree, branch, .. } = &mission.record;
        ensure_vacant(worktree, branch)?;
        let checkout = repo.add_untrusted_worktree(worktree, Some(branch), mission.tip()?)?;
        mission.record.worktree = checkout.path().to_owned();
    }
    mission.save()?;
    for folder in [&mission.dir(), &mission.backlog.open, &mission.backlog.completed] {
        store::remove_unfinished(&mission.record.worktree.join(folder.as_path()));
    }
    let gates = mission.project.config.verification(None, &Default::default())?;
    Ok(mission.project.change_loop(None).runner().prepare(&mission.checkout(), &gates).await?)
}

/// Commits the mission's own files, unless others are uncommitted too. Gives those others.
pub(crate) fn commit_own_files(mission: &MissionView) -> Result<Vec<RepoPath>> {
    let checkout = mission.checkout_on_branch()?;
    let (own, others): (Vec<_>, Vec<_>) =
        checkout.status()?.paths().into_iter().partition(|path| bookkeeping::owns(mission, path));
    if others.is_empty() {
        let slug = &mission.record.slug;
        let message = format!("workflow({slug}): auto-commit mission artifacts before handoff");
        checkout.commit_paths(&own, &message, &mission.project.context.now())?;
    }
    Ok(others)
}

pub(crate) fn ensure_committed(mission: &MissionView) -> Result<()> {
    let files = commit_own_files(mission)?;
    if !files.is_empty() {
        let path = mission.record.worktree.clone();
        return Err(px_git::Error::UnsavedWork { path, files }.into());
    }
    Ok(())
}

/// Fails if a worktree for `branch` cannot be made at `path` because something else is there.
pub(crate) fn ensure_vacant(path: &Path, branch: &px_git::BranchName) -> Result<()> {
    let is_empty = || std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    if path.symlink_metadata().is_ok() && !is_empty() {
        return Err(
            MissionError::FolderTaken { path: path.to_owned(), branch: branch.clone() }.into()
        );
    }
    Ok(())
}

//! The work of a mission that undoes another. It is git's, so it needs no agent.

use px_git::NewCommit;

use super::{implement, rebase};
use crate::Result;
use crate::mission::claim::{Claim, Pacing, worktree};
use crate::mission::project::Repository;
use crate::mission::record::Landing;
use crate::shared::model::State;

/// Commits the revert, unless that is done, and puts it on the base. An agent resolves any conflict.
pub(crate) async fn revert(mission: &mut Claim, pacing: &mut Pacing) -> Result<()> {
    worktree::open(mission).await?;
    worktree::ensure_committed(mission)?;
    if let Some(undone) = mission.record.progress.undoes.filter(|_| mission.state() < State::Active)
    {
        commit(mission, undone)?;
        implement::take_persons_work(mission)?;
    }
    rebase::catch_up_or_resolve(mission, pacing).await.map(drop)
}

/// The plan and the task of the other mission stay: they are the record of what happened.
fn commit(mission: &mut Claim, undone: Landing) -> Result<()> {
    let Repository { repo, context, .. } = &mission.project;
    let before = undone.base(repo)?;
    let records = mission.project.bookkeeping_folders()?;
    let mut changes = repo.changes(repo.tree_of(before)?, repo.tree_of(undone.commit)?)?;
    changes.retain(|change| !records.iter().any(|folder| change.path.is_within(folder)));
    let edits: Vec<_> = changes.into_iter().map(|change| (change.path, change.old)).collect();
    let own = mission.candidate()?;
    let tree = repo.edit_tree(own.tree, &edits)?;
    if tree == own.tree {
        return Ok(());
    }
    let mut message = format!("Revert \"{}\"\n\n", repo.commit(undone.commit)?.subject());
    for commit in repo.range(&[before], undone.commit)? {
        message += &format!("This reverts commit {}.\n", commit.id);
    }
    let commit = repo.write_commit(NewCommit::new(tree, own.commit, message), &context.now())?;
    rebase::move_to(mission, own.commit, commit, own.base)
}

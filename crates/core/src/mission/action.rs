//! Each thing that can be done to a mission, begun again when it loses a race with someone's git.

use px_review::Retries;

use super::session::Session;
use super::submission::{self, Stage};
use super::{IntegrateOptions, active, bookkeeping, draft, gates, integrate, rebase, worktree};
use crate::shared::change_loop::may_retry;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Action<'a> {
    Create,
    Draft,
    Active,
    Handoff,
    Review,
    Approve,
    Rebase,
    ResolveConflict,
    Integrate(&'a IntegrateOptions),
}

pub(super) async fn perform(mission: &mut Session, action: Action<'_>) -> Result<()> {
    if mission.options.require_green_base {
        gates::ensure_base_passes(mission).await?;
    }
    let mut retries = Retries::default();
    let mut outcome = once(mission, action).await;
    while let Err(error) = &outcome
        && may_retry(&mut retries, &mission.project.context, &mission.project.repo, error)
    {
        if matches!(error, Error::Git(error) if error.may_come_from_gc()) {
            repair_after_gc(mission);
        }
        outcome = once(mission, action).await;
    }
    mission.turn = None;
    if outcome.is_err() && mission.claims_done {
        // The branch must not say that the task is done. The first error is the one to report.
        let _ = bookkeeping::commit_bookkeeping(mission, mission.state());
    }
    outcome
}

async fn once(mission: &mut Session, action: Action<'_>) -> Result<()> {
    match action {
        Action::Create => draft::create(mission).await,
        Action::Draft => draft::draft(mission).await,
        Action::Active => active::active(mission).await,
        Action::Handoff => active::handoff(mission).await,
        Action::Review => active::review(mission).await,
        Action::Approve => active::approve(mission).await,
        Action::Rebase => {
            worktree::open(mission).await?;
            worktree::ensure_committed(mission)?;
            rebase::catch_up(mission)
        }
        Action::ResolveConflict => resolve_conflict(mission).await,
        Action::Integrate(how) => integrate::integrate(mission, how).await,
    }
}

async fn resolve_conflict(mission: &mut Session) -> Result<()> {
    worktree::open(mission).await?;
    worktree::ensure_committed(mission)?;
    if !rebase::catch_up_or_resolve(mission).await? {
        mission.project.context.note("there is no conflict");
        return Ok(());
    }
    let launcher = mission.project.launcher()?;
    submission::submit(mission, Stage::Verify, &launcher).await.map(drop)
}

/// Whatever this cannot mend shows again in the next try.
fn repair_after_gc(mission: &Session) {
    let repair = || -> Result<()> {
        let checkout = mission.checkout_on_branch()?;
        let now = mission.project.context.now();
        let tip = mission.tip()?;
        if checkout.repair_after_gc(mission.base_tip()?, &now)? && mission.tip()? != tip {
            checkout.commit_all("Commit again what git gc pruned", &now)?;
        }
        Ok(())
    };
    if let Err(error) = repair() {
        tracing::debug!(%error, "the worktree was not repaired");
    }
}

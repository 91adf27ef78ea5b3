//! From an approved mission to its merged pull request. Any later command can take the wait over.

use std::time::{Duration, Instant};

use px_forge::PullState;
use px_git::CommitId;

use super::look::Seen;
use super::{look, propose};
use crate::mission::project::IntegrateOptions;
use crate::mission::record::Landing;
use crate::mission::session::{Session, worktree};
use crate::shared::forge::Connection;
use crate::{Error, Result};

/// The pause between two looks grows from one to the other.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Whether it lands through the forge, and the forge says that it has.
pub(crate) async fn is_merged(mission: &Session) -> bool {
    let Some(number) = mission.record.progress.pull.filter(|_| mission.lands_through_forge())
    else {
        return false;
    };
    let Ok(connection) = mission.project.required_forge() else { return false };
    connection.forge.pull(number).await.is_ok_and(|it| matches!(it.state, PullState::Merged(_)))
}

/// Says whether it has landed. It has not only if `how` says not to wait.
pub(crate) async fn land(mission: &mut Session, how: &IntegrateOptions) -> Result<bool> {
    let connection = &mission.project.required_forge()?;
    mission.record.progress.through_forge = true;
    mission.arrival = None;
    if let Some(number) = mission.record.progress.pull {
        match connection.forge.pull(number).await?.state {
            PullState::Merged(commit) => return finish(mission, connection, commit).map(|()| true),
            PullState::Closed => {
                return Err(crate::shared::error::MissionError::PullClosed(
                    mission.record.slug.clone(),
                )
                .into());
            }
            PullState::Open => {}
        }
    }
    mission.ensure_was_approved()?;
    worktree::open(mission).await?;
    worktree::ensure_committed(mission)?;

    let context = mission.project.context.clone();
    let limit = Duration::from_secs(mission.project.config.adapters.review.wait_seconds);
    let limit = context.host.meter.within_time_left(Some(limit)).unwrap_or(limit);
    let start = Instant::now();
    let mut is_outdated = propose::current(mission)?.is_none();
    let mut pause = FIRST_PAUSE;
    let mut said = String::new();
    loop {
        if mission.ledger.has_unread()? {
            return Err(px_review::Error::UnreadMessages.into());
        }
        if std::mem::take(&mut is_outdated)
            && propose::propose(mission, connection, how).await?.is_none()
        {
            return Ok(true);
        }
        let progress = &mission.record.progress;
        let Some((number, proposed)) = progress.pull.zip(progress.proposed) else {
            is_outdated = true;
            continue;
        };
        let why = match look::look(mission, connection, number, proposed).await {
            Ok(Seen::Merged(commit)) => return finish(mission, connection, commit).map(|()| true),
            Ok(Seen::Outdated) => {
                is_outdated = true;
                continue;
            }
            Ok(Seen::Waiting(why)) => why,
            Err(Error::Forge(error)) if error.may_pass() => error.to_string(),
            Err(error) => return Err(error),
        };
        if why != said {
            context.note(format!("the pull request waits: {why}"));
        }
        let left = limit.saturating_sub(start.elapsed());
        if how.no_wait {
            return Ok(false);
        } else if left.is_zero() {
            return Err(look::stop(mission, why));
        }
        said = why;
        mission.turn = None;
        mission.slot.release();
        context.cancel.run_until_cancelled(tokio::time::sleep(pause.min(left))).await;
        context.check_cancelled()?;
        pause = pause.mul_f32(1.25).min(LONGEST_PAUSE);
    }
}

/// Records the merge, and brings the local base up to it where that can be done.
fn finish(mission: &mut Session, connection: &Connection, merged: Option<CommitId>) -> Result<()> {
    let base = mission.record.base.clone();
    let there = connection
        .fetch(&base)?
        .ok_or_else(|| crate::shared::error::MissionError::BaseNotOnForge(base.clone()))?;
    let repo = &mission.project.repo;
    let commit = merged.filter(|it| repo.is_ancestor(*it, there).unwrap_or(false)).unwrap_or(there);
    let proposed = propose::current(mission)?;
    let mut earlier = 0;
    if let Some(proposed) = proposed.filter(|_| repo.commit(commit).is_ok_and(|it| !it.is_merge()))
    {
        // As many as it had, unless the forge has squashed them.
        let own = repo.range(&[proposed.base], proposed.commit)?;
        let is_kept =
            own.last().map(px_git::Commit::subject) == Some(repo.commit(commit)?.subject());
        earlier = if is_kept { own.len() - 1 } else { 0 };
    }
    // A branch that has more than was merged stays.
    let tip = if proposed.is_some() { mission.tip()? } else { commit };
    mission.record.progress.landing = Some(Landing { commit, tip, earlier });
    mission.save()?;
    let context = &mission.project.context;
    context.note(format!("the forge has merged it into {base} as {}", commit.short()));
    if !propose::follow(mission, there)? {
        context.warn(format!("your {base} does not have it yet; `git pull --rebase` gets it"));
    }
    Ok(())
}

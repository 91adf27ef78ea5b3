//! From an approved mission to its merged pull request. Any later command can take the wait over.

use std::time::{Duration, Instant};

use px_forge::PullState;
use px_git::CommitId;
use px_review::{Proposal, Receipt};

use super::look::Seen;
use super::{look, propose};
use crate::mission::claim::{Claim, MissionView, worktree};
use crate::mission::land::local::Footing;
use crate::mission::project::IntegrateOptions;
use crate::mission::record::Landing;
use crate::mission::session::Session;
use crate::shared::error::MissionError;
use crate::shared::forge::Connection;
use crate::{Error, Result};

/// The pause between two looks grows from one to the other.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Whether it lands through the forge, and the forge says that it has.
pub(crate) async fn is_merged(mission: &MissionView) -> bool {
    let Some(number) = mission.record.progress.pull.filter(|_| mission.lands_through_forge())
    else {
        return false;
    };
    let Ok(connection) = mission.project.required_forge() else { return false };
    connection.forge.pull(number).await.is_ok_and(|it| matches!(it.state, PullState::Merged(_)))
}

/// How far one landing has come on the forge.
#[derive(Default)]
pub(crate) struct Progress {
    standing: Standing,
    /// When it began to wait. That goes on if the change is proposed again on a newer base.
    since: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Unknown,
    /// The pull request lacks the change, or has it on a base that will not do.
    Outdated,
    /// It has the change, which has yet to pass on a newer base.
    Unproven,
    Proposed,
    Merged,
}

impl Progress {
    pub(crate) fn is_merged(&self) -> bool {
        self.standing == Standing::Merged
    }

    pub(crate) async fn propose(&mut self, mission: &mut Claim, receipt: &Receipt) -> Result<()> {
        if self.standing == Standing::Unproven && propose::current(mission)?.is_some() {
            look::update(mission, |it| it.also_passed_on = Some(receipt.candidate.base))?;
        } else {
            propose::propose(mission, &mission.project.required_forge()?, receipt).await?;
        }
        self.standing = Standing::Proposed;
        Ok(())
    }

    /// Waits for as long as the pull request has the mission's change.
    pub(in crate::mission::land) async fn footing(
        &mut self,
        session: &mut Session,
        how: &IntegrateOptions,
    ) -> Result<Footing> {
        let connection = &session.mission.project.required_forge()?;
        session.pacing.arrival = None;
        let seen = match self.standing {
            Standing::Unknown => match first_look(&mut session.mission, connection).await? {
                Some(seen) => seen,
                None => self.wait(session, connection, how).await?,
            },
            Standing::Proposed => self.wait(session, connection, how).await?,
            Standing::Unproven => Seen::Unproven,
            Standing::Outdated | Standing::Merged => Seen::Outdated,
        };
        let Session { mission, pacing, .. } = session;
        Ok(Footing::None(match seen {
            Seen::Merged(commit) => {
                finish(mission, connection, commit)?;
                self.standing = Standing::Merged;
                Proposal::Nothing
            }
            Seen::Waiting(_) | Seen::AwaitsPerson => Proposal::Nothing,
            Seen::Objected(objections) => Proposal::Incomplete(objections),
            Seen::Interrupted => Proposal::Interrupted,
            Seen::Outdated | Seen::Unproven if mission.ledger.has_unread()? => {
                Proposal::Interrupted
            }
            Seen::Outdated | Seen::Unproven => {
                let is_kept = matches!(seen, Seen::Unproven);
                self.standing = if is_kept { Standing::Unproven } else { Standing::Outdated };
                let onto = propose::base_to_build_on(mission, pacing, connection).await?;
                return Ok(Footing::On { onto, was_merged_by_hand: false });
            }
        }))
    }

    /// It gives [`Seen::Waiting`] only if `how` says not to wait.
    async fn wait(
        &mut self,
        session: &mut Session,
        connection: &Connection,
        how: &IntegrateOptions,
    ) -> Result<Seen> {
        let Session { mission, pacing, .. } = session;
        let context = mission.project.context.clone();
        let limit = Duration::from_secs(mission.project.config.adapters.review.wait_seconds);
        let limit = context.host.meter.within_time_left(Some(limit)).unwrap_or(limit);
        let since = *self.since.get_or_insert_with(Instant::now);
        let mut pause = FIRST_PAUSE;
        // A service looks again and again, and its log is not to grow with that.
        let mut said = mission.record.progress.pull_waits.clone().filter(|_| context.is_unattended);
        loop {
            if mission.ledger.has_unread()? {
                return Ok(Seen::Interrupted);
            }
            let progress = &mission.record.progress;
            let Some((number, proposed)) = progress.pull.zip(progress.proposed) else {
                return Ok(Seen::Outdated);
            };
            let why = match look::look(mission, connection, number, proposed).await {
                Ok(Seen::Waiting(why)) => why,
                Ok(Seen::AwaitsPerson) => {
                    say_why(mission, &mut said, "a person is to merge it")?;
                    return Ok(Seen::AwaitsPerson);
                }
                Err(Error::Forge(error)) if error.may_pass() => error.to_string(),
                seen => return seen,
            };
            say_why(mission, &mut said, &why)?;
            let left = limit.saturating_sub(since.elapsed());
            if how.no_wait {
                return Ok(Seen::Waiting(why));
            } else if left.is_zero() {
                return Err(look::stop(mission, why));
            }
            pacing.turn = None;
            pacing.slot.release();
            context.cancel.run_until_cancelled(tokio::time::sleep(pause.min(left))).await;
            context.check_cancelled()?;
            pause = pause.mul_f32(1.25).min(LONGEST_PAUSE);
        }
    }
}

/// Says why the pull request waits, unless that was `said` last.
fn say_why(mission: &mut Claim, said: &mut Option<String>, why: &str) -> Result<()> {
    if said.replace(why.into()).as_deref() != Some(why) {
        mission.project.context.note(format!("the pull request waits: {why}"));
    }
    mission.record.progress.pull_waits = Some(why.into());
    mission.record.progress.awaits_approval = mission.awaits_approval()?;
    mission.save()
}

/// Gives nothing if an earlier command has proposed the change, and its pull request is open.
async fn first_look(mission: &mut Claim, connection: &Connection) -> Result<Option<Seen>> {
    if let Some(number) = mission.record.progress.pull {
        match connection.forge.pull(number).await?.state {
            PullState::Merged(commit) => return Ok(Some(Seen::Merged(commit))),
            PullState::Closed => {
                return Err(MissionError::PullClosed(mission.record.slug.clone()).into());
            }
            PullState::Open => {}
        }
    }
    mission.ensure_was_approved()?;
    worktree::open(mission).await?;
    worktree::ensure_committed(mission)?;
    Ok(propose::current(mission)?.is_none().then_some(Seen::Outdated))
}

/// Records the merge, and brings the local base up to it where that can be done.
fn finish(mission: &mut Claim, connection: &Connection, merged: Option<CommitId>) -> Result<()> {
    let base = mission.record.base.clone();
    let there =
        connection.fetch(&base)?.ok_or_else(|| MissionError::BaseNotOnForge(base.clone()))?;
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

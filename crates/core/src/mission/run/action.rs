//! Each thing that can be done to a mission, begun again when it loses a race with someone's git.

use px_review::{Attention, Retries};

use crate::mission::claim::interrupt::{Interrupt, Listener};
use crate::mission::claim::{MissionView, gates, worktree};
use crate::mission::land::integrate;
use crate::mission::project::{IntegrateOptions, inbox};
use crate::mission::session::Session;
use crate::mission::work::{Stage, active, draft, implement, rebase, revert, submission};
use crate::shared::change_loop::may_retry;
use crate::shared::error::MissionError;
use crate::{Error, Question, Result};

#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    Create,
    Draft,
    Active,
    Handoff,
    Review,
    HandBack,
    Approve,
    Rebase,
    ResolveConflict,
    Revert,
    Integrate(&'a IntegrateOptions),
    /// The same, where whatever stops the landing goes back to the agent.
    IntegrateOrMend(&'a IntegrateOptions),
}

pub(crate) async fn perform(session: &mut Session, action: Action<'_>) -> Result<()> {
    if let Action::Active = action {
        active::drop_outdated_objections(&session.mission)?;
    }
    let mut retries = Retries::default();
    let outcome = loop {
        let Err(error) = until_stopped(session, action).await else { break Ok(()) };
        let mission = &session.mission;
        let slug = mission.record.slug.clone();
        match error {
            Error::Loop(px_review::Error::NeedsPerson(attention)) => {
                if ask(mission, &attention).await? {
                    continue;
                }
                break Err(MissionError::NeedsPerson { slug, attention }.into());
            }
            Error::Loop(px_review::Error::UnreadMessages) => {
                break Err(MissionError::Unread(slug).into());
            }
            _ if !may_retry(
                &mut retries,
                &mission.project.context,
                &mission.project.repo,
                &error,
            ) =>
            {
                break Err(error);
            }
            Error::Git(error) if error.may_come_from_gc() => repair_after_gc(mission),
            _ => {}
        }
    };
    session.pacing.turn = None;
    session.pacing.arrival.take_if(|_| !matches!(action, Action::Active));
    outcome
}

/// Begins again when a person interrupts it with a message.
async fn until_stopped(session: &mut Session, action: Action<'_>) -> Result<()> {
    let records = session.mission.records.clone();
    let of_command = session.mission.project.context.cancel.clone();
    while Interrupt::pending(&records) != Some(Interrupt::Stop) {
        Interrupt::Message.clear(&records)?;
        let own = of_command.child_token();
        let _listener = Listener::start(&records, &own);
        session.mission.project.context.cancel = own.clone();
        let outcome = once(session, action).await;
        session.mission.project.context.cancel = of_command.clone();
        if outcome.is_ok() || !own.is_cancelled() || of_command.is_cancelled() {
            return outcome;
        }
        session.mission.project.context.note("a person interrupts");
    }
    Err(MissionError::Stopped(session.mission.record.slug.clone()).into())
}

/// Puts the agent's question to the person at the terminal, and says whether they answered.
async fn ask(mission: &MissionView, attention: &Attention) -> Result<bool> {
    let question = Question::Open(format!("{attention}\nYour answer, or nothing to stop here:"));
    let answer = mission.project.context.ask(&question).await?.filter(|text| !text.is_empty());
    answer.iter().try_for_each(|text| inbox::add(&mission.project, &mission.record.slug, text))?;
    Ok(answer.is_some())
}

async fn once(session: &mut Session, action: Action<'_>) -> Result<()> {
    let mission = &mut session.mission;
    if mission.options.require_green_base {
        gates::ensure_base_passes(mission).await?;
    }
    // The agent would only ask again.
    if matches!(
        action,
        Action::Draft
            | Action::Active
            | Action::ResolveConflict
            | Action::Integrate(_)
            | Action::IntegrateOrMend(_)
    ) && let Some(attention) = mission.ledger.attention()?
    {
        return Err(px_review::Error::NeedsPerson(attention).into());
    }
    match action {
        Action::Create => draft::create(mission).await,
        Action::Draft => draft::draft(mission).await,
        Action::Active => active::active(session).await,
        Action::Handoff => active::handoff(session).await,
        Action::Review => active::review(session).await,
        Action::HandBack => {
            implement::take_persons_work(mission)?;
            active::review(session).await
        }
        Action::Approve => active::approve(session).await,
        Action::Rebase => {
            worktree::open(mission).await?;
            worktree::ensure_committed(mission)?;
            rebase::catch_up(mission)
        }
        Action::ResolveConflict => resolve_conflict(session).await,
        Action::Revert => revert::revert(mission, &mut session.pacing).await,
        Action::Integrate(how) => integrate::integrate(session, how, false).await,
        Action::IntegrateOrMend(how) => integrate::integrate(session, how, true).await,
    }
}

async fn resolve_conflict(session: &mut Session) -> Result<()> {
    let Session { mission, pacing, .. } = session;
    worktree::open(mission).await?;
    worktree::ensure_committed(mission)?;
    if !rebase::catch_up_or_resolve(mission, pacing).await? {
        mission.project.context.note("there is no conflict");
        return Ok(());
    }
    submission::submit(session, Stage::Verify).await
}

/// Whatever this cannot mend shows again in the next try.
fn repair_after_gc(mission: &MissionView) {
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

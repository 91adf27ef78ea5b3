//! Each thing that can be done to a mission, begun again when it loses a race with someone's git.

use px_review::{Attention, Retries};

use crate::mission::land::integrate;
use crate::mission::project::IntegrateOptions;
use crate::mission::record::MESSAGES;
use crate::mission::session::{Session, gates, worktree};
use crate::mission::work::{Stage, active, draft, implement, rebase, submission};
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
    Integrate(&'a IntegrateOptions),
}

pub(crate) async fn perform(mission: &mut Session, action: Action<'_>) -> Result<()> {
    if mission.options.require_green_base {
        gates::ensure_base_passes(mission).await?;
    }
    let mut retries = Retries::default();
    let outcome = loop {
        let Err(error) = once(mission, action).await else { break Ok(()) };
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
    mission.turn = None;
    mission.arrival = mission.arrival.take().filter(|_| matches!(action, Action::Active));
    outcome
}

/// Puts the agent's question to the person at the terminal, and says whether they answered.
async fn ask(mission: &Session, attention: &Attention) -> Result<bool> {
    let question = Question::Open(format!("{attention}\nYour answer, or nothing to stop here:"));
    let answer = mission.project.context.ask(&question).await?.filter(|text| !text.is_empty());
    answer.iter().try_for_each(|text| mission.records.append(MESSAGES, text))?;
    Ok(answer.is_some())
}

async fn once(mission: &mut Session, action: Action<'_>) -> Result<()> {
    // The agent would only ask again.
    if matches!(
        action,
        Action::Draft | Action::Active | Action::ResolveConflict | Action::Integrate(_)
    ) && let Some(attention) = mission.ledger.attention()?
    {
        return Err(px_review::Error::NeedsPerson(attention).into());
    }
    match action {
        Action::Create => draft::create(mission).await,
        Action::Draft => draft::draft(mission).await,
        Action::Active => active::active(mission).await,
        Action::Handoff => active::handoff(mission).await,
        Action::Review => active::review(mission).await,
        Action::HandBack => {
            implement::take_persons_work(mission)?;
            active::review(mission).await
        }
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

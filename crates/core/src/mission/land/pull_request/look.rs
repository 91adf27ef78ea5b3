//! One look at a pull request, and the step that follows from it.

use jiff::SignedDuration;
use px_agents::{Step, text};
use px_forge::{Check, CheckState, Merge, Merging, Pull, PullNumber, PullState};
use px_git::{CommitId, Pick};
use px_review::Objection;

use crate::mission::claim::{Claim, MissionView};
use crate::mission::forge;
use crate::mission::forge::Remarks;
use crate::mission::record::Proposed;
use crate::mission::work::rebase;
use crate::shared::error::MissionError;
use crate::shared::forge::Connection;
use crate::{Error, Result};

/// How much of the end of a failed check's log its agent is given, and of how many checks.
const LOG_BYTES: usize = 16 << 10;
const MAX_LOGS: usize = 5;

pub(super) enum Seen {
    Merged(Option<CommitId>),
    /// It must be proposed again, on the base as it is now.
    Outdated,
    /// It may stay as it is there, once it has passed on the base as that is now.
    Unproven,
    Waiting(String),
    /// Nothing is left but for a person to merge it.
    AwaitsPerson,
    /// It goes back to its agent, with these.
    Objected(Vec<Objection>),
    /// A person has sent the agent a message.
    Interrupted,
}

pub(super) async fn look(
    mission: &mut Claim,
    connection: &Connection,
    number: PullNumber,
    proposed: Proposed,
) -> Result<Seen> {
    let waiting = |why: &str| Ok(Seen::Waiting(why.into()));
    let pull = connection.forge.pull(number).await?;
    match pull.state {
        PullState::Merged(commit) => return Ok(Seen::Merged(commit)),
        PullState::Closed => {
            return Err(MissionError::PullClosed(mission.record.slug.clone()).into());
        }
        PullState::Open => {}
    }
    let remarks = connection.forge.remarks(number).await?;
    let has_news = forge::hear(mission, &remarks, Remarks::All)?;
    let mut checks = Vec::new();
    if pull.head == Some(proposed.commit) {
        checks = connection.forge.checks(&pull).await?;
    }
    let failed: Vec<_> = checks.iter().filter(|it| it.state == CheckState::Failed).collect();
    if !failed.is_empty() && !proposed.was_sent_back {
        let objections = objections_of(connection, &failed).await?;
        // If px is killed now, the agent must still get them.
        mission.ledger.set_objections(Step::Active, &objections)?;
        update(mission, |proposed| proposed.was_sent_back = true)?;
        return Ok(Seen::Objected(objections));
    }
    if has_news {
        return Ok(Seen::Objected(mission.objections()));
    }
    if let Some(check) = failed.first() {
        return Err(stop(
            mission,
            format!("the check `{}` has failed, and its agent changed nothing", check.name),
        ));
    }

    match pull.head {
        Some(head) if head == proposed.commit => {}
        Some(head) if !mission.record.progress.pushed.contains(&head) => {
            return waiting("someone else has pushed to it, so a person must merge it");
        }
        _ => return waiting("the forge has not taken the push in"),
    }
    if pull.has_conflicts && is_outdated(mission, connection, proposed, false)? {
        return Ok(Seen::Outdated);
    }
    // No one is there to bring it up to date, and a person may merge at any moment.
    let awaits_person = mission.awaits_approval()?;
    if awaits_person && has_unproven_base(mission, connection, proposed)? {
        return Ok(Seen::Outdated);
    }
    let start = mission.project.config.adapters.review.check_start_seconds;
    let age = mission.project.context.now().timestamp().duration_since(proposed.at);
    if let Some(check) =
        checks.iter().find(|it| it.state == CheckState::Pending && !it.needs_person)
    {
        return waiting(&format!("the check `{}` has not ended", check.name));
    }
    if awaits_person {
        return Ok(Seen::AwaitsPerson);
    }
    if let Some(check) = checks.iter().find(|it| it.needs_person) {
        let why = format!("the check `{}` waits for a person to start it", check.name);
        return Err(stop(mission, why));
    }
    // A quick check may have passed before a slow service has made its own.
    if age < SignedDuration::from_secs(start.try_into().unwrap_or(i64::MAX)) {
        return waiting(if checks.is_empty() {
            "no check has started"
        } else {
            "more checks may start"
        });
    }
    if let Some(request) = remarks.iter().find(|remark| remark.requests_changes) {
        return waiting(&format!(
            "a request for changes stands ({})",
            text::headline(&request.text, 80)
        ));
    }
    merge(mission, connection, &pull, proposed).await
}

async fn merge(
    mission: &mut Claim,
    connection: &Connection,
    pull: &Pull,
    proposed: Proposed,
) -> Result<Seen> {
    let forge = &connection.forge;
    let in_queue = Seen::Waiting("it is in the forge's merge queue".into());
    if proposed.was_queued {
        if forge.is_queued(pull).await? {
            return Ok(in_queue);
        }
        if let PullState::Merged(commit) = forge.pull(pull.number).await?.state {
            return Ok(Seen::Merged(commit));
        }
        // It failed there, or a person took it out. Only another command puts it back.
        update(mission, |proposed| proposed.was_queued = false)?;
        return Err(stop(mission, "it has left the forge's merge queue".into()));
    }
    if mission.ledger.has_unread()? {
        return Ok(Seen::Interrupted);
    }
    // Another push would start the checks again, and the base could move again meanwhile.
    if has_unproven_base(mission, connection, proposed)? {
        return Ok(Seen::Unproven);
    }

    let last = mission.project.repo.commit(proposed.commit)?;
    let message = (last.parents == [proposed.base]).then(|| last.text());
    Ok(
        match forge
            .merge(pull, Merge { head: proposed.commit, message: message.as_deref() })
            .await?
        {
            Merging::Done => match forge.pull(pull.number).await?.state {
                PullState::Merged(commit) => Seen::Merged(commit),
                _ => Seen::Waiting("the forge is merging it".into()),
            },
            Merging::Queued => {
                update(mission, |proposed| proposed.was_queued = true).map(|()| in_queue)?
            }
            Merging::Behind if is_outdated(mission, connection, proposed, true)? => Seen::Outdated,
            Merging::Behind => Seen::Waiting("the forge finds it behind its base".into()),
            Merging::NotYet(why) => Seen::Waiting(why),
        },
    )
}

/// Whether it is unattended, and its base has moved since it last passed its gates.
fn has_unproven_base(
    mission: &MissionView,
    connection: &Connection,
    proposed: Proposed,
) -> Result<bool> {
    Ok(mission.project.context.is_unattended
        && connection.fetch(&mission.record.base)?.is_some_and(|tip| !proposed.has_passed_on(tip)))
}

/// Whether the base has moved so that the change conflicts, or at all if it `must_be_on_tip`.
fn is_outdated(
    mission: &MissionView,
    connection: &Connection,
    proposed: Proposed,
    must_be_on_tip: bool,
) -> Result<bool> {
    let there = connection.fetch(&mission.record.base)?;
    let Some(there) = there.filter(|there| *there != proposed.base) else { return Ok(false) };
    Ok(must_be_on_tip || matches!(rebase::merged_onto(mission, there)?, Pick::Conflict(_)))
}

async fn objections_of(connection: &Connection, failed: &[&Check]) -> Result<Vec<Objection>> {
    let mut objections = Vec::new();
    for check in failed.iter().take(MAX_LOGS) {
        let log = connection.forge.log(check).await?.unwrap_or_default();
        let said = format!("{}\n{log}", check.summary);
        let detail = format!("{}\n{}", check.name, text::ending(said.trim(), LOG_BYTES));
        objections.push(Objection::check("hosted", text::printable(&detail)));
    }
    Ok(objections)
}

pub(super) fn update(mission: &mut Claim, edit: impl FnOnce(&mut Proposed)) -> Result<()> {
    mission.record.progress.proposed.as_mut().map(edit);
    mission.save()
}

pub(super) fn stop(mission: &MissionView, why: String) -> Error {
    MissionError::PullWaits { slug: mission.record.slug.clone(), why }.into()
}

//! From a plan to an approval: an agent's work, a handoff, and the verdict of an agent or a person.

use px_agents::Step;
use px_review::{BaseGate, FromPerson, Objection, Source};

use super::submission::Stage;
use super::{draft, submission};
use crate::Result;
use crate::mission::claim::{MissionView, bookkeeping, gates, progress, worktree};
use crate::mission::forge::Remarks;
use crate::mission::record::PERSON;
use crate::mission::session::Session;
use crate::shared::error::MissionError;
use crate::shared::model::State;

pub(crate) async fn active(session: &mut Session) -> Result<()> {
    let Session { mission, forge, .. } = session;
    if mission.state() == State::Done {
        return Ok(());
    }
    mission.launcher_for(&[Step::Active, Step::Review])?;
    draft::create(mission).await?;
    forge.take_remarks(mission, Remarks::All).await?;
    if !is_settled(mission)? {
        submission::submit(session, Stage::Implement).await?;
    }
    session.mission.ensure_no_person_objects()
}

/// The user may have mended the config, the base or the machine since a gate failed. Then the gate
/// runs first, and the agent hears only of a failure that is still there.
pub(crate) fn drop_outdated_objections(mission: &MissionView) -> Result<()> {
    let objections = mission.objections();
    let is_by_code = |objection: &Objection| match &objection.source {
        Source::Gate(_) => true,
        Source::Check(name) => name == "protected-paths",
        _ => false,
    };
    if objections.is_empty() || !objections.iter().all(is_by_code) {
        return Ok(());
    }
    let was_base = mission.ledger.history().base_gate() == Some(BaseGate::Failed);
    if was_base || mission.record.progress.failed_under != Some(gates::digest(mission)?) {
        mission.ledger.set_objections(Step::Active, &[])?;
    }
    Ok(())
}

/// Whether agents have nothing more to do for it.
fn is_settled(mission: &MissionView) -> Result<bool> {
    let awaits_person =
        mission.state() == State::Review && mission.ensure_no_person_objects().is_err();
    Ok((mission.state() == State::Approved || awaits_person)
        && !mission.ledger.has_unread()?
        && mission.ledger.approves(&mission.candidate()?, &bookkeeping::outside_approval(mission)))
}

pub(crate) async fn handoff(session: &mut Session) -> Result<()> {
    worktree::open(&mut session.mission).await?;
    submission::submit(session, Stage::Handoff).await
}

pub(crate) async fn review(session: &mut Session) -> Result<()> {
    session.mission.launcher_for(&[Step::Review])?;
    worktree::open(&mut session.mission).await?;
    submission::submit(session, Stage::Review).await?;
    session.mission.ensure_no_person_objects()
}

pub(crate) async fn approve(session: &mut Session) -> Result<()> {
    if session.mission.project.context.is_an_agent_s() {
        return Err(MissionError::ApprovalByAgent.into());
    }
    worktree::open(&mut session.mission).await?;
    submission::submit(session, Stage::Approval).await?;
    let Session { mission, forge, .. } = session;
    progress::end_review_round(mission, PERSON.into(), true);
    mission.project.context.note("a person approves");
    progress::enter(mission, State::Approved)?;
    forge.post(mission, "Approved by a person.").await;
    Ok(())
}

/// Once no finding is open, an approval that was waiting for that counts.
pub(crate) async fn waive(session: &mut Session, findings: &[String], reason: &str) -> Result<()> {
    let Session { mission, forge, .. } = session;
    if mission.project.context.is_an_agent_s() {
        return Err(MissionError::ApprovalByAgent.into());
    }
    if reason.trim().is_empty() {
        return Err(MissionError::NoText.into());
    }
    worktree::open(mission).await?;
    for finding in findings {
        mission.ledger.hear(FromPerson::Waives { finding, reason })?;
        mission.project.context.note(format!("a person waives {finding}: {reason}"));
    }
    let history = mission.ledger.history();
    let all = history.proof().iter().flat_map(|proof| &proof.findings).collect::<Vec<_>>();
    if all.iter().all(|finding| finding.waiver.is_some())
        && history.approval().is_some()
        && mission.state() == State::Review
        && mission.ensure_no_person_objects().is_ok()
    {
        progress::enter(mission, State::Approved)?;
    }
    let text = format!("A person has waived {}:\n\n{reason}", findings.join(", "));
    forge.post(mission, &text).await;
    Ok(())
}

pub(crate) async fn request_changes(session: &mut Session, text: &str) -> Result<()> {
    let Session { mission, forge, .. } = session;
    worktree::open(mission).await?;
    progress::hear_people(mission, &[Objection::new(Source::Person, text)], &[])?;
    forge.post(mission, &format!("Changes requested by a person:\n\n{text}")).await;
    Ok(())
}

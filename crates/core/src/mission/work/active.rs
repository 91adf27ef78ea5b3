//! From a plan to an approval: an agent's work, a handoff, and the verdict of an agent or a person.

use px_agents::Step;
use px_review::{BaseGate, Objection, Source};

use super::submission::Stage;
use super::{draft, submission};
use crate::Result;
use crate::mission::forge;
use crate::mission::forge::Remarks;
use crate::mission::session::{PERSON, Session, bookkeeping, gates, progress, worktree};
use crate::shared::error::MissionError;
use crate::shared::model::State;

pub(crate) async fn active(mission: &mut Session) -> Result<()> {
    if mission.state() == State::Done {
        return Ok(());
    }
    let launcher = mission.launcher_for(&[Step::Active, Step::Review])?;
    draft::create(mission).await?;
    drop_outdated_objections(mission)?;
    forge::take_remarks(mission, Remarks::All).await?;
    while !is_settled(mission)? {
        mission.arrival = None;
        mission.slot.take().await;
        submission::submit(mission, Stage::Implement, &launcher).await?;
        // People may comment on the forge while the agents work.
        if forge::take_remarks(mission, Remarks::All).await? {
            if !send_back(mission) {
                return Err(mission.not_accepted());
            }
        } else if !mission.ledger.has_unread()? {
            break;
        }
    }
    mission.ensure_no_person_objects()
}

/// The user may have mended the config, the base or the machine since a gate failed. Then the gate
/// runs first, and the agent hears only of a failure that is still there.
fn drop_outdated_objections(mission: &Session) -> Result<()> {
    let objections = mission.objections();
    let is_by_code = |objection: &Objection| match &objection.source {
        Source::Gate(_) => true,
        Source::Check(name) => name == "protected-paths",
        _ => false,
    };
    if mission.has_been_judged || objections.is_empty() || !objections.iter().all(is_by_code) {
        return Ok(());
    }
    let was_base = mission.ledger.history().base_gate() == Some(BaseGate::Failed);
    if was_base || mission.record.progress.failed_under != Some(gates::digest(mission)?) {
        mission.ledger.set_objections(Step::Active, &[])?;
    }
    Ok(())
}

/// Whether agents have nothing more to do for it.
fn is_settled(mission: &Session) -> Result<bool> {
    let awaits_person =
        mission.state() == State::Review && mission.ensure_no_person_objects().is_err();
    Ok((mission.state() == State::Approved || awaits_person)
        && !mission.ledger.has_unread()?
        && bookkeeping::is_approved(mission, &mission.candidate()?))
}

/// Spends a fix round of the implementer, and says whether the command had one left.
pub(crate) fn send_back(mission: &Session) -> bool {
    mission.project.change_loop(None).send_back(&mission.ledger, Some(Step::Active))
}

pub(crate) async fn handoff(mission: &mut Session) -> Result<()> {
    worktree::open(mission).await?;
    let launcher = mission.project.launcher()?;
    submission::submit(mission, Stage::Handoff, &launcher).await.map(drop)
}

pub(crate) async fn review(mission: &mut Session) -> Result<()> {
    let launcher = mission.launcher_for(&[Step::Review])?;
    worktree::open(mission).await?;
    submission::submit(mission, Stage::Review, &launcher).await?;
    mission.ensure_no_person_objects()
}

pub(crate) async fn approve(mission: &mut Session) -> Result<()> {
    if mission.project.context.host.env.get("PX_AGENT").is_some() {
        return Err(MissionError::ApprovalByAgent.into());
    }
    worktree::open(mission).await?;
    let launcher = mission.project.launcher()?;
    let verified = submission::submit(mission, Stage::Approval, &launcher).await?;
    mission.ledger.person_approves(verified.candidate())?;
    progress::end_review_round(mission, PERSON.into(), true);
    progress::enter(mission, State::Approved)?;
    forge::post(mission, "Approved by a person.").await;
    Ok(())
}

pub(crate) async fn request_changes(mission: &mut Session, text: &str) -> Result<()> {
    worktree::open(mission).await?;
    progress::hear_people(mission, &[Objection::new(Source::Person, text)], &[])?;
    forge::post(mission, &format!("Changes requested by a person:\n\n{text}")).await;
    Ok(())
}

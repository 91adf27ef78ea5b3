//! Moving a mission from state to state, and recording the verdicts on it.

use px_agents::{AgentName, Step};
use px_review::{FromPerson, Objection};

use super::bookkeeping;
use super::locked::Claim;
use crate::mission::project::log;
use crate::mission::record::{Disposition, PERSON};
use crate::shared::model::State;
use crate::{EventKind, Result};

/// Records `state`, and then mirrors it in the files on the mission's branch.
pub(crate) fn enter(mission: &mut Claim, state: State) -> Result<()> {
    let before = std::mem::replace(&mut mission.record.progress.state, state);
    mission.record.progress.awaits_approval =
        state == State::Approved && mission.awaits_approval()?;
    if state == State::Done {
        mission.record.progress.landed_at = Some(mission.project.context.now().timestamp());
    }
    mission.save()?;
    if before != state {
        mission.project.context.emit(EventKind::Mission(state));
    }
    if state == State::Done {
        return Ok(());
    }
    bookkeeping::commit_bookkeeping(mission, state)
}

pub(crate) fn begin_review_round(mission: &mut Claim) -> Result<()> {
    let now = mission.project.context.now().timestamp();
    mission.record.progress.open_round(now);
    mission.save()
}

pub(crate) fn end_review_round(mission: &mut Claim, reviewer: AgentName, is_approved: bool) {
    let now = mission.project.context.now().timestamp();
    let round = mission.record.progress.open_round(now);
    round.reviewer = Some(reviewer);
    round.outcome =
        Some(if is_approved { Disposition::Approved } else { Disposition::RequestChanges });
}

/// Sends the mission back with what people have said. `requests` for changes stand until a person
/// approves; `remarks` only go to the agent.
pub(crate) fn hear_people(
    mission: &mut Claim,
    requests: &[Objection],
    remarks: &[Objection],
) -> Result<()> {
    mission.ledger.hear(FromPerson::Objects { step: Step::Active, requests, remarks })?;
    for said in requests.iter().chain(remarks) {
        log::note_words(&mission.project, &mission.record.slug, said.to_string())?;
        mission.record.progress.remarks.push(said.detail.clone());
    }
    end_review_round(mission, PERSON.into(), false);
    enter(mission, mission.state().min(State::Active))
}

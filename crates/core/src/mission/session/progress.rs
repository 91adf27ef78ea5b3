//! Moving a mission from state to state, and recording the verdicts on it.

use px_agents::{AgentName, Step};
use px_review::Objection;

use super::bookkeeping;
use super::claim::Session;
use crate::mission::record::Disposition;
use crate::shared::model::State;
use crate::{EventKind, Result};

/// Stands for the user where a reviewer is named.
pub(crate) const PERSON: &str = "human";

/// Records `state`, and then mirrors it in the files on the mission's branch.
pub(crate) fn enter(mission: &mut Session, state: State) -> Result<()> {
    let before = std::mem::replace(&mut mission.record.progress.state, state);
    mission.save()?;
    if before != state {
        mission.project.context.emit(EventKind::Mission(state));
    }
    if state == State::Done {
        return Ok(());
    }
    bookkeeping::commit_bookkeeping(mission, state)
}

pub(crate) fn end_review_round(mission: &mut Session, reviewer: AgentName, is_approved: bool) {
    let now = mission.project.context.now().timestamp();
    let round = mission.record.progress.open_round(now);
    round.reviewer = Some(reviewer);
    round.outcome =
        Some(if is_approved { Disposition::Approved } else { Disposition::RequestChanges });
}

/// Sends the mission back with what people have said. `requests` for changes stand until a person
/// approves; `remarks` only go to the agent.
pub(crate) fn hear_people(
    mission: &mut Session,
    requests: &[Objection],
    remarks: &[Objection],
) -> Result<()> {
    mission.ledger.person_objects(Step::Active, requests)?;
    mission.ledger.tell(Step::Active, remarks)?;
    end_review_round(mission, PERSON.into(), false);
    enter(mission, mission.state().min(State::Active))
}

//! Rebuilding a damaged record from the mission's branch.

use px_agents::Step;
use px_review::{History, Objection, Source};

use crate::mission::claim::{Claim, progress};
use crate::mission::project::{Options, Repository, subject};
use crate::mission::record::{LEDGER, Record, STATE};
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};
use crate::{Error, Result};

const LOST_LEDGER: &str = "px's record of this mission was damaged, and any request for changes in it \
                           is lost. No change is asked for, but a person has to approve the work.";

/// Takes the mission that `name` names, after repairing its record if that is damaged. There is none
/// to take where it has no branch to rebuild from.
pub(crate) fn claim_repaired(
    project: &Repository,
    name: Option<&str>,
) -> Result<(Slug, Option<Claim>)> {
    let slug = match subject::named(project, name) {
        Err(Error::Mission(MissionError::Damaged { slug, .. })) => slug,
        record => {
            let mission = Claim::take(project, record?, &Options::default())?;
            return Ok((mission.record.slug.clone(), Some(mission)));
        }
    };
    if project.context.is_an_agent_s() {
        return Err(MissionError::RepairByAgent.into());
    }
    let records = project.records_of(&slug);
    let lock = records.claim(&slug)?;
    let is_ledger_lost = records.load::<History>(LEDGER).is_err();
    let is_state_lost = records.load::<Record>(STATE).is_err();
    for (file, is_lost) in [(LEDGER, is_ledger_lost), (STATE, is_state_lost)] {
        if is_lost {
            let kept = records.set_aside(file)?;
            project.context.note(format!("kept the damaged file as {}", kept.display()));
        }
    }
    drop(lock);

    let Some(record) = subject::existing(project, &slug)? else { return Ok((slug, None)) };
    let mut mission = Claim::take(project, record, &Options::default())?;
    let history = mission.ledger.history();
    if is_state_lost && history.agent(Step::Active).is_some() {
        let is_approved = history.approval().is_some() && history.person_objections().is_empty();
        mission.record.progress.state = if is_approved { State::Approved } else { State::Active };
    }
    if is_ledger_lost && mission.state() != State::Done {
        progress::hear_people(&mut mission, &[Objection::new(Source::Person, LOST_LEDGER)], &[])?;
    }
    mission.save()?;
    Ok((slug, Some(mission)))
}

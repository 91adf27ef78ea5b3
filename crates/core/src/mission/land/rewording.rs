//! Getting another message from the agent when a commit hook refuses one.

use px_agents::Step;
use px_git::Commit;
use px_review::{Assignment, Objection, Round, Work, render};
use serde_json::json;

use crate::Result;
use crate::mission::claim::{Claim, message};
use crate::mission::work::implement;

pub(super) fn refusal(round: &Round) -> Option<&Objection> {
    round.objections.iter().find(|objection| objection.is_to_the_message())
}

pub(super) fn assignment(
    mission: &Claim,
    refused: &str,
    refusal: &Objection,
) -> Result<Assignment> {
    let values = json!({"message": refused, "dir": mission.dir()});
    let prompt = render(include_str!("../../../prompts/mission/message.md"), values)?;
    // An agent that is resumed hears only this.
    let detail = "A hook refused the message for this work's one commit. Change no file. End your \
                  reply with another, as {\"status\": \"done\", \"message\": \"...\"}.";
    let asked = Objection::new(refusal.source.clone(), format!("{detail}\n\n{}", refusal.detail));
    mission.ledger.set_objections(Step::Active, &[asked])?;
    let step = mission.step(Step::Active, prompt);
    Ok(Assignment::InWorktree(step, mission.checkout(), mission.base_tip()?))
}

/// The mission's branch was at `before` when the agent was asked.
pub(super) fn take(mission: &mut Claim, work: &Work, before: &Commit) -> Result<()> {
    message::take_another(mission, work, before)?;
    implement::record_work(mission, work.agent.as_str())
}

//! What the implementer is asked, and what px does when it has finished.

use px_agents::Step;
use px_review::{Assignment, Work, render};
use serde_json::json;

use super::forge::{self, Remarks};
use super::repository::Repository;
use super::session::Session;
use super::{NewCheckpoint, State, checkpoint, progress, worktree};
use crate::Result;
use crate::shared::UserRepo;
use crate::shared::method::{self, Delivery, Method};

/// The implementer's step, if there is anything for it to do.
pub(super) async fn assignment(mission: &mut Session) -> Result<Option<Assignment>> {
    let is_fix = !mission.objections().is_empty();
    if is_fix {
        forge::take_remarks(mission, Remarks::All).await?;
    }
    let is_implemented = mission.state() >= State::Active;
    if is_implemented && !is_fix {
        return Ok(None);
    }
    if let Some(method) = mission.options.method.clone().filter(|_| !is_implemented) {
        return by_method(mission, &*method).await.map(|()| None);
    }
    let gates = mission.project.config.verification(None, &Default::default())?;
    let latest = checkpoint::latest(&mission.dir_on_disk());
    let values = json!({
        "request": mission.record.request,
        "dir": mission.dir(),
        "branch": mission.record.branch,
        "gate": gates.first().map(|gate| &gate.command),
        "checkpoint": latest.map_or(1, |(last, _)| last.saturating_add(1)),
    });
    let prompt = render(include_str!("../../prompts/mission/active.md"), values)?;
    let step = mission.step(Step::Active, prompt);
    Ok(Some(Assignment::InWorktree(step, mission.checkout(), mission.base_tip()?)))
}

pub(super) fn take_work(mission: &mut Session, work: &Work) -> Result<()> {
    commit_leftovers(mission, work)?;
    progress::enter(mission, State::Active)
}

pub(super) fn commit_leftovers(mission: &Session, work: &Work) -> Result<()> {
    if let Some(checkout) = mission.checkout_on_branch().ok().filter(|_| !work.commits) {
        let message = format!("{}\n\nCommitted by px for {}.", mission.record.title, work.agent);
        checkout.commit_all(&message, &mission.project.context.now())?;
    }
    Ok(())
}

/// px writes the checkpoint itself, from what it saw.
async fn by_method(mission: &mut Session, method: &dyn Method) -> Result<()> {
    worktree::ensure_committed(mission)?;
    let Repository { context, repo, side, config, .. } = mission.project.clone();
    let checkout = repo.checkout(mission.project.home());
    let record = &mission.record;
    let assignment = method::Assignment {
        user_repo: UserRepo { context, repo, checkout, side, config },
        slug: record.slug.clone(),
        branch: record.branch.clone(),
        request: format!("{}\n\nIts plan is in {}/MISSION.md.", record.request, mission.dir()),
        agent: mission.options.pinned(Step::Active).cloned(),
        ledger: mission.ledger.clone(),
    };
    let Delivery { agent, evidence } = method.implement(assignment).await?;
    let new =
        NewCheckpoint { name: "Implementation".into(), next_action: "review".into(), evidence };
    checkpoint::write(mission, &new)?;
    if let Some(agent) = agent {
        mission.ledger.credit(Step::Active, agent)?;
    }
    progress::enter(mission, State::Active)
}

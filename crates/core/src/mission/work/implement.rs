//! What the implementer is asked, and what px does when it has finished.

use px_agents::Step;
use px_agents::text::bullets;
use px_git::FileStat;
use px_review::{Assignment, Source, Work, render};
use serde_json::json;

use crate::Result;
use crate::mission::claim::{
    Claim, MissionView, NewCheckpoint, bookkeeping, checkpoint, message, progress, worktree,
};
use crate::mission::forge::{ForgeLink, Remarks};
use crate::mission::project::Repository;
use crate::shared::method::{Delivery, Method};
use crate::shared::model::State;
use crate::shared::{UserRepo, method};

/// How many files a checkpoint of px's own lists.
const MAX_ROWS: usize = 50;

/// The implementer's step, if there is anything for it to do.
pub(crate) async fn assignment(
    mission: &mut Claim,
    forge: &mut ForgeLink,
) -> Result<Option<Assignment>> {
    let is_fix = !mission.objections().is_empty();
    if is_fix {
        forge.take_remarks(mission, Remarks::All).await?;
    }
    let is_implemented = mission.state() >= State::Active;
    if is_implemented && !is_fix && !mission.ledger.has_unread()? {
        return Ok(None);
    }
    if let Some(method) = mission.options.method.clone() {
        if !is_implemented {
            let plan = format!("Its plan is in {}/MISSION.md.", mission.dir());
            let request = format!("{}\n\n{plan}", mission.record.request);
            return by_method(mission, &*method, request, false).await.map(|()| None);
        }
        fix_by_method(mission, &*method).await?;
    }
    let gates = mission.project.config.verification(None, &Default::default())?;
    let values = json!({
        "request": mission.record.request,
        "dir": mission.dir(),
        "branch": mission.record.branch,
        "gate": gates.first().map(|gate| &gate.command),
        "subjects": message::recent_subjects(mission)?.join("\n"),
        "is_quick": mission.options.quick,
    });
    let prompt = render(include_str!("../../../prompts/mission/active.md"), values)?;
    let step = mission.step(Step::Active, prompt);
    Ok(Some(Assignment::InWorktree(step, mission.checkout(), mission.base_tip()?)))
}

pub(crate) fn take_work(mission: &mut Claim, work: &Work) -> Result<()> {
    message::keep_report(mission, work);
    message::take(mission, work)?;
    record_work(mission, work.agent.as_str())?;
    progress::enter(mission, State::Active)
}

/// For what a person has left in the worktree.
pub(crate) fn take_persons_work(mission: &mut Claim) -> Result<()> {
    mission.checkout_on_branch()?;
    message::read_commits(mission)?;
    record_work(mission, "a person")?;
    progress::enter(mission, mission.state().max(State::Active))
}

/// Commits whatever is left uncommitted, with a checkpoint of what px sees if there is no other.
/// Where the worktree is off its branch, the handoff says so.
pub(crate) fn record_work(mission: &MissionView, author: &str) -> Result<()> {
    let Ok(checkout) = mission.checkout_on_branch() else { return Ok(()) };
    let Repository { repo, context, .. } = &mission.project;
    checkout.reveal_hidden_changes()?;
    let message = format!("workflow({}): commit what {author} left", mission.record.slug);
    checkout.commit_all(&message, &context.now())?;
    if checkpoint::objection(&mission.dir_on_disk())?.is_none() {
        return Ok(());
    }
    let candidate = mission.candidate()?;
    let mut files = repo.diff_stat(candidate.base_tree, candidate.tree)?.files;
    files.retain(|file| !bookkeeping::owns(mission, &file.path));
    let row = |file: &FileStat| {
        (
            format!("{} is changed", file.path),
            format!("+{} -{}, as px saw it", file.added, file.removed),
        )
    };
    let evidence: Vec<_> = files.iter().take(MAX_ROWS).map(row).collect();
    if !evidence.is_empty() {
        let name = format!("The work of {author}");
        checkpoint::write(
            mission,
            &NewCheckpoint { name, next_action: "review".into(), evidence },
        )?;
    }
    Ok(())
}

/// Gives the method the first go at what reviewers and people object to. The implementer does the rest.
async fn fix_by_method(mission: &mut Claim, method: &dyn Method) -> Result<()> {
    let mut objections = mission.objections();
    objections.retain(|it| matches!(it.source, Source::Reviewer(_) | Source::Person));
    // With files left over, the implementer had begun on this round.
    if objections.is_empty() || !worktree::commit_own_files(mission)?.is_empty() {
        return Ok(());
    }
    let request = format!(
        "This has been built already:\n\n{}\n\nWhat is left is to meet these objections to it:{}",
        mission.record.request,
        bullets(&objections)
    );
    by_method(mission, method, request, true).await
}

/// px writes the checkpoint itself, from what it saw.
async fn by_method(
    mission: &mut Claim,
    method: &dyn Method,
    request: String,
    is_fix: bool,
) -> Result<()> {
    worktree::ensure_committed(mission)?;
    let Repository { context, repo, side, config, .. } = mission.project.clone();
    let checkout = repo.checkout(mission.project.home());
    let record = &mission.record;
    let assignment = method::Assignment {
        user_repo: UserRepo { context, repo, checkout, side, config },
        slug: record.slug.clone(),
        branch: record.branch.clone(),
        request,
        is_fix,
        agent: mission.options.pinned(Step::Active).cloned(),
        ledger: mission.ledger.clone(),
    };
    let Delivery { agent, evidence } = method.implement(assignment).await?;
    if is_fix && evidence.is_empty() {
        return Ok(());
    }
    let new =
        NewCheckpoint { name: "Implementation".into(), next_action: "review".into(), evidence };
    checkpoint::write(mission, &new)?;
    if let Some(agent) = agent {
        mission.ledger.credit(Step::Active, agent)?;
    }
    progress::enter(mission, State::Active)
}

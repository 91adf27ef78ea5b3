//! Starting a mission: its branch, its worktree and its plan.

use px_agents::Step;
use px_review::{Assignment, render};
use serde_json::json;

use crate::Result;
use crate::mission::claim::worktree::ensure_vacant;
use crate::mission::claim::{Claim, MissionView, bookkeeping, progress, worktree};
use crate::mission::project::{IfDone, Options, Repository, fork, issue, reverts, subject};
use crate::mission::record::{Record, plan};
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::settings::limits;

/// The mission for `text`, which may exist nowhere yet.
pub(crate) async fn claim_new(
    project: &Repository,
    text: &str,
    options: &Options,
    needs_agent: bool,
) -> Result<Claim> {
    project.repo.branch_tip(&project.base)?;
    let backlog = project.backlog()?;
    let mut tasks = backlog.tasks()?;
    let record = match issue::resolve(project, text).await? {
        Some(record) => record,
        None => subject::resolve(project, &backlog, &mut tasks, text, IfDone::StartAnother, &[])?,
    };
    let record = reverts::or_reopened(project, record)?;
    if record.progress.state == State::Done {
        return Err(MissionError::AlreadyDone(record.slug).into());
    }
    ensure_can_start(project, &record)?;
    if needs_agent {
        project.ensure_sandbox()?;
        options.launcher_for(project, &[Step::Draft])?;
    }
    Claim::take(project, record, options)
}

pub(crate) fn ensure_can_start(project: &Repository, record: &Record) -> Result<()> {
    project.repo.user()?;
    if record.progress.state != State::Backlog {
        return Ok(());
    }
    limits::ensure_fits(&record.request)?;
    project.repo.ensure_name_is_free(&record.branch)?;
    if let Some(here) = &project.here {
        return Err(MissionError::Nested(project.branch_of(here)?).into());
    }
    match project.repo.checkout_of(&record.branch)? {
        Some(_) => Ok(()),
        None => ensure_vacant(&record.worktree, &record.branch),
    }
}

/// Makes whatever a new mission still lacks.
pub(crate) async fn create(mission: &mut Claim) -> Result<()> {
    if mission.state() != State::Backlog {
        return worktree::open(mission).await;
    }
    let Repository { repo, context, .. } = mission.project.clone();
    mission.record.progress.started_at.get_or_insert(context.now().timestamp());
    mission.save()?;
    if repo.branch(&mission.record.branch)?.is_none() {
        let reason = format!("px: start from {}", mission.record.base);
        // A revert begins at what it reverts, and is then rebased like any other change.
        let undone = mission.record.progress.undoes.map(|landing| landing.commit);
        let base = undone.map_or_else(|| mission.base_tip(), Ok)?;
        repo.move_branch(&mission.record.branch, None, base, &reason, &context.now())?;
        mission.record.progress.fork = Some(base);
    }
    if let Err(error) = worktree::open(mission).await {
        // A branch that got no worktree has nothing of its own.
        let Record { branch, progress, .. } = &mission.record;
        if let (Some(base), None) = (progress.fork, repo.checkout_of(branch)?) {
            let _ = repo.delete_branch(branch, base);
        }
        return Err(error);
    }

    let mut written = vec![mission.dir().join(plan::FILE_NAME)];
    write_plan(mission, &mission.read_plan()?)?;
    if let Some(name) = &mission.record.task_file {
        // The user's copy counts, even if it is not committed yet.
        let path = mission.backlog.open.join(name);
        if let Some((_, bytes)) = mission.project.side.read(&[path.as_path()])? {
            bookkeeping::write_in_worktree(mission, &path, &bytes)?;
            written.push(path);
        }
    }
    let message = fork::first_subject(&mission.record);
    mission.checkout_on_branch()?.commit_paths(&written, &message, &context.now())?;
    context.note(format!(
        "made {} in {}",
        mission.record.branch,
        mission.record.worktree.display()
    ));
    progress::enter(mission, State::Draft)
}

/// Writes `text`, or the template if there is none, with the base that px has on record.
fn write_plan(mission: &MissionView, text: &str) -> Result<String> {
    let Record { base, .. } = &mission.record;
    let gate = mission.project.config.adapters.verification.command();
    let text = if text.trim().is_empty() { &plan::template(&mission.record, gate)? } else { text };
    let text = plan::with_base(text, (*base != mission.project.primary).then_some(base));
    bookkeeping::write_in_worktree(mission, &mission.dir().join(plan::FILE_NAME), text.as_bytes())?;
    Ok(text)
}

pub(crate) async fn draft(mission: &mut Claim) -> Result<()> {
    if mission.state() != State::Draft {
        return Ok(());
    }
    if mission.options.quick {
        write_plan(mission, &plan::without_placeholders(&mission.read_plan()?))?;
    }
    if !plan::is_filled_in(&mission.read_plan()?) {
        let change = mission.change(&[Step::Draft])?;
        let values = json!({"request": mission.record.request, "dir": mission.dir(), "product": mission.project.config.product()});
        let prompt = render(include_str!("../../../prompts/mission/draft.md"), values)?;
        let step = mission.step(Step::Draft, prompt);
        let assignment = Assignment::InWorktree(step, mission.checkout(), mission.base_tip()?);
        change.write(assignment).await?;
    }
    let text = write_plan(mission, &mission.read_plan()?)?;
    let message = format!("workflow({}): draft the plan", mission.record.slug);
    mission.checkout_on_branch()?.commit_all(&message, &mission.project.context.now())?;
    mission.ledger.start_over(Step::Draft)?;
    mission.ledger.forget_planners(&mission.candidate()?, &bookkeeping::own_files(mission))?;
    mission.record.progress.drafted = true;
    if plan::is_filled_in(&text) {
        return progress::enter(mission, State::Refined);
    }
    let file = mission.dir_on_disk().join(plan::FILE_NAME);
    mission.project.context.warn(format!("the plan still has placeholders: {}", file.display()));
    mission.save()
}

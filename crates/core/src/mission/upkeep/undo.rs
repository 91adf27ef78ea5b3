//! Undoing a landing. The revert is a mission of its own, so it passes the gates and lands as any other.

use crate::Result;
use crate::mission::claim::Claim;
use crate::mission::project::{
    IntegrateOptions, Options, Repository, inbox, landed, reverts, subject,
};
use crate::mission::record::{Landing, Record};
use crate::mission::run::action::perform;
use crate::mission::run::{Action, MissionResult, notify};
use crate::mission::session::Session;
use crate::mission::work::draft;
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};
use crate::shared::settings::limits;

/// How to undo a mission.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UndoOptions {
    /// The agents, should the revert conflict.
    pub mission: Options,
    /// How the revert lands.
    pub integrate: IntegrateOptions,
    /// Open the mission again afterwards, and tell its agent this.
    pub reopen: Option<String>,
}

/// Gives how the revert went, unless there was one already, and the mission if it is open again.
pub(crate) async fn undo(
    project: &Repository,
    slug: &str,
    how: &UndoOptions,
) -> Result<Vec<MissionResult>> {
    if project.context.is_an_agent_s() {
        return Err(MissionError::DecisionByAgent.into());
    }
    let reason = how.reopen.as_deref().map(str::trim);
    reason.iter().try_for_each(|reason| limits::ensure_fits(reason))?;
    if reason == Some("") {
        return Err(MissionError::NoText.into());
    }
    let first = subject::named(project, Some(slug))?;
    let project = &project.on_base(&first.base)?;
    project.recover_base()?;
    let is_on_base = first.progress.state == State::Done
        && !first.progress.landed_nothing
        && landed::lost_commit(project, &first, &Default::default())?.is_none();
    let Some(landing) = first.progress.landing.filter(|_| is_on_base) else {
        return Err(MissionError::NotLanded(first.slug).into());
    };

    let reverted_by = reverts::reverted_by(project, &first)?;
    let record = mission_for(project, &first, landing)?;
    let mut ran = Vec::new();
    match reverted_by {
        Some(by) if record.progress.landing.is_none() => {
            project.context.note(format!("{} is reverted already, by {}", first.slug, by.short()));
        }
        _ => ran.push(revert(project, record, how).await?),
    }
    if let Some(reason) = reason
        && reverts::reverted_by(project, &first)?.is_some()
    {
        ran.push(reopen(project, first, landing, reason).await?);
    }
    Ok(ran)
}

/// The one that is under way, or else a new one.
fn mission_for(project: &Repository, first: &Record, landing: Landing) -> Result<Record> {
    let name: Slug = format!("undo-{}", first.slug).parse()?;
    let mut slug = name.clone();
    for variant in name.variants() {
        slug = variant;
        let Some(record) = subject::existing(project, &slug)? else { break };
        let is_over = record.progress.closed && project.repo.branch(&record.branch)?.is_none();
        if !is_over && record.progress.undoes.is_some_and(|it| it.commit == landing.commit) {
            return Ok(record);
        }
    }
    let title = format!("Revert \"{}\"", first.title);
    let request = format!(
        "Revert the mission {}, which landed as commit {}. Keep what has landed since.",
        first.slug, landing.commit
    );
    let mut record = subject::new_record(project, slug, &title, &request)?;
    record.progress.undoes = Some(landing);
    record.progress.allowed.clone_from(&first.progress.allowed);
    record.progress.through_forge = first.progress.through_forge;
    Ok(record)
}

async fn revert(project: &Repository, record: Record, how: &UndoOptions) -> Result<MissionResult> {
    draft::ensure_can_start(project, &record)?;
    let options = Options { quick: true, ..how.mission.clone() };
    let mut session = Session::from(Claim::take(project, record, &options)?);
    let before = session.mission.summary();
    let outcome = land(&mut session, &how.integrate).await;
    notify::after(&session.mission, &before, &outcome).await;
    Ok(MissionResult { summary: session.mission.summary(), error: outcome.err() })
}

async fn land(session: &mut Session, how: &IntegrateOptions) -> Result<()> {
    let mission = &mut session.mission;
    if mission.state() < State::Approved {
        mission.record.progress.through_forge |= how.pull_request;
        for action in [Action::Create, Action::Draft, Action::Revert] {
            perform(session, action).await?;
        }
        // Asking for it approves what git made, and nothing that an agent made.
        let is_git_s = session.mission.ledger.history().authors().is_empty();
        perform(session, if is_git_s { Action::Approve } else { Action::Active }).await?;
    }
    perform(session, Action::Integrate(how)).await
}

async fn reopen(
    project: &Repository,
    first: Record,
    landing: Landing,
    why: &str,
) -> Result<MissionResult> {
    let record = first.reopened();
    draft::ensure_can_start(project, &record)?;
    let text = format!("This landed once, as commit {}, and was undone: {why}", landing.commit);
    if !inbox::has(project, &record.slug, &text)? {
        inbox::add(project, &record.slug, &text)?;
    }
    let mut session = Session::from(Claim::take(project, record, &Options::default())?);
    let outcome = perform(&mut session, Action::Create).await;
    Ok(MissionResult { summary: session.mission.summary(), error: outcome.err() })
}

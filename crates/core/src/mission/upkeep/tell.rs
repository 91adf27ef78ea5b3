//! Sending a mission a message, or following it up if it has landed.

use crate::Result;
use crate::mission::claim::Claim;
use crate::mission::project::{IfDone, Options, Repository, inbox, landed, subject};
use crate::mission::record::Record;
use crate::mission::work::draft;
use crate::shared::error::MissionError;
use crate::shared::model::Slug;
use crate::shared::settings::limits;

/// Where a message went.
pub(crate) enum Told {
    Open(Slug),
    /// The mission had landed, so this one follows it up. It exists nowhere yet.
    FollowUp(Box<Claim>),
}

pub(crate) fn tell(project: &Repository, slug: &str, text: &str) -> Result<Told> {
    if project.context.is_an_agent_s() {
        return Err(MissionError::MessageByAgent.into());
    }
    let text = Some(text.trim()).filter(|text| !text.is_empty()).ok_or(MissionError::NoText)?;
    limits::ensure_fits(text)?;
    let record = subject::named(project, Some(slug))?;
    if inbox::deliver(project, &record.slug, text)? {
        return Ok(Told::Open(record.slug));
    }
    follow_up(&project.on_base(&record.base)?, &record, text).map(|it| Told::FollowUp(it.into()))
}

fn follow_up(project: &Repository, first: &Record, text: &str) -> Result<Claim> {
    let backlog = project.backlog()?;
    let request = format!("Follow up {}: {text}", first.slug);
    let mut record = subject::resolve(
        project,
        &backlog,
        &mut backlog.tasks()?,
        &request,
        IfDone::StartAnother,
        &[],
    )?;
    let commit =
        landed::commit(project, first)?.map(|it| format!(" as commit {it}")).unwrap_or_default();
    let earlier =
        first.progress.plan.as_ref().filter(|plan| !plan.is_empty()).unwrap_or(&first.request);
    record.title = subject::title_of(text);
    record.request = format!(
        "{text}\n\nThis follows up the mission {}, which landed{commit}. That one was:\n\n{earlier}",
        first.slug
    );
    draft::ensure_can_start(project, &record)?;
    Claim::take(project, record, &Options::default())
}

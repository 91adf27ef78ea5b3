use px_core::Result;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, session: &Session) -> Result<Report> {
    let project = session.project()?;
    let cleaned = project.clean().await?;
    session.leave_if_removed(&project);
    let removed = cleaned.removed.iter().map(|slug| format!("removed the leftovers of {slug}\n"));
    let text: String =
        removed.chain(cleaned.kept.iter().map(|slug| format!("kept {slug}\n"))).collect();
    Ok(Report::new(
        cleaned,
        if text.is_empty() { "No landed mission has leftovers.".into() } else { text },
    ))
}

use px_core::{Result, doctor};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, session: &Session) -> Result<Report> {
    Ok(Report::of_findings(&doctor::examine(&session.context).await))
}

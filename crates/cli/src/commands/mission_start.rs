use px_core::Result;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

pub(super) type Args = Which;

pub(super) async fn run(which: Args, session: &Session) -> Result<Report> {
    Ok(Report::of_findings(&session.project()?.preflight(which.slug())?))
}

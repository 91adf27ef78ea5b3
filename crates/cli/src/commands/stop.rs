use px_core::Result;
use serde_json::json;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

pub(super) type Args = Which;

pub(super) async fn run(which: Args, session: &Session) -> Result<Report> {
    let (slug, was_running) = session.project()?.stop(which.slug()).await?;
    let text = match was_running {
        true => format!("{slug}: stopped, and its work is kept\nNext: px run {slug}"),
        false => format!("{slug} is not running."),
    };
    Ok(Report::new(json!({"slug": slug, "wasRunning": was_running}), text))
}

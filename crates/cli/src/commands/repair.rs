use px_core::Result;
use serde_json::json;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    Ok(match session.project()?.repair(args.which.slug())? {
        (_, Some(mission)) => Report::of_mission(&mission.summary(), Ok(())),
        (slug, None) => Report::new(
            json!({"slug": slug}),
            format!("{slug}: it has no branch, so nothing is left to do"),
        ),
    })
}

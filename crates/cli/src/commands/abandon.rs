use px_core::Result;
use serde_json::json;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    /// Go ahead despite uncommitted work, which is then kept with the commits
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let project = session.project()?;
    let (slug, mission) = project.repair(args.which.slug())?;
    let kept = match mission {
        Some(mission) => mission.abandon(args.force).await?,
        None => None,
    };
    session.leave_if_removed(&project);
    let place =
        kept.as_ref().map(|kept| format!("; its work is kept at {kept}")).unwrap_or_default();
    Ok(Report::new(json!({"slug": slug, "keptAt": kept}), format!("{slug}: abandoned{place}")))
}

use px_core::Result;
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Stop trusting it
    #[arg(long)]
    revoke: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let project = px_core::tdd::trust(&session.context, !args.revoke)?;
    let text = format!(
        "px now {} this project's .pi/settings.json",
        if args.revoke { "ignores" } else { "reads" }
    );
    Ok(Report::new(json!({"trusted": !args.revoke}), text)
        .with("project", project.to_string_lossy()))
}

use px_core::{Exit, Result};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What the gate's {{area}} stands for, or the slug of a mission
    area: Option<String>,
    /// Run it in this mission's worktree, instead of here
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let gates = session.project()?.verify(args.mission.as_deref(), args.area.as_deref()).await?;
    let passed = gates.iter().all(|gate| gate.passed);
    let report = Report::new(json!({"passed": passed, "gates": gates}), "");
    Ok(report.exiting(if passed { Exit::Done } else { Exit::DidNotPass }))
}

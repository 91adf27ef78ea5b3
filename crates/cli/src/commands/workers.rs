use px_core::workers::{self, WorkerStatus};
use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, session: &Session) -> Result<Report> {
    let workers = workers::list(&session.context).await?;
    let row = |worker: &WorkerStatus| {
        let agents = worker.agents.iter().map(|agent| match agent.out {
            Some(out) => format!("{} ({out})", agent.name),
            None => agent.name.to_string(),
        });
        let draining = if worker.draining { ", draining" } else { "" };
        [
            worker.name.clone(),
            worker.version.clone(),
            format!("{} of {}{draining}", worker.busy, worker.jobs),
            agents.collect::<Vec<_>>().join(", "),
            worker.labels.join(", "),
        ]
    };
    let text = match workers.is_empty() {
        true => "No worker is there. `px worker` starts one.".to_owned(),
        false => frontend::table(
            ["WORKER", "VERSION", "STEPS", "AGENTS", "LABELS"],
            workers.iter().map(row),
        ),
    };
    Ok(Report::new(json!({"workers": workers}), text))
}

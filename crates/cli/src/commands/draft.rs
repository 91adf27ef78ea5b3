use px_core::Result;

use crate::args::AgentFlags;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A task's id, what to do in your own words, or `-` to read that from stdin
    #[arg(value_name = "TASK|TEXT")]
    request: String,
    /// Start no agent, and leave the plan for you to fill in
    #[arg(long, conflicts_with = "agent")]
    no_agent: bool,
    #[command(flatten)]
    agents: AgentFlags,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let project = session.project_for(&args.agents)?;
    let request = session.text_or_stdin(args.request)?;
    let mut mission = project.start(&request, &args.agents.options(), !args.no_agent).await?;
    let outcome = if args.no_agent { Ok(()) } else { mission.draft().await };
    let summary = mission.summary();
    if let Some(worktree) = summary.worktree.as_ref().filter(|_| outcome.is_ok()) {
        session.go_to(worktree);
    }
    Ok(Report::of_mission(&summary, outcome))
}

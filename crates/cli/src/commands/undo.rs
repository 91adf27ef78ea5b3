use px_core::Result;
use px_core::mission::{State, UndoOptions};

use crate::args::AgentFlags;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A mission that has landed
    slug: String,
    /// Open it again afterwards, and tell its agent this reason
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reopen: Option<String>,
    /// Land the revert through a pull request, and never push the base
    #[arg(long)]
    pr: bool,
    /// Leave a pull request that cannot be merged yet to a later run
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    agents: AgentFlags,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut how = UndoOptions::default();
    how.mission = args.agents.options();
    how.integrate.pull_request = args.pr;
    how.integrate.no_wait = args.no_wait;
    how.reopen = args.reopen;
    let ran = session.project_for(&args.agents)?.undo(&args.slug, &how).await?;
    let reopened = ran.last().filter(|it| it.error.is_none() && it.summary.state < State::Approved);
    let next = reopened.map(|it| format!("Next: px run {}", it.summary.slug));
    Ok(Report::of_missions(ran, "Nothing is left to undo.").adding(&next.unwrap_or_default()))
}

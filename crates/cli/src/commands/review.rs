use px_core::Result;

use crate::args::{AgentFlags, Which};
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    /// Approve it yourself; its checks and gates must still pass
    #[arg(long, conflicts_with_all = ["request_changes", "reviewer"])]
    approve: bool,
    /// Send it back; `px active` gives this text to its agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    request_changes: Option<String>,
    #[command(flatten)]
    agents: AgentFlags,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let step =
        session.step(&args.which, &args.agents, async |mission| match &args.request_changes {
            Some(text) => mission.request_changes(text).await,
            None if args.approve => mission.approve().await,
            None => mission.review().await,
        });
    step.await
}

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
    /// Let it land in spite of this finding of its proof; `px status <slug>` lists them
    #[arg(long, value_name = "FINDING", requires = "reason", conflicts_with_all = ["request_changes", "reviewer"])]
    waive: Vec<String>,
    /// Why those findings are meant
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, requires = "waive")]
    reason: Option<String>,
    #[command(flatten)]
    agents: AgentFlags,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let step = session.step(&args.which, &args.agents, async |mission| {
        if let Some(reason) = &args.reason {
            mission.waive(&args.waive, reason).await?;
        }
        match &args.request_changes {
            Some(text) => mission.request_changes(text).await,
            None if args.approve => mission.approve().await,
            None if args.reason.is_some() => Ok(()),
            None => mission.review().await,
        }
    });
    step.await
}

use px_core::Result;

use crate::args::{AgentFlags, Which};
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    agents: AgentFlags,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    session.step(&args.which, &args.agents, async |mission| mission.resolve_conflict().await).await
}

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
    let step = session.step(&args.which, &args.agents, async |mission| {
        // However they leave it, what is in the worktree is what they hand back.
        mission.take_over().await?;
        mission.hand_back().await
    });
    step.await
}

use px_core::Result;
use px_core::agents::store::FileError;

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
        let mut program = mission.take_over().await?;
        // However they leave it, what is in the worktree is what they hand back.
        program.status().map_err(FileError::io(program.get_program().as_ref()))?;
        mission.hand_back().await
    });
    step.await
}

use px_core::Result;

use crate::args::{Implementation, Which};
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    implementation: Implementation,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let Args { which, implementation } = args;
    let wait = implementation.agents.wait;
    let options = implementation.options();
    session.step_with(&which, wait, &options, async |mission| mission.active().await).await
}

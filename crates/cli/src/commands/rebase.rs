use px_core::Result;

use crate::args::{AgentFlags, Which};
use crate::report::Report;
use crate::session::Session;

pub(super) type Args = Which;

pub(super) async fn run(which: Args, session: &Session) -> Result<Report> {
    session.step(&which, &AgentFlags::default(), async |mission| mission.rebase().await).await
}

use std::path::PathBuf;

use clap::Parser;

use crate::commands::Command;
use crate::report::Report;
use crate::session::Session;

/// The command line that a tool call stands for.
#[derive(Debug, Parser)]
#[command(name = "px", bin_name = "px")]
pub(super) struct Invocation {
    #[command(subcommand)]
    command: Command,
    #[arg(short = 'C', global = true)]
    directory: Option<PathBuf>,
    /// Every result is JSON. The flag is here because some commands' flags name it.
    #[arg(long, global = true)]
    json: bool,
}

impl Invocation {
    pub(super) async fn run(self, session: Session) -> Report {
        let mut session = session.within(&self.directory.unwrap_or_default());
        // Each call has a count of its own, within the server's budget.
        session.context.host.meter = session.context.host.meter.for_a_change();
        self.command.run_and_count(&session).await
    }
}

#[test]
fn every_command_can_stand_in_it() {
    <Invocation as clap::CommandFactory>::command().debug_assert();
}

//! The `px` program. It only parses and renders; the work is in [`px_core`].

mod args;
mod cli;
mod commands;
mod examples;
mod install;
mod mcp;
mod progress;
mod report;
mod session;
mod worker;

use std::process::ExitCode;

use clap::FromArgMatches;
use px_core::{Exit, frontend};

use crate::cli::Cli;
pub use crate::cli::command;
use crate::session::Session;

/// Runs `px` with this process's arguments.
pub fn main() -> ExitCode {
    if let Some(code) = px_core::agents::sandbox::serve_as_relay() {
        return code;
    }
    frontend::follow_force_color();
    let cli = match command().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches))
    {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            // clap would exit with 2, which here means that some work did not pass.
            return if error.use_stderr() { Exit::CouldNotRun } else { Exit::Done }.into();
        }
    };
    frontend::show_diagnostics(cli.verbose);
    frontend::run(&mut anstream::stderr(), async |mut context| {
        context.observer = progress::lines(false);
        context.asker = frontend::terminal().filter(|_| !cli.json);
        let as_json = cli.json;
        Ok(cli.run(Session::for_a_person(context)).await.print(as_json))
    })
}

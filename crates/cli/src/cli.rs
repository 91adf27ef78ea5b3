//! The whole command line.

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use px_core::BudgetFlags;
use serde_json::json;

use crate::commands::Command;
use crate::report::Report;
use crate::session::Session;
use crate::{examples, mcp, worker};

const EXAMPLES: &str = "\
Start here:
  px setup                      find the test command that every change must pass
  px run \"Add a --json flag\"    plan, implement, review and land it
  px status                     see where things stand

Exit codes: 0 done, 1 could not run, 2 some work did not pass, 130 interrupted.";

/// Let coding agents change a git repository without trusting them.
#[derive(Debug, Parser)]
#[command(name = "px", bin_name = "px", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: AnyCommand,
    /// Print the result as one JSON object
    #[arg(long, global = true, display_order = 100)]
    pub(crate) json: bool,
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", display_order = 100)]
    pub(crate) directory: Option<PathBuf>,
    /// Show what px does on stderr; twice, each git command too
    #[arg(long, short, global = true, action = clap::ArgAction::Count, display_order = 100)]
    pub(crate) verbose: u8,
    /// Run a gate even on a tree that has passed it
    #[arg(long, global = true, display_order = 100)]
    no_cache: bool,
    /// Have the workers in agents.json run the agents and gates
    #[arg(long, global = true, display_order = 100)]
    on_workers: bool,

    #[command(flatten)]
    budget: BudgetFlags,
}

/// The commands that do work, and those that serve other programs.
#[derive(Debug, Subcommand)]
enum AnyCommand {
    #[command(flatten)]
    Work(Box<Command>),
    /// Serve these commands as MCP tools, on stdin and stdout
    Mcp,
    /// Run agents and gates for other machines, until a signal drains it
    Worker(worker::Args),
    /// Print a script that completes px's commands in a shell
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// Its command line, for making manual pages and completions.
pub fn command() -> clap::Command {
    examples::add(Cli::command(), "px")
}

impl Cli {
    pub(crate) async fn run(self, session: Session) -> Report {
        let mut session = session.within(&self.directory.unwrap_or_default());
        session.context.host.meter = self.budget.meter();
        session.context.no_cache = self.no_cache;
        if self.on_workers
            && let Err(error) = px_core::workers::connect(&mut session.context).await
        {
            return error.into();
        }
        let report = match self.command {
            AnyCommand::Worker(args) => worker::run(args, &session.context).await,
            AnyCommand::Work(command) => Ok(command.run_and_count(&session).await),
            AnyCommand::Mcp => {
                mcp::serve(session.context).await.map(|()| Report::new(json!({}), ""))
            }
            AnyCommand::Completions { shell } => Ok(completions(shell)),
        };
        report.unwrap_or_else(Report::from)
    }
}

fn completions(shell: Shell) -> Report {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "px", &mut script);
    let script = String::from_utf8_lossy(&script);
    Report::new(json!({"script": script}), script).verbatim()
}

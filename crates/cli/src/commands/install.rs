use px_core::Result;
use serde_json::json;

use crate::install::{Direction, Installation, Program, Scope};
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The agent program
    program: Program,
    /// For every repository, in your own settings
    #[arg(long)]
    user: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    go(&args, Direction::In, session)
}

pub(super) fn go(args: &Args, direction: Direction, session: &Session) -> Result<Report> {
    let scope = if args.user { Scope::User } else { Scope::Repository };
    let installation = Installation::plan(&session.context, args.program, scope, direction)?;
    if !args.dry_run {
        installation.apply()?;
    }
    let would = if args.dry_run { "would " } else { "" };
    let text: String = installation
        .steps
        .iter()
        .map(|step| format!("{would}{} {}\n", step.action, step.path))
        .collect();
    let text = if text.is_empty() { "Nothing needs to change.".into() } else { text };
    Ok(Report::new(json!({"dryRun": args.dry_run, "files": installation.steps}), text))
}

//! The `xab` program: carries commits between diverged branches, with git first and agents for
//! the rest. It only parses and renders; the work is in [`px_core::backmerge`].

mod args;
mod batch;
mod lines;
mod plain;
mod ui;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use px_core::backmerge::Options;
use px_core::{Context, Exit, Result, frontend};

use crate::args::Args;
use crate::ui::Tab;

/// Its command line, for making manual pages and completions.
pub fn command() -> clap::Command {
    Args::command()
}

/// Runs `xab` with this process's arguments.
pub fn main() -> ExitCode {
    if let Some(code) = px_core::agents::sandbox::serve_as_relay() {
        return code;
    }
    frontend::follow_force_color();
    match Args::try_parse() {
        Ok(Args { completions: Some(shell), .. }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "xab", &mut script);
            let _ = std::io::stdout().write_all(&script);
            Exit::Done.into()
        }
        Ok(args) => frontend::run(&mut anstream::stderr(), async |mut context| {
            let meter = args.budget.meter();
            context.host.meter = meter.clone();
            let exit = run(args, context).await;
            if meter.spent().calls > 0 {
                let _ = writeln!(std::io::stderr(), "spent: {}", meter.spent());
            }
            exit
        }),
        Err(error) => {
            let _ = error.print();
            // clap would exit with 2, which here means that some work did not pass.
            if error.use_stderr() { Exit::CouldNotRun } else { Exit::Done }.into()
        }
    }
}

async fn run(args: Args, mut context: Context) -> Result<Exit> {
    let mut request = args.request();
    request.options.config = request.options.config.map(|path| context.cwd.join(path));
    context.cwd = context.cwd.join(args.repo.clone().unwrap_or_default()).components().collect();
    context.wait = args.wait;
    context.no_cache = args.no_cache;
    if args.on_workers {
        px_core::workers::connect(&mut context).await?;
    }
    let has_screen = std::io::stdin().is_terminal()
        && std::io::stdout().is_terminal()
        && context.host.env.text("TERM") != Some("dumb");
    let is_interactive = has_screen && !args.needs_lines();
    if !(is_interactive && std::io::stderr().is_terminal()) {
        frontend::show_diagnostics(args.verbose);
    }
    if is_interactive {
        let mut options = request.options;
        options.target_ref = request.targets.pop();
        return interact(
            context,
            options,
            if args.missions { Tab::Missions } else { Tab::Backmerge },
        );
    }
    if args.missions {
        plain::board(&px_core::mission::Project::open(&context)?.board()?);
        return Ok(Exit::Done);
    }
    context.asker = frontend::terminal().filter(|_| !args.batch);
    lines::run(&args, context, request).await
}

fn interact(context: Context, mut options: Options, tab: Tab) -> Result<Exit> {
    // Before the interface opens, because git may ask for a password.
    if std::mem::take(&mut options.fetch) {
        let _ = writeln!(std::io::stderr(), "fetching every remote");
        context.repo()?.fetch_all()?;
    }
    let summary = ui::run(context, options, tab)?;
    Ok(summary.inspect(plain::summary).map_or(Exit::Done, |summary| summary.exit()))
}

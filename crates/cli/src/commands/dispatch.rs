use px_core::Result;
use px_core::agents::text::headline;
use px_core::ecosystem::{DispatchOptions, Ecosystem};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Members' ids, or paths
    #[arg(required = true)]
    repos: Vec<String>,
    /// What to find out, or to change
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: String,
    /// Let no agent change anything
    #[arg(long)]
    read_only: bool,
    /// Follow the dependencies of ecosystem.json, and pass each result on
    #[arg(long)]
    ordered: bool,
    /// How many repositories at once [default: 4]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// The agent for every repository
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The agent that reviews changes
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// When every agent is out, sleep until the first reset
    #[arg(long)]
    wait: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut how = DispatchOptions::default();
    how.prompt = args.prompt;
    how.read_only = args.read_only;
    how.ordered = args.ordered;
    how.jobs = args.jobs.map(usize::from);
    how.agent = args.agent.as_deref().map(Into::into);
    how.reviewer = args.reviewer.as_deref().map(Into::into);
    let done =
        Ecosystem::open(&session.side_by_side(args.wait))?.dispatch(&args.repos, &how).await?;
    let results: String = done
        .results
        .iter()
        .map(|result| format!("- {}: {}\n", result.name, headline(&result.summary, 160)))
        .collect();
    let text = format!("{}\n\n{results}Record: {}", done.synthesis, done.artifact.display());
    Ok(Report::new(&done, text).exiting(done.exit()))
}

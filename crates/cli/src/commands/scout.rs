use px_core::Result;
use px_core::ecosystem::Ecosystem;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A member's id, or a path
    repo: String,
    /// What you want to know
    prompt: String,
    /// The agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// When every agent is out, sleep until the first reset
    #[arg(long)]
    wait: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let ecosystem = Ecosystem::open(&session.waiting(args.wait))?;
    let agent = args.agent.as_deref().map(Into::into);
    let scouted = ecosystem.scout(&args.repo, &args.prompt, agent.as_ref()).await?;
    let found = scouted.result.findings.iter().map(|finding| finding.title.clone());
    let notes: String =
        found.chain(scouted.result.observations()).map(|note| format!("- {note}\n")).collect();
    Ok(Report::new(
        &scouted,
        format!("{}\n{notes}\nRecord: {}", scouted.result.summary, scouted.artifact.display()),
    ))
}

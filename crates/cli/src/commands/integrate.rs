use px_core::Result;
use px_core::git::RepoPath;

use crate::args::{AgentFlags, Landing, Which};
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    /// Show what would land and which gates would run, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    landing: Landing,
    #[command(flatten)]
    agents: AgentFlags,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let how = args.landing.options();
    if !args.dry_run {
        return session
            .step(&args.which, &args.agents, async |mission| mission.integrate(&how).await)
            .await;
    }
    let mission = session.project()?.mission(args.which.slug(), &args.agents.options())?;
    let summary = mission.summary();
    let preview = mission.preview(&how)?;
    let mut lines = vec![format!(
        "{} would change {} files on {}:",
        summary.slug,
        preview.files.len(),
        summary.base
    )];
    lines.extend(preview.files.iter().map(|file| format!("  {file}")));
    if !preview.conflicts.is_empty() {
        lines.push(format!(
            "an agent would resolve conflicts in {}",
            RepoPath::list(&preview.conflicts)
        ));
    }
    lines.extend(preview.gates.iter().map(|gate| format!("gate {}: {}", gate.name, gate.command)));
    lines.extend(preview.gates.is_empty().then(|| "no gate would run".to_owned()));
    lines.extend(preview.needs_review.then(|| "it would be reviewed again".to_owned()));
    Ok(Report::of_mission(&summary, Ok(())).with("preview", preview).saying(lines.join("\n")))
}

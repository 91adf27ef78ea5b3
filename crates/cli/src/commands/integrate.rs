use px_core::Result;
use px_core::git::RepoPath;
use px_core::mission::{IntegrateOptions, Mission, Preview, Project, RunOptions};
use serde_json::json;

use crate::args::{AgentFlags, Landing, Which};
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    /// More missions, which are tested together with it
    #[arg(conflicts_with = "message")]
    more: Vec<String>,
    /// Every mission that is approved
    #[arg(long, conflicts_with_all = ["slug", "message"])]
    all: bool,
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
    if args.all || !args.more.is_empty() {
        return several(args, session).await;
    }
    if !args.dry_run {
        return session
            .step(&args.which, &args.agents, async |mission| mission.integrate(&how).await)
            .await;
    }
    let mission = session.project()?.mission(args.which.slug(), &args.agents.options())?;
    let (preview, text) = preview(&mission, &how)?;
    Ok(Report::of_mission(&mission.summary(), Ok(())).with("preview", preview).saying(text))
}

async fn several(args: Args, session: &Session) -> Result<Report> {
    const NONE: &str = "No mission is approved.";
    let project = Project::open(&session.side_by_side(args.agents.wait))?;
    let names: Vec<_> = args.which.slug().map(str::to_owned).into_iter().chain(args.more).collect();
    let schedule = project.schedule_landings(&names)?;
    let mut how = RunOptions::default();
    how.mission = args.agents.options();
    how.integrate = args.landing.options();
    how.only_integrate = true;
    if !args.dry_run {
        let ran = project.run(schedule, &how).await?;
        session.leave_if_removed(&project);
        return Ok(Report::of_missions(ran, NONE));
    }
    let mut previews = serde_json::Map::new();
    let mut texts = Vec::new();
    for slug in schedule.slugs() {
        let mission = project.mission(Some(slug.as_str()), &how.mission)?;
        let (preview, text) = preview(&mission, &how.integrate)?;
        previews.insert(slug.to_string(), json!(preview));
        texts.push(text);
    }
    let text = if texts.is_empty() { NONE.into() } else { texts.join("\n\n") };
    Ok(Report::new(json!({"previews": previews}), text))
}

fn preview(mission: &Mission, how: &IntegrateOptions) -> Result<(Preview, String)> {
    let summary = mission.summary();
    let preview = mission.preview(how)?;
    let mut lines = vec![format!(
        "{} would change {} file{} on {}:",
        summary.slug,
        preview.files.len(),
        if preview.files.len() == 1 { "" } else { "s" },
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
    lines.extend(summary.awaits_approval.then(|| "it would wait for your approval".to_owned()));
    Ok((preview, lines.join("\n")))
}

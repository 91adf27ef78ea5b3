use std::io::IsTerminal;

use px_core::Result;
use px_core::mission::{LeftTask, RunOptions, Schedule, Slug};
use serde_json::json;

use crate::args::{Implementation, Landing};
use crate::progress::Board;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Task ids, slugs, an issue's '#123', what to do in your own words, or `-` to read that from stdin
    #[arg(value_name = "TASK|TEXT", required_unless_present = "all")]
    requests: Vec<String>,
    /// Work every task that is to do, in the order of its dependencies
    #[arg(long, conflicts_with_all = ["requests", "message"])]
    all: bool,
    /// How many missions at once [default: subagents.maxParallel, or 2]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// Print the waves, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Skip the plan, for a small change
    #[arg(long)]
    quick: bool,
    /// Stop each mission when it is approved
    #[arg(long)]
    no_integrate: bool,
    #[command(flatten)]
    landing: Landing,
    #[command(flatten)]
    implementation: Implementation,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let requests = args
        .requests
        .into_iter()
        .map(|text| session.text_or_stdin(text))
        .collect::<Result<Vec<_>>>()?;
    let project = session.project()?;
    let schedule = if args.all {
        project.schedule_backlog()?
    } else {
        project.schedule_with_issues(&requests).await?
    };
    let left = schedule.left().to_vec();
    if args.dry_run {
        return Ok(with_left(waves(&schedule), &left));
    }

    let are_several = schedule.slugs().count() > 1;
    let mut context = if are_several {
        session.side_by_side(args.implementation.agents.wait)
    } else {
        session.waiting(args.implementation.agents.wait)
    };
    let is_live = session.has_console
        && std::io::stderr().is_terminal()
        && context.host.env.text("TERM").is_some_and(|term| term != "dumb");
    if are_several && is_live {
        context.observer = Board::observer(schedule.slugs());
    }
    let project = project.with_context(context);
    let mut how = RunOptions::default();
    how.mission = args.implementation.options();
    how.mission.quick = args.quick;
    how.integrate = args.landing.options();
    how.jobs = args.jobs.map(usize::from);
    how.no_integrate = args.no_integrate;
    let ran = project.run(schedule, &how).await?;
    session.leave_if_removed(&project);
    Ok(with_left(Report::of_missions(ran, "No task is open."), &left))
}

fn with_left(report: Report, left: &[LeftTask]) -> Report {
    let tasks: Vec<_> = left.iter().map(|it| format!("{} ({})", it.slug, it.status)).collect();
    let line = format!("left, as their status does not mean \"to do\": {}", tasks.join(", "));
    if left.is_empty() { report } else { report.adding(&line) }.with("left", left)
}

fn waves(schedule: &Schedule) -> Report {
    let waves = schedule.waves();
    let (held_back, reasons): (Vec<_>, Vec<_>) = schedule.held_back().into_iter().unzip();
    let names = |slugs: &[Slug]| slugs.iter().map(Slug::as_str).collect::<Vec<_>>().join(", ");
    let mut lines: Vec<_> =
        (1..).zip(&waves).map(|(number, wave)| format!("wave {number}: {}", names(wave))).collect();
    let reasons: Vec<_> = reasons.iter().map(ToString::to_string).collect();
    lines.extend(reasons.iter().cloned());
    let text = if lines.is_empty() { "No task is open.".to_owned() } else { lines.join("\n") };
    Report::new(json!({}), text)
        .with("missions", schedule.summaries())
        .with("waves", &waves)
        .with("heldBack", held_back)
        .with("heldBackReasons", reasons)
}

use px_core::agents::Observer;
use px_core::agents::text::{headline, one_line};
use px_core::mission::{Project, Standing, WatchOptions, Watched};
use px_core::{Event, Exit, Level, Result, frontend};
use serde_json::json;

use crate::args::Implementation;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The label that asks for work [default: px on a forge; a task needs none]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    label: Option<String>,
    /// How many missions at once [default: subagents.maxParallel, or 2]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// End when nothing is left that can be done without a person
    #[arg(long)]
    once: bool,
    /// Say what it would take, and why not the rest; change nothing
    #[arg(long)]
    dry_run: bool,
    /// End a pause after repeated failures
    #[arg(long)]
    resume: bool,
    /// Skip the plans
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    implementation: Implementation,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut how = WatchOptions::default();
    how.mission = args.implementation.options();
    how.mission.quick = args.quick;
    how.jobs = args.jobs.map(usize::from);
    how.label = args.label;
    how.once = args.once;
    how.dry_run = args.dry_run;
    how.resume = args.resume;
    let mut context = session.side_by_side(args.implementation.agents.wait);
    // What agents and gates print would swamp a service's log. `px log -f` has it.
    let shown = context.observer.clone();
    context.observer = Observer::new(move |event: Event| {
        if event.level() != Level::Output {
            shown.emit(event);
        }
    });
    let watched = Project::open(&context)?.watch(&how).await?;

    let row = |it: &Watched| {
        let standing = match it.standing {
            Standing::Ready if args.dry_run && it.reason.is_empty() => "would be taken".into(),
            standing => standing.to_string(),
        };
        [it.name.clone(), standing, headline(&it.title, 40), headline(&one_line(&it.reason), 160)]
    };
    let text = match watched.is_empty() {
        true => "There is nothing to do.".to_owned(),
        false => frontend::table(["ISSUE", "STATE", "TITLE", "WHY"], watched.iter().map(row)),
    };
    let has_failed = watched.iter().any(|it| it.has_just_failed);
    let report = Report::new(json!({"issues": watched}), text);
    Ok(report.exiting(if has_failed { Exit::DidNotPass } else { Exit::Done }))
}

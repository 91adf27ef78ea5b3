use px_core::Result;
use px_core::backmerge::{Options, Plan};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "The xab program has every other flag.")]
pub(crate) struct Args {
    /// The branch to take commits from [default: from .backmerge.json]
    #[arg(long, value_name = "REF")]
    source_ref: Option<String>,
    /// The branch that lacks them; it never moves [default: from .backmerge.json]
    #[arg(long, value_name = "REF")]
    target_ref: Option<String>,
    /// The branch that receives them [default: backmerge/TARGET]
    #[arg(long, value_name = "NAME")]
    work_branch: Option<String>,
    /// Only this commit (repeatable)
    #[arg(long = "commit", value_name = "REV")]
    commits: Vec<String>,
    /// List the commits and whether the target has each; change nothing
    #[arg(long)]
    list_only: bool,
    /// Decide what would be done, and move no branch
    #[arg(long)]
    dry_run: bool,
    /// Start no agent and no review; a commit that needs one fails
    #[arg(long)]
    no_agent: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut options = Options::default();
    options.source_ref = args.source_ref;
    options.target_ref = args.target_ref;
    options.work_branch = args.work_branch;
    options.commits = args.commits;
    options.dry_run = args.dry_run;
    options.no_agent = args.no_agent;
    let plan = Plan::new(&session.context, options)?;
    if args.list_only {
        let candidates = plan.candidates();
        let lines = candidates.iter().map(|c| {
            format!(
                "{} {} {}\n",
                c.commit.short(),
                if c.present { "present" } else { "missing" },
                c.subject
            )
        });
        return Ok(Report::new(json!({"candidates": candidates}), lines.collect::<String>()));
    }
    let summary = plan.run().await?;
    let text = format!("{summary}\nReport: {}/report.md", summary.run_dir);
    Ok(Report::new(&summary, text).with("decisions", &summary.decisions).exiting(summary.exit()))
}

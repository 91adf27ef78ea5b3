use px_core::Result;
use serde_json::json;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    /// Only the files and their numbers of lines
    #[arg(long)]
    stat: bool,
    /// Only these files, folders or globs
    #[arg(last = true)]
    paths: Vec<String>,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let (patch, stat) = session.project()?.diff_of(args.which.slug(), &args.paths)?;
    let json = json!({"files": stat.files, "patch": (!args.stat).then_some(&patch)});
    Ok(Report::new(json, if args.stat { stat.to_string() } else { patch }).verbatim())
}

//! `px worker`.

use px_core::{Context, Result, frontend, workers};
use serde_json::json;

use crate::report::Report;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What it is called [default: this machine's name]
    #[arg(long)]
    name: Option<String>,
    /// How many steps it runs at once [default: one for every two processors]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Something that this machine has and a gate may ask for; repeat it for more
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<String>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<Report> {
    let mut options = workers::Options::default();
    options.name = args.name;
    options.jobs = args.jobs.map(usize::from);
    options.labels = args.labels;
    options.abort = frontend::on_another_signal(&context.cancel);
    workers::serve(context, options).await?;
    Ok(Report::new(json!({}), "The worker has stopped."))
}

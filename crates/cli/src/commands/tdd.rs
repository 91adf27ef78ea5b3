use px_core::Result;
use px_core::git::BranchName;
use px_core::tdd::{Options, Slice, Tdd};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A GitHub or Linear issue, a pull request, an address, a task or a file [default: the branch's ticket]
    selector: Option<String>,
    /// Anything else that the agents should know
    context: Vec<String>,
    /// The ticket itself, or `-` to read it from stdin; nothing is looked up
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: Option<String>,
    /// The branch for the commits [default: tdd/SLUG]
    #[arg(long, value_name = "NAME")]
    branch: Option<BranchName>,
    /// The agent for every phase
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Use only the models of forge.localModels, and never a hosted agent
    #[arg(long)]
    local: bool,
    /// When every agent is out, sleep until the first reset
    #[arg(long)]
    wait: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    work(args, None, session).await
}

pub(super) async fn work(args: Args, rolling: Option<usize>, session: &Session) -> Result<Report> {
    let mut options = Options::default();
    options.selector = args.selector;
    options.context = args.context.join(" ");
    options.text = args.text.map(|text| session.text_or_stdin(text)).transpose()?;
    options.branch = args.branch;
    options.agent = args.agent.as_deref().map(Into::into);
    options.local = args.local;
    options.rolling = rolling;
    let mut run = Tdd::open(&session.waiting(args.wait), &options)?;
    let outcome = run.run().await;

    let progress = run.progress();
    let mut text: String = progress.slices.iter().map(describe).collect();
    text += &format!("Branch: {}\nRecord: {}\n", progress.branch, progress.run_dir.display());
    if outcome.is_ok() && !progress.complete {
        text += "It stopped at --max-items. Run it again to go on.";
    }
    Ok(Report::new(progress, text).failing(outcome.err()))
}

fn describe(slice: &Slice) -> String {
    let watch =
        slice.watch.iter().map(|command| format!("  fails for another reason: {command}\n"));
    let follow_ups = slice
        .follow_ups
        .iter()
        .map(|command| format!("  fails, and you should find out why: {command}\n"));
    let commit = slice.commit.map_or("not landed".into(), |commit| commit.short());
    format!("{commit}  {}\n{}", slice.title, watch.chain(follow_ups).collect::<String>())
}

use px_core::Result;
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The mission
    slug: String,
    /// What to say, or `-` to read that from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// End its agent's turn, so that it reads this at once
    #[arg(long)]
    now: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let project = session.project()?;
    let slug = project.tell(&args.slug, &session.text_or_stdin(args.text)?).await?;
    if args.now {
        project.interrupt(&slug)?;
    }
    let text = match project.is_running(&slug) {
        true if args.now => format!("{slug} has the message. Its agent gets it now."),
        true => format!("{slug} has the message. Its agent gets it at its next turn."),
        false => format!("{slug} has the message.\nNext: px run {slug}"),
    };
    Ok(Report::new(json!({"slug": slug}), text))
}

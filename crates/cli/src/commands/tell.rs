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
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let project = session.project()?;
    let slug = project.tell(&args.slug, &session.text_or_stdin(args.text)?).await?;
    let is_running = project.status(Some(slug.as_str()))?.iter().any(|it| it.running == Some(true));
    let text = match is_running {
        true => format!("{slug} has the message. Its agent gets it at its next turn."),
        false => format!("{slug} has the message.\nNext: px run {slug}"),
    };
    Ok(Report::new(json!({"slug": slug}), text))
}

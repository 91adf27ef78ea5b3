use px_core::Result;
use px_core::mission::NewCheckpoint;
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(override_usage = "px checkpoint [OPTIONS] [SLUG] <NAME> <NEXT ACTION>")]
pub(crate) struct Args {
    /// The mission, unless this is its worktree; a name such as CP-2; and what to do next
    #[arg(required = true, num_args = 2..=3, value_name = "WORDS")]
    words: Vec<String>,
    /// Add a row to the Goal Check table (repeatable)
    #[arg(long, num_args = 2, value_names = ["CRITERION", "EVIDENCE"])]
    evidence: Vec<String>,
}

pub(super) async fn run(mut args: Args, session: &Session) -> Result<Report> {
    let mut new = NewCheckpoint::default();
    new.next_action = args.words.pop().unwrap_or_default();
    new.name = args.words.pop().unwrap_or_default();
    new.evidence =
        args.evidence.as_chunks().0.iter().cloned().map(|[what, proof]| (what, proof)).collect();
    let path = session.project()?.checkpoint(args.words.pop().as_deref(), &new)?;
    Ok(Report::new(json!({}), format!("committed {}", path.display()))
        .with("checkpoint", path.to_string_lossy()))
}

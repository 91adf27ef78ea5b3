use px_core::Result;
use px_core::ecosystem::{Ecosystem, Handoff};

use crate::args::{AgentFlags, Which};
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    agents: AgentFlags,
    #[command(flatten)]
    letter: Letter,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "To another repository")]
struct Letter {
    /// The repository that should go on: a member's id, or a path
    #[arg(long, value_name = "REPO", requires = "summary", conflicts_with = "slug")]
    to: Option<String>,
    /// What is left to do there
    #[arg(long, value_name = "TEXT", requires = "to", allow_hyphen_values = true)]
    summary: Option<String>,
    /// Something that has been decided (repeatable)
    #[arg(long = "decision", value_name = "TEXT", requires = "to", allow_hyphen_values = true)]
    decisions: Vec<String>,
    /// A file that changed here (repeatable) [default: what git shows as changed]
    #[arg(long = "file", value_name = "PATH", requires = "to")]
    files: Vec<String>,
    /// A command that checks the state; it is shown, and never run (repeatable)
    #[arg(long, value_name = "COMMAND", requires = "to")]
    verify: Vec<String>,
    /// Something still to be settled (repeatable)
    #[arg(long = "question", value_name = "TEXT", requires = "to", allow_hyphen_values = true)]
    questions: Vec<String>,
}

pub(super) async fn run(Args { which, agents, letter }: Args, session: &Session) -> Result<Report> {
    let Some(to) = letter.to else {
        return session.step(&which, &agents, async |mission| mission.handoff().await).await;
    };
    let mut handoff = Handoff::default();
    handoff.summary = letter.summary.unwrap_or_default();
    handoff.decisions = letter.decisions;
    handoff.files_touched = letter.files;
    handoff.verification_commands = letter.verify;
    handoff.open_questions = letter.questions;
    let handoff = Ecosystem::open(&session.context)?.hand_off(&to, handoff)?;
    Ok(Report::new(
        &handoff,
        format!(
            "wrote {}\nNext: run `px continue` in {}",
            handoff.inbox_path.display(),
            handoff.to_repo
        ),
    ))
}

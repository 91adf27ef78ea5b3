use clap::ValueEnum;
use px_core::prove::{Options, prove, sarif};
use px_core::review::Proof;
use px_core::{Exit, Result};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// `<base>..<head>`, or one commit [default: what this branch adds to the primary one]
    range: Option<String>,
    /// The command that runs the tests [default: the gate of the base, or else a detected one]
    #[arg(long, value_name = "COMMAND")]
    command: Option<String>,
    /// The command that installs what they need
    #[arg(long, value_name = "COMMAND", requires = "command")]
    setup_command: Option<String>,
    /// Take back each hunk in turn, and list those that no test notices
    #[arg(long)]
    hunks: bool,
    /// Show each finding's old test and its failure
    #[arg(long)]
    details: bool,
    /// How to print the report
    #[arg(long, default_value = "text", conflicts_with = "json")]
    format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Sarif,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut options = Options::default();
    options.range = args.range;
    options.command = args.command;
    options.setup_command = args.setup_command;
    options.hunks = args.hunks;
    let proof = prove(&session.context, &options).await?;
    let text = match args.format {
        Format::Text => describe(&proof, args.details),
        Format::Sarif => format!("{:#}\n", sarif(&proof)),
    };
    let exit = if proof.findings.is_empty() { Exit::Done } else { Exit::DidNotPass };
    Ok(Report::new(&proof, text).exiting(exit))
}

fn describe(proof: &Proof, has_details: bool) -> String {
    let mut lines = proof.overview();
    for finding in &proof.findings {
        let detail =
            if has_details { finding.detail.replace('\n', "\n    ") } else { finding.summary() };
        lines.push(format!("- {detail}"));
    }
    lines.push(match proof.findings.len() {
        0 => "No finding.".into(),
        count if has_details => format!("Findings: {count}."),
        count => format!("Findings: {count}. --details shows each old test and its failure."),
    });
    lines.join("\n") + "\n"
}

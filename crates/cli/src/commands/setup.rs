use px_core::agents::sandbox::Level;
use px_core::mission::Trial;
use px_core::{Exit, Result};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The gate: a shell command that every change must pass [default: detected]
    #[arg(long, value_name = "COMMAND")]
    command: Option<String>,
    /// Try the gate under the strict sandbox, and use that here if it passes
    #[arg(long)]
    strict: bool,
    /// Do not try the commands in a new checkout
    #[arg(long)]
    no_trial: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let project = session.project()?;
    let mut setup = match args.no_trial || args.strict {
        true => project.setup(args.command.as_deref())?,
        false => project.setup_with_trial(args.command.as_deref()).await?,
    };
    let mut gates = Vec::new();
    if args.strict {
        gates = project.setup_strict().await?;
    }
    let has_failed = gates.iter().any(|gate| !gate.passed);
    if args.strict && !has_failed {
        setup.sandbox = Level::Strict;
    }
    let sandbox = match setup.sandbox {
        level if has_failed => format!("{level}, as before: the gate fails under strict"),
        Level::Strict => "strict".into(),
        level => {
            format!("{level}; `px setup --strict` also keeps credentials and the network away")
        }
    };
    let agents: Vec<_> = setup.agents.iter().map(|agent| agent.as_str()).collect();
    let agents = if agents.is_empty() {
        "none found; `px agents` lists the programs".into()
    } else {
        agents.join(", ")
    };
    let gate = setup
        .command
        .as_deref()
        .unwrap_or("none found; set one with `px setup --command \"<command>\"`");
    let prepare = setup
        .setup_command
        .as_ref()
        .map(|command| format!("set-up  {command}\n"))
        .unwrap_or_default();
    let path = setup.path.display();
    let missing = match &setup.missing_programs[..] {
        [] => String::new(),
        programs => {
            format!("missing {}, which this project's files ask for\n", programs.join(", "))
        }
    };
    let trial = setup.trial.as_ref().map(describe).unwrap_or_default();
    let text = format!(
        "config  {path}\ngate    {gate}\n{prepare}{trial}{missing}agents  {agents}\nsandbox {sandbox}"
    );
    // A gate that the user names is theirs to judge.
    let is_unproven = setup.is_detected && matches!(setup.trial, Some(Trial::Failed { .. }));
    let exit = if has_failed || is_unproven { Exit::DidNotPass } else { Exit::Done };
    Ok(Report::new(&setup, text).with("gates", gates).exiting(exit))
}

fn describe(trial: &Trial) -> String {
    let result = match trial {
        Trial::Proven => "the gate passes in a new checkout, and fails there on broken code".into(),
        Trial::Failed { problem } => format!("NOT PROVEN in a new checkout: {problem}"),
        _ => "NOT PROVEN: the gate cannot fail, even with every source file broken".into(),
    };
    format!("trial   {result}\n")
}

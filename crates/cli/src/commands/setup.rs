use std::sync::Arc;

use px_core::agents::async_trait;
use px_core::mission::{Project, Setup, Trial};
use px_core::review::GateRun;
use px_core::{Asker, Exit, Question, Result};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The gate: a shell command that every change must pass [default: detected]
    #[arg(long, value_name = "COMMAND")]
    command: Option<String>,
    /// Allow each path, host and variable that the gate lacks in the sandbox, without asking
    #[arg(long)]
    yes: bool,
    /// The repository has no tests: let changes land with no gate
    #[arg(long, conflicts_with_all = ["command", "strict"])]
    no_tests: bool,
    /// Have this repository ask for the strict sandbox, whatever agents.json says
    #[arg(long)]
    strict: bool,
    /// Do not try the commands in a new checkout
    #[arg(long)]
    no_trial: bool,
}

struct Yes;

#[async_trait]
impl Asker for Yes {
    async fn answer(&self, _: &Question) -> Option<String> {
        Some("yes".into())
    }
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut context = session.context.clone();
    if args.yes {
        context.asker = Some(Arc::new(Yes));
    }
    let project = Project::open(&context)?;
    let command = args.command.as_deref();
    let setup = match () {
        () if args.no_tests => project.setup_without_tests()?,
        () if args.strict => project.setup_strict(command).await?,
        () if args.no_trial => project.setup(command)?,
        () => project.setup_with_trial(command).await?,
    };
    let has_failed = matches!(setup.trial, Some(Trial::Failed { .. }));
    // A gate that the user names is theirs to judge.
    let exit = if has_failed && (setup.is_detected || args.strict) {
        Exit::DidNotPass
    } else {
        Exit::Done
    };
    Ok(Report::new(&setup, describe(&setup)).exiting(exit))
}

fn describe(setup: &Setup) -> String {
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(", "));
    let agents: Vec<_> = setup.agents.iter().map(ToString::to_string).collect();
    let no_gate = if setup.no_tests { "none: there are no tests" } else { "none found" };
    let lines = [
        ("config", Some(setup.path.display().to_string())),
        ("gate", Some(setup.command.clone().unwrap_or(no_gate.into()))),
        ("set-up", setup.setup_command.clone()),
        (
            "missing",
            list(&setup.missing_programs).map(|it| it + ", which this project's files ask for"),
        ),
        (
            "agents",
            Some(list(&agents).unwrap_or("none found; `px agents` lists the programs".into())),
        ),
        ("sandbox", Some(setup.sandbox.to_string())),
        ("allowed", list(&setup.allowed.flags())),
        ("trial", setup.trial.as_ref().map(result)),
        ("tests", setup.gates.iter().all(|run| run.passed).then(|| census(&setup.gates)).flatten()),
        ("next", Some(next_step(setup).into())),
    ];
    let lines = lines.into_iter().filter_map(|(label, text)| Some(format!("{label:7} {}", text?)));
    lines.collect::<Vec<_>>().join("\n")
}

fn census(runs: &[GateRun]) -> Option<String> {
    let none = "px cannot count this gate's tests, so a deleted one would not show. If it writes \
                JUnit XML, name the file in adapters.verification.junit";
    let count = runs.iter().filter_map(GateRun::tests_passed).reduce(u64::saturating_add);
    runs.first().map(|_| count.map_or(none.into(), |count| format!("{count} pass")))
}

fn result(trial: &Trial) -> String {
    match trial {
        Trial::Proven { ran_the_code: true } => {
            "the gate passes in a new checkout, and fails there on broken code, which it runs"
                .into()
        }
        Trial::Proven { .. } => {
            "the gate passes in a new checkout, and fails there on broken code; \
                                 a compiler or a linter may have done that before any test ran"
                .into()
        }
        Trial::Failed { problem } => format!("NOT PROVEN in a new checkout: {problem}"),
        _ => "NOT PROVEN: the gate cannot fail, even with every source file broken".into(),
    }
}

fn next_step(setup: &Setup) -> &'static str {
    match &setup.trial {
        _ if setup.command.is_none() && !setup.no_tests => {
            "run `px setup --command \"<command>\"`, or `px setup --no-tests`"
        }
        Some(Trial::Failed { .. }) => "mend that, and run `px setup` again",
        Some(Trial::CannotFail) => "give a gate that runs the tests, with `px setup --command`",
        _ => "commit the config, and run `px run \"<request>\"`",
    }
}

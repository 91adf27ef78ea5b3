use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use px_core::agents::store::FileError;
use px_core::agents::{Block, Diagnosis, Hour, Registry, Step};
use px_core::operator::{self, AgentStatus};
use px_core::{Context, Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Take an agent out of use, in every repository
    Block {
        agent: String,
        /// The local hour at which the block ends [default: never]
        #[arg(long, value_name = "YYYY-MM-DD HH")]
        until: Option<Hour>,
        /// Why, for `px agents` to show
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Lift an agent's block
    Unblock { agent: String },
    /// Say whether a finished run hit a usage limit, and change nothing
    Diagnose(Run),
}

#[derive(Debug, clap::Args)]
struct Run {
    /// The agent that ran
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// Its exit code
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: i32,
    /// What it printed to stdout
    #[arg(long, value_name = "FILE", default_value = "/dev/null")]
    stdout: PathBuf,
    /// What it printed to stderr
    #[arg(long, value_name = "FILE", default_value = "/dev/null")]
    stderr: PathBuf,
    /// When it ended [default: now]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
}

pub(super) async fn run(args: Args, Session { context, .. }: &Session) -> Result<Report> {
    match args.action {
        None => Ok(list(&operator::agents(context).await?)),
        Some(Action::Block { agent, until, reason }) => {
            let mut block = Block::default();
            block.until = until;
            block.reason = reason;
            let name = operator::set_block(context, &agent.as_str().into(), Some(&block))?;
            Ok(Report::new(&block, format!("{name} is {block}"))
                .with("agent", name)
                .with("blocked", true))
        }
        Some(Action::Unblock { agent }) => {
            let name = operator::set_block(context, &agent.as_str().into(), None)?;
            Ok(Report::new(
                json!({"agent": name, "blocked": false}),
                format!("{name} is not blocked"),
            ))
        }
        Some(Action::Diagnose(run)) => diagnose(context, &run),
    }
}

fn list(agents: &[AgentStatus]) -> Report {
    let row = |agent: &AgentStatus| {
        let installed = match (&agent.version, agent.installed) {
            (Some(version), _) => version.clone(),
            (None, true) => "yes".into(),
            (None, false) => format!("no ({})", agent.program),
        };
        let steps: Vec<_> = agent.steps.iter().map(|step| step.as_str()).collect();
        let block = agent.block.as_ref().map(ToString::to_string).unwrap_or_default();
        let steps = match Step::ALL
            .iter()
            .filter(|step| !agent.steps.contains(step))
            .map(|step| step.as_str())
            .collect::<Vec<_>>()
        {
            others if others.is_empty() => "all".to_owned(),
            others if others.len() < steps.len() => format!("all but {}", others.join(" ")),
            _ => steps.join(" "),
        };
        [agent.name.to_string(), installed, steps, block]
    };
    let table = frontend::table(["AGENT", "INSTALLED", "STEPS", "BLOCK"], agents.iter().map(row));
    Report::new(json!({"agents": agents}), table)
}

fn diagnose(context: &Context, run: &Run) -> Result<Report> {
    let open = |path: &Path| {
        File::open(context.cwd.join(path)).map(BufReader::new).map_err(FileError::io(path))
    };
    let registry = Registry::load(&context.host)?;
    let clock = context.host.clock.now();
    let now = run.now.map_or(clock.clone(), |now| now.to_zoned_datetime(clock.time_zone().clone()));
    let agent = registry.get(&run.agent.as_str().into())?;
    let diagnosis = agent.diagnose(run.exit_code, open(&run.stdout)?, open(&run.stderr)?, &now);
    let no_limit = json!({"limit": false, "resetsAt": null, "until": null});
    Ok(match diagnosis.map_err(FileError::io(&run.stdout))? {
        Diagnosis::Limit { resets_at, until, said } => {
            let json = json!({"limit": true, "resetsAt": resets_at, "until": until});
            Report::new(json, format!("a usage limit, until {until}:00: {said}"))
        }
        Diagnosis::LoggedOut { said } => {
            Report::new(no_limit, format!("no limit; it is not logged in: {said}"))
        }
        Diagnosis::Success => Report::new(no_limit, "no limit; the run succeeded"),
        _ => Report::new(no_limit, "no limit; the run failed for another reason"),
    })
}

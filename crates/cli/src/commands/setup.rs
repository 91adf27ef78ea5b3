use px_core::Result;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The gate: a shell command that every change must pass [default: detected]
    #[arg(long, value_name = "COMMAND")]
    command: Option<String>,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let setup = session.project()?.setup(args.command.as_deref())?;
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
    let text =
        format!("config  {}\ngate    {gate}\n{prepare}agents  {agents}", setup.path.display());
    Ok(Report::new(&setup, text))
}

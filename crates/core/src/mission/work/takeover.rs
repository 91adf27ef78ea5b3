//! Handing a mission's worktree to a person.

use px_agents::Step;
use px_agents::process::Process;

use crate::Result;
use crate::mission::claim::{Claim, worktree};
use crate::shared::error::MissionError;

/// Runs the agent's own program on its last conversation, or else the user's shell.
pub(crate) async fn run(mission: &mut Claim) -> Result<()> {
    let context = mission.project.context.clone();
    if context.is_an_agent_s() {
        return Err(MissionError::MessageByAgent.into());
    }
    worktree::open(mission).await?;
    let history = mission.ledger.history();
    let last = [Step::Active, Step::Draft].into_iter().find_map(|step| history.conversation(step));
    let launcher = mission.project.launcher()?;
    let agent = last.and_then(|last| launcher.registry().get(&last.agent).ok());
    let session = agent.zip(last).and_then(|(agent, last)| agent.session(last));
    let shell = context.host.env.get("SHELL").unwrap_or(px_os::SHELL.as_ref());
    let (program, args) = session.unwrap_or((shell.as_ref(), Vec::new()));
    let env = context.child_env().with("PX_MISSION_DIR", mission.dir_on_disk());
    let dir = &mission.record.worktree;
    let process = Process::new(program, dir, &env).args(args);
    context.note(format!(
        "opening {} in {}; leave it to hand back",
        program.display(),
        dir.display()
    ));
    Ok(mission
        .project
        .change_loop(None)
        .runner()
        .on_terminal(&mission.checkout(), process, agent)
        .await?)
}

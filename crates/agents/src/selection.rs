//! The order in which agents are offered a task.

use crate::{Agent, AgentName, Environment, Error, Registry, Result, Task};

/// The installed agents that may take a task, the first choice first. Blocks are not looked at.
pub(crate) struct Ranking<'a> {
    pub(crate) agents: Vec<&'a Agent>,
    /// The agent that a flag or `WORKFLOW_AGENT` named.
    pub(crate) requested: Option<&'a Agent>,
}

pub(crate) fn rank<'a>(
    registry: &'a Registry,
    env: &Environment,
    task: &Task,
    troubled: &[AgentName],
) -> Result<Ranking<'a>> {
    let pinned = task.pinned.as_ref().map(|name| registry.installed(name)).transpose()?;
    let from_env = env.text("WORKFLOW_AGENT").filter(|_| pinned.is_none());
    let from_env = from_env.map(|name| registry.installed(&name.into())).transpose()?;
    let previous = task.follow_up.as_ref().and_then(|(had, _)| registry.installed(&had.agent).ok());

    let mut pool = registry.pool(task.step, task.favourite.as_ref());
    pool.draw();
    let mut others: Vec<_> = pool.everyone().filter(|agent| agent.is_installed()).collect();
    others.sort_by_key(|agent| troubled.contains(&agent.name));
    others.splice(..0, from_env);
    others.sort_by_key(|agent| task.authors.contains(&agent.family));

    // A fix round goes back to whoever did the work, unless the user now names someone else.
    let mut agents: Vec<&Agent> = Vec::new();
    for agent in pinned.into_iter().chain(previous).chain(others) {
        let is_ranked = agents.iter().any(|ranked| ranked.name == agent.name);
        if !is_ranked && !task.excluded.contains(&agent.name) {
            agents.push(agent);
        }
    }
    if agents.is_empty() {
        let mut programs: Vec<_> = pool.everyone().map(|agent| agent.program.clone()).collect();
        programs
            .extend(registry.unknown_names().iter().map(|name| format!("{name} (not defined)")));
        let asked = registry.narrower.of(task.step).into_iter().flat_map(|it| &it.eligible);
        let barred = asked.filter_map(|name| registry.get(name).ok());
        let barred = barred.filter(|agent| pool.everyone().all(|it| it.name != agent.name));
        programs.extend(
            barred.map(|it| {
                format!("{} (asked for by the repository, but not in your pool)", it.name)
            }),
        );
        programs.sort();
        programs.dedup();
        let file = registry.path().to_owned();
        return Err(Error::NoneInstalled { step: task.step, programs, file });
    }
    Ok(Ranking { agents, requested: pinned.or(from_env) })
}

//! The operator's view of their agents.

use px_agents::{Agent, AgentName, Block, Blocklist, Family, Launcher, Registry, Step};
use serde::Serialize;

use crate::shared::agents;
use crate::{Context, Result};

/// How one agent stands.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentStatus {
    /// Its name.
    pub name: AgentName,
    /// Its family.
    pub family: Family,
    /// The program that runs it.
    pub program: String,
    /// Whether that program was found.
    pub installed: bool,
    /// What the program says its version is.
    pub version: Option<String>,
    /// The steps that it is chosen for.
    pub steps: Vec<Step>,
    /// Whether it is blocked now.
    pub blocked: bool,
    /// Until when, and why.
    #[serde(flatten)]
    pub block: Option<Block>,
}

fn launcher(context: &Context) -> Result<Launcher> {
    agents::launcher(context, context.repo().ok().as_ref())
}

/// Every agent.
pub async fn agents(context: &Context) -> Result<Vec<AgentStatus>> {
    let launcher = launcher(context)?;
    let registry = launcher.registry();
    let blocklist = Blocklist::of(&context.host);
    let status = async |agent: &Agent| {
        let block = blocklist.block_on(agent, &context.now())?;
        Ok(AgentStatus {
            name: agent.name().clone(),
            family: agent.family().clone(),
            program: agent.program().to_owned(),
            installed: agent.is_installed(),
            version: agent.version(&context.host).await,
            steps: registry.steps_of(agent),
            blocked: block.is_some(),
            block,
        })
    };
    futures_util::future::try_join_all(registry.agents().iter().map(status)).await
}

/// Each installed agent, with its block if it has one. No program is started.
pub fn limits(context: &Context) -> Result<Vec<(AgentName, Option<Block>)>> {
    let registry = Registry::load(&context.host)?;
    let blocklist = Blocklist::of(&context.host);
    let installed = registry.agents().iter().filter(|agent| agent.is_installed());
    let limit =
        |agent: &Agent| Ok((agent.name().clone(), blocklist.block_on(agent, &context.now())?));
    installed.map(limit).collect()
}

/// Blocks an agent, or with `None` lifts its block. Gives the name that it is recorded under.
pub fn set_block(context: &Context, name: &AgentName, block: Option<&Block>) -> Result<AgentName> {
    let launcher = launcher(context)?;
    let agent = launcher.registry().get(name)?;
    let blocklist = Blocklist::of(&context.host);
    match block {
        Some(block) => blocklist.block(agent, block)?,
        None => blocklist.unblock(agent)?,
    }
    Ok(agent.name().clone())
}

//! The operator's agents, for a command.

use px_agents::{AgentsFile, Blocklist, BlocklistFile, Launcher};
use px_git::Repo;

use super::settings::{Config, check_keys};
use crate::{Context, Result};

/// A launcher that reports to `context`.
///
/// It brings over a blocklist that parallix kept inside `repo`, if the operator has none yet.
pub(crate) fn launcher(context: &Context, repo: Option<&Repo>) -> Result<Launcher> {
    if let Some(repo) = repo {
        let main = repo.worktrees()?.into_iter().find(|worktree| worktree.is_main);
        let here = repo.opened_checkout().map(|checkout| checkout.path().to_owned());
        let names =
            ["parallix/config/agents.local.json", "config/agents.local.json", "agents.local.json"];
        let mut legacy: Vec<_> = here.iter().flat_map(|dir| names.map(|n| dir.join(n))).collect();
        legacy.extend(main.map(|main| main.path.join("agents.local.json")));
        legacy.dedup();
        Blocklist::of(&context.host)
            .migrate(&legacy)?
            .into_iter()
            .for_each(|note| context.warn(note));
    }
    let mut host = context.host.clone();
    host.env = context.child_env();
    let launcher = Launcher::new(host, context.cancel.clone())?;
    check_keys::<AgentsFile>(
        context,
        launcher.registry().path(),
        &["sandbox", "sandbox.level", "sandbox.*"],
    )?;
    check_keys::<BlocklistFile>(context, Blocklist::of(&context.host).path(), &[])?;
    let launcher = match context.workers.clone() {
        Some(workers) => launcher.among(workers),
        None => launcher,
    };
    Ok(launcher.waiting(context.wait).observed_by(context.agent_observer()))
}

/// Like [`launcher`], with the models and pools that `config` asks for.
pub(crate) fn configured(context: &Context, repo: &Repo, config: &Config) -> Result<Launcher> {
    let asked = config.adapters.agents.clone();
    Ok(launcher(context, Some(repo))?.with_models(asked.models).with_pools(asked.steps))
}

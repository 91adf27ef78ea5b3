//! Whether px can work here, and how to mend what stops it.

use px_agents::Step;

use crate::mission::Project;
use crate::shared::agents;
pub use crate::shared::{Finding, Health};
use crate::{Context, Result, operator};

/// The first git with `merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];

/// Looks at git, the identity, the config, the gate, the sandbox, the forge and the agents.
pub async fn examine(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    match context.repo() {
        Ok(repo) => {
            findings.push(Finding::of("git", git_version(&repo)));
            findings.push(Finding::of(
                "identity",
                repo.user().map(|user| user.to_string()).map_err(Into::into),
            ));
            match Project::open(context) {
                Ok(project) => findings.extend(project.findings().await),
                Err(error) => findings.push(Finding::of("config", Err(error))),
            }
        }
        Err(error) => findings.push(Finding::of("git", Err(error))),
    }
    findings.extend(
        agents(context).await.unwrap_or_else(|error| vec![Finding::of("agents", Err(error))]),
    );
    findings
}

fn git_version(repo: &px_git::Repo) -> Result<String> {
    if repo.is_git_older_than(&OLDEST_GIT)? {
        return Err(px_git::Error::GitTooOld.into());
    }
    Ok(repo.git_version()?)
}

async fn agents(context: &Context) -> Result<Vec<Finding>> {
    let launcher = agents::launcher(context, None)?;
    Step::ALL.iter().try_for_each(|step| launcher.ensure_installed(*step, None))?;
    let mut installed = operator::agents(context).await?;
    installed.retain(|agent| agent.installed);
    let mut findings = Vec::new();
    for agent in &installed {
        let name = &agent.name;
        if let Some(version) = &agent.version
            && let Some(oldest) = launcher.registry().get(name)?.needs_newer_than(version)
        {
            let detail = format!(
                "{name} ({version}) is older than {oldest}, the oldest that is known to work"
            );
            findings.push(Finding::warning(
                "agents",
                detail,
                format!("update `{}`", agent.program),
            ));
        }
        findings.push(match &agent.block {
            Some(block) => Finding::warning(
                "agents",
                format!("{name} is {block}"),
                format!("wait, or run `px agents unblock {name}`"),
            ),
            None => Finding::ok(
                "agents",
                format!("{name} ({})", agent.version.as_ref().unwrap_or(&agent.program)),
            ),
        });
    }
    if installed.iter().all(|agent| agent.family == installed[0].family) {
        let detail = "one family is installed, so it reviews its own work";
        findings.push(Finding::warning("agents", detail, "install a second agent"));
    }
    for name in launcher.registry().unknown_names() {
        let fix = format!("correct or define it in {}", launcher.registry().path().display());
        findings.push(Finding::warning(
            "agents",
            format!("a step names `{name}`, which is no agent"),
            fix,
        ));
    }
    Ok(findings)
}

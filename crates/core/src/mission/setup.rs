//! Writing `workflow.config.json` for the user. Keys that are there already stay.

use std::collections::BTreeSet;
use std::path::PathBuf;

use px_agents::AgentName;
use px_agents::sandbox::Level;
use px_agents::store::{self, FileError};
use px_review::GateRun;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::repository::Repository;
use super::{MissionError, inspect};
use crate::Result;
use crate::shared::change_loop;
use crate::shared::settings::{FILE_NAME, Provider, detect};

/// What [`Project::setup`] found.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Setup {
    /// The config file.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub path: PathBuf,
    /// The gate now in it.
    pub command: Option<String>,
    /// The command that prepares a new worktree.
    pub setup_command: Option<String>,
    /// The agents that are installed.
    pub agents: Vec<AgentName>,
    /// How far they and the gate are confined.
    pub sandbox: Level,
}

/// Where to show pull requests. What is left out keeps its value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviewSetup {
    /// The kind of forge; Forgejo unless one is configured.
    pub provider: Option<Provider>,
    /// The address of the Forgejo server.
    pub base_url: Option<String>,
    /// The repository there, as `owner/name`.
    pub repo: Option<String>,
    /// The name of the git remote.
    pub remote: Option<String>,
    /// The remote's address, where it is not the repository's page with `.git`.
    pub remote_url: Option<String>,
}

pub(super) fn setup(project: &Repository, command: Option<&str>) -> Result<Setup> {
    let launcher = project.launcher()?;
    let installed = launcher.registry().agents().iter().filter(|agent| agent.is_installed());
    let settings = &project.config.adapters;
    let detected = detect(project.home());
    let command = command.or(settings.verification.command()).or(detected.map(|(test, _)| test));
    let setup_command =
        settings.missions.setup_command.as_deref().or(detected.and_then(|(_, install)| install));
    let mut values = vec![("verification", "command", json!(command))];
    values.extend(setup_command.map(|command| ("missions", "setupCommand", json!(command))));
    let Repository { context, repo, config, .. } = project;
    Ok(Setup {
        sandbox: change_loop::sandbox(context, repo, config).settings(drop)?.level,
        path: write_config(project, values)?,
        command: command.map(str::to_owned),
        setup_command: setup_command.map(str::to_owned),
        agents: installed.map(|agent| agent.name().clone()).collect(),
    })
}

/// Runs the set-up command and the gate on the base, in a new checkout and under `strict`. Only if
/// they pass does it ask for that level.
pub(super) async fn setup_strict(project: &Repository) -> Result<Vec<GateRun>> {
    let mut strict = project.on_base(&project.base)?;
    strict.config.adapters.sandbox.level = Some(Level::Strict);
    let gates = strict.config.verification(None, &BTreeSet::new())?;
    if gates.is_empty() {
        return Err(MissionError::NoGateToProve.into());
    }
    let base = strict.repo.branch_tip(&strict.base)?;
    let runs = strict.change_loop(None).run_every_gate(base, &gates).await?;
    if runs.iter().all(|run| run.passed) {
        write_config(project, vec![("sandbox", "level", json!(Level::Strict))])?;
    }
    Ok(runs)
}

pub(super) async fn setup_review(
    project: &Repository,
    wanted: &ReviewSetup,
) -> Result<Option<String>> {
    let current = &project.config.adapters.review;
    let configured = current.provider.filter(|provider| *provider != Provider::None);
    let provider = wanted.provider.or(configured).unwrap_or(Provider::Forgejo);
    let mut values = vec![("review", "provider", json!(provider))];
    if provider == Provider::None {
        return write_config(project, values).map(|_| None);
    }
    let needed = |given: &Option<String>, current: &Option<String>, flag: &str| {
        given
            .clone()
            .or(current.clone())
            .ok_or_else(|| MissionError::ForgeSettings(format!("{flag} is needed")))
    };
    let repo = needed(&wanted.repo, &current.repo, "--repo <owner/name>")?;
    let remote = wanted.remote.as_ref().unwrap_or(&current.remote);
    values.extend([("review", "repo", json!(repo)), ("review", "remote", json!(remote))]);
    let mut server = "https://github.com".to_owned();
    if provider == Provider::Forgejo {
        server = needed(&wanted.base_url, &current.base_url, "--base-url <url>")?
            .trim_end_matches('/')
            .to_owned();
        values.push(("review", "baseUrl", json!(server)));
    }
    let url = wanted.remote_url.clone().unwrap_or_else(|| format!("{server}/{repo}.git"));
    project.repo.remote(remote).set_url(&url)?;
    write_config(project, values)?;
    if let Err(error) = inspect::probe_forge(&project.on_base(&project.base)?).await {
        project.context.warn(format!("the settings are saved, but {error}"));
    }
    Ok(Some(url))
}

fn write_config(project: &Repository, values: Vec<(&str, &str, Value)>) -> Result<PathBuf> {
    let path = project.home().join(FILE_NAME);
    let old = Value::Object(store::read_json::<Map<_, _>>(&path)?.unwrap_or_default());
    let mut file = old.clone();
    for (section, key, value) in values {
        let mut place = &mut file;
        for name in ["adapters", section, key] {
            let object = place.as_object_mut().ok_or_else(|| {
                FileError::invalid(&path, format!("expected an object around `{name}`"))
            })?;
            place = object.entry(name).or_insert_with(|| json!({}));
        }
        *place = value;
    }
    if file != old {
        store::write_json(&path, &file)?;
    }
    Ok(path)
}

//! Writing `workflow.config.json` for the user. Keys that are there already stay.

use std::path::PathBuf;

use px_agents::AgentName;
use px_agents::sandbox::{Allowed, Level};
use px_agents::store::{self, FileError};
use px_review::GateRun;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::trial;
use super::trial::{Commands, Trial};
use crate::Result;
use crate::mission::project::Repository;
use crate::mission::view::inspect;
use crate::shared::error::MissionError;
use crate::shared::settings::{FILE_NAME, Provider, Recipe, RecordsPlace, detect};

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
    /// The programs that the project's files ask for, and that are not installed.
    pub missing_programs: Vec<String>,
    /// What came of trying the commands in a new checkout, if that was done.
    pub trial: Option<Trial>,
    /// Whether px chose the gate, and not the user.
    pub is_detected: bool,
    /// Whether the config says that there are no tests.
    pub no_tests: bool,
    /// What the trial lacked, and the user has allowed.
    pub allowed: Allowed,
    /// The gate's runs in the trial.
    pub gates: Vec<GateRun>,
}

/// Where to show pull requests. What is left out keeps its value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviewSetup {
    /// The kind of forge; Forgejo unless one is configured.
    pub provider: Option<Provider>,
    /// The address of its server.
    pub base_url: Option<String>,
    /// The repository there, as `owner/name`.
    pub repo: Option<String>,
    /// The name of the git remote.
    pub remote: Option<String>,
    /// The remote's address, where it is not the repository's page with `.git`.
    pub remote_url: Option<String>,
}

/// The commands to choose from, the likeliest first. What the user has said stands in each.
fn choices(project: &Repository, command: Option<&str>, recipes: Vec<Recipe>) -> Vec<Commands> {
    let settings = &project.config.adapters;
    let given = settings.missions.setup_command.clone();
    let Some(gate) = command.or(settings.verification.command()) else {
        let usable = recipes.into_iter().filter(|it| given.is_none() || !it.needs_its_set_up());
        let commands =
            |it: Recipe| Commands { gate: Some(it.test), set_up: given.clone().or(it.set_up) };
        return usable.map(commands).collect();
    };
    let suits = |recipe: &Recipe| !recipe.needs_its_set_up() || gate.contains(".venv");
    let detected = recipes.into_iter().find(suits).and_then(|recipe| recipe.set_up);
    vec![Commands { gate: Some(gate.to_owned()), set_up: given.or(detected) }]
}

pub(crate) fn setup(project: &Repository, command: Option<&str>) -> Result<Setup> {
    let detected = detect(project.home(), &project.context.host.env);
    let first = choices(project, command, detected.recipes).into_iter().next();
    let setup = write_setup(project, command, first.unwrap_or_default())?;
    Ok(Setup { missing_programs: detected.missing, ..setup })
}

/// Takes the first choice that is proven, or else the first of all.
pub(crate) async fn setup_with_trial(project: &Repository, command: Option<&str>) -> Result<Setup> {
    let Some(base) = project.repo.branch(&project.base)? else { return setup(project, command) };
    project.launcher()?;
    let detected = detect(project.home(), &project.context.host.env);
    project.ensure_sandbox()?;
    let mut allowed = Allowed::default();
    let mut best = None;
    for commands in choices(project, command, detected.recipes) {
        let tried = trial::run(project, base, &commands, &mut allowed).await?;
        if tried.0.can_fail() {
            best = Some((commands, tried));
            break;
        }
        best.get_or_insert((commands, tried));
    }
    let (commands, tried) = best.unzip();
    let (trial, gates) = tried.unzip();
    let setup = write_setup(project, command, commands.unwrap_or_default())?;
    let gates = gates.unwrap_or_default();
    Ok(Setup { missing_programs: detected.missing, trial, allowed, gates, ..setup })
}

pub(crate) fn setup_without_tests(project: &Repository) -> Result<Setup> {
    let gate = project.config.adapters.verification.command.clone();
    let setup = write_setup(project, None, Commands { gate, set_up: None })?;
    write_config(project, vec![("verification", "none", json!(true))])?;
    Ok(Setup { no_tests: true, ..setup })
}

fn write_setup(project: &Repository, given: Option<&str>, commands: Commands) -> Result<Setup> {
    let launcher = project.launcher()?;
    let installed = launcher.registry().agents().iter().filter(|agent| agent.is_installed());
    let config = &project.config;
    let set_up = commands.set_up.or(config.adapters.missions.setup_command.clone());
    let mut values = vec![("verification", "command", json!(commands.gate))];
    values.extend(set_up.as_ref().map(|command| ("missions", "setupCommand", json!(command))));
    if config.source.is_none() && !project.side.has_folder(&project.missions_dir())? {
        values.push(("missions", "records", json!(RecordsPlace::Notes)));
    }
    Ok(Setup {
        sandbox: project.sandbox().settings(drop)?.level,
        path: write_config(project, values)?,
        command: commands.gate,
        setup_command: set_up,
        agents: installed.map(|agent| agent.name().clone()).collect(),
        missing_programs: Vec::new(),
        trial: None,
        no_tests: config.adapters.verification.no_tests,
        allowed: Allowed::default(),
        gates: Vec::new(),
        is_detected: given.or(config.adapters.verification.command()).is_none(),
    })
}

pub(crate) async fn setup_strict(project: &Repository, command: Option<&str>) -> Result<Setup> {
    let mut strict = project.clone();
    strict.config.adapters.sandbox.level = Some(Level::Strict);
    let setup = setup_with_trial(&strict, command).await?;
    match setup.trial {
        None => Err(MissionError::NoGateToProve.into()),
        Some(Trial::Failed { .. }) => {
            Ok(Setup { sandbox: project.sandbox().settings(drop)?.level, ..setup })
        }
        Some(_) => {
            write_config(project, vec![("sandbox", "level", json!(Level::Strict))]).map(|_| setup)
        }
    }
}

pub(crate) async fn setup_review(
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
    // Another kind of forge's address is of no use.
    let known = current.base_url.clone().filter(|_| configured == Some(provider));
    let server = match (provider, wanted.base_url.clone().or(known)) {
        (_, Some(url)) => url.trim().trim_end_matches('/').to_owned(),
        (Provider::Github, None) => "https://github.com".into(),
        (Provider::Gitlab, None) => "https://gitlab.com".into(),
        _ => needed(&None, &current.base_url, "--base-url <url>")?,
    };
    if wanted.base_url.is_some() || current.base_url.is_some() {
        values.push(("review", "baseUrl", json!(server)));
    }
    let url = wanted.remote_url.clone().or_else(|| ssh_address(project, remote, &server, &repo));
    let url = url.unwrap_or_else(|| format!("{server}/{repo}.git"));
    project.repo.remote(remote).set_url(&url)?;
    write_config(project, values)?;
    if let Err(error) = inspect::probe_forge(&project.on_base(&project.base)?).await {
        project.context.warn(format!("the settings are saved, but {error}"));
    }
    Ok(Some(url))
}

/// The SSH address by which the user reaches `repo` already. They may have no other way to push.
fn ssh_address(project: &Repository, remote: &str, server: &str, repo: &str) -> Option<String> {
    let host = server.split("://").last()?.split([':', '/']).next()?;
    let is_it = |url: &String| {
        let path = url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        let before = path.strip_suffix(&repo.to_lowercase()).filter(|it| it.ends_with([':', '/']));
        before.is_some_and(|it| it.contains(':') && !it.starts_with("http"))
    };
    // The host of the very remote may be an alias in SSH's config.
    let own = project.repo.remote(remote).url().filter(is_it);
    let others =
        ["origin", "upstream"].into_iter().filter_map(|name| project.repo.remote(name).url());
    own.or_else(|| others.filter(is_it).find(|url| url.contains(host)))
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

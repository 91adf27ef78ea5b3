//! What a mission's change must pass: gates by area, and the paths that it may not touch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use px_git::{Change, TreeId};
use px_review::{Gate, PathSet, Policy, ProtectedPaths};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::bookkeeping;
use super::locked::Claim;
use super::view::MissionView;
use crate::Result;
use crate::mission::project::{IntegrateOptions, Repository};
use crate::mission::record::restrictions;
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::settings::{EVERY_AREA, SettingsFile, policy_check};

const PIPELINES: &str = "config/integration-pipelines.json";
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Pipelines {
    /// The gates of a landing, each named after the top-level folder that it is for. One with any
    /// other name runs at every landing.
    gates: BTreeMap<String, Pipeline>,
}

impl SettingsFile for Pipelines {
    const GUARDS: &[&str] = &["gates", "run_last", "gates.*"];
}

#[derive(Deserialize, JsonSchema)]
struct Pipeline {
    /// A shell command.
    command: String,
    /// Lower numbers run first.
    #[serde(default)]
    order: i64,
    /// Run it after the others. It may then be named `<folder>-<anything>`.
    #[serde(default)]
    run_last: bool,
}

/// The integration gates of the `changed` areas, or with `None` of all, in their order.
pub(crate) fn pipelines(
    project: &Repository,
    changed: Option<&BTreeSet<String>>,
) -> Result<Vec<Gate>> {
    let file: Pipelines = project.side.load(&[PIPELINES])?.unwrap_or_default();
    let mut gates: Vec<_> = file.gates.into_iter().collect();
    if let Some(changed) = changed.filter(|_| !gates.is_empty()) {
        let repo = &project.repo;
        let base = repo.tree_of(repo.branch_tip(&project.base)?)?;
        let mut folders = repo.children(base, &"".into())?;
        folders.retain(|path| repo.entry(base, path).is_ok_and(|file| file.is_none()));
        gates.retain(|(name, gate)| {
            let name = name.trim().trim_matches(['/', '\\']).to_lowercase();
            let is_for = |area: &str| {
                let area = area.to_lowercase();
                name == area || (gate.run_last && name.starts_with(&format!("{area}-")))
            };
            name == EVERY_AREA
                || changed.iter().any(|area| is_for(area))
                || !folders.iter().any(|folder| is_for(&folder.to_string()))
        });
    }
    gates.sort_by_key(|(_, gate)| (gate.run_last, gate.order));
    Ok(gates.iter().map(|(name, gate)| project.config.gate(name, &gate.command)).collect())
}

/// The gates of a change to `areas` when it lands.
pub(crate) fn of_landing(
    mission: &MissionView,
    areas: &BTreeSet<String>,
    how: &IntegrateOptions,
) -> Result<Vec<Gate>> {
    let mut gates = mission.project.config.verification(None, areas)?;
    if !how.no_integration_gates {
        gates.extend(pipelines(&mission.project, Some(areas))?);
    }
    Ok(gates)
}

pub(crate) fn every_gate(project: &Repository) -> Result<Vec<Gate>> {
    Ok([project.config.verification(None, &BTreeSet::new())?, pipelines(project, None)?].concat())
}

/// It is asked once in a command, so that a mission can go on while others land.
pub(crate) async fn ensure_base_passes(mission: &mut Claim) -> Result<()> {
    if mission.state() != State::Done {
        let gates = mission.project.config.verification(None, &BTreeSet::new())?;
        if let Some(run) = mission.change(&[])?.failure_on_base(mission.base_tip()?, &gates).await?
        {
            let base = mission.record.base.clone();
            return Err(MissionError::BaseFails { base, command: run.command }.into());
        }
    }
    mission.options.require_green_base = false;
    Ok(())
}

/// A digest of all the settings that decide whether a change passes.
pub(crate) fn digest(mission: &MissionView) -> Result<u64> {
    let project = &mission.project;
    let gates = json!([project.config.adapters.verification, pipelines(project, None)?]);
    let preparation = project.config.preparation(project.home()).digest();
    Ok(px_agents::digest((gates.to_string(), preparation, &mission.record.progress.allowed)))
}

/// The top-level folders that the work changes. A file at the top counts as the area "".
pub(crate) fn areas(mission: &MissionView, changes: &[Change]) -> BTreeSet<String> {
    let paths = changes
        .iter()
        .filter(|change| !bookkeeping::owns(mission, &change.path))
        .map(|c| c.path.to_string());
    paths.map(|path| path.split_once('/').map_or("", |(folder, _)| folder).to_owned()).collect()
}

/// The checks that keep a change off the gates' own files, out of the restricted areas, and from
/// doing what the user has not asked for, and then `gates`.
pub(crate) fn policy(mission: &MissionView, base: TreeId, gates: Vec<Gate>) -> Result<Policy> {
    let progress = &mission.record.progress;
    let all_gates = every_gate(&mission.project)?;
    let allowed = PathSet::new(&progress.allowed)?;
    let mut policy = mission.project.config.policy(gates)?;
    policy.checks.push(policy_check(&mission.project.repo, base, &all_gates, allowed)?);
    policy.own_files = bookkeeping::outside_approval(mission);
    policy.began_on = progress.began_on.or(progress.fork);

    // An edit to the plan can add a restriction, and cannot lift one.
    let mut restrictions = restrictions::read(progress.plan.as_deref().unwrap_or_default()).rules;
    for added in restrictions::read(&mission.read_plan()?).rules {
        if !restrictions.contains(&added) {
            restrictions.push(added);
        }
    }
    let task = mission.record.task_file.as_ref().map(|_| format!("{}[ .]*", mission.record.slug));
    let folders = [&mission.backlog.open, &mission.backlog.completed];
    let tasks = task.iter().flat_map(|name| folders.map(|folder| format!("{folder}/{name}")));
    let own: Vec<_> = tasks.chain([mission.dir().to_string()]).collect();
    // px itself moves the task's file away, which the base may have gained meanwhile.
    let open_task = task.iter().map(|name| format!("{}/{name}", mission.backlog.open));
    policy.asked_for = PathSet::new(progress.allowed.iter().cloned().chain(open_task))?;
    for restriction in restrictions {
        let allowed = PathSet::new(progress.allowed.iter().chain(&restriction.except).chain(&own))?;
        let why = "MISSION.md lists it under Restricted Areas";
        policy.checks.push(Arc::new(ProtectedPaths::new(
            PathSet::in_any_case(&restriction.paths)?,
            allowed,
            why,
        )));
    }
    Ok(policy)
}

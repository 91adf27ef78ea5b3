//! The gates that each tree has passed. They are kept in the git folder, where no step can write.
//!
//! A gate may test what an earlier one has built, so a pass belongs to a whole list, in its order.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use px_agents::digest;
use px_agents::store;
use px_git::{CommitId, Repo, TreeId};
use serde::{Deserialize, Serialize};

use crate::model::{Census, Gate, GateRun, Result};
use crate::workspace::Workspaces;

/// A gate also depends on the machine, which px does not watch.
const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pass {
    commands: Vec<String>,
    preparation: u64,
    /// Whether no earlier gate had run in its checkout.
    was_fresh: bool,
    /// One for each command.
    censuses: Vec<Census>,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    worker: Option<String>,
    /// What was asked of that worker. A pass counts only where the same is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<Vec<String>>,
}

/// What gates run on. It is taken before they do, so that an edit made meanwhile gets no pass.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    pub(crate) tree: TreeId,
    pub(crate) preparation: u64,
}

impl Inputs {
    pub(crate) fn of(workspaces: &Workspaces, commit: CommitId) -> Result<Self> {
        let preparation = digest((workspaces.preparation.digest(), &workspaces.census.junit));
        Ok(Self { tree: workspaces.repo.tree_of(commit)?, preparation })
    }
}

fn labels(workspaces: &Workspaces) -> Option<Vec<String>> {
    workspaces.delegation.as_ref().map(|it| it.labels.clone())
}

fn folder(repo: &Repo) -> PathBuf {
    repo.common_dir().join("px/passes")
}

fn read(file: &Path, now: Timestamp) -> Vec<Pass> {
    let bytes = store::read(file).ok().flatten().unwrap_or_default();
    let lines = bytes.split(|byte| *byte == b'\n');
    let passes = lines.filter_map(|line| serde_json::from_slice::<Pass>(line).ok());
    passes.filter(|pass| now.duration_since(pass.at) < LIFETIME).collect()
}

/// The runs in which `inputs` have passed `gates`, or a list that begins with them.
pub(crate) fn known(
    workspaces: &Workspaces,
    inputs: Inputs,
    gates: &[Gate],
) -> Option<Vec<GateRun>> {
    if gates.is_empty() || !workspaces.reuses_passes {
        return gates.is_empty().then(Vec::new);
    }
    let file = folder(&workspaces.repo).join(inputs.tree.to_string());
    let commands: Vec<_> = gates.iter().map(|gate| gate.command.clone()).collect();
    let counts = |pass: &Pass| {
        pass.commands.starts_with(&commands)
            && pass.preparation == inputs.preparation
            && pass.was_fresh >= workspaces.fresh_for_gates
            && pass.censuses.len() == pass.commands.len()
            && pass.labels == labels(workspaces)
    };
    let pass = read(&file, workspaces.clock.now().timestamp()).into_iter().rfind(counts)?;
    let run = |(gate, census): (&Gate, Census)| GateRun {
        census: census.into(),
        ..GateRun::passed_before(&gate.name, &gate.command)
    };
    Some(gates.iter().zip(pass.censuses).map(run).collect())
}

/// Records how a list of gates ended. A failure takes back what the tree has passed before.
/// A full disk costs only another run.
pub(crate) fn keep(workspaces: &Workspaces, inputs: Inputs, runs: &[GateRun]) {
    for run in runs {
        let millis = run.elapsed.as_millis().to_string();
        let _ = store::write(&time_file(&workspaces.repo, &run.command), millis.as_bytes());
    }
    let file = folder(&workspaces.repo).join(inputs.tree.to_string());
    let pass = Pass {
        commands: runs.iter().map(|run| run.command.clone()).collect(),
        preparation: inputs.preparation,
        was_fresh: workspaces.fresh_for_gates,
        censuses: runs.iter().map(|run| Census::clone(&run.census)).collect(),
        worker: runs.last().and_then(|run| run.worker.clone()),
        labels: labels(workspaces),
        at: workspaces.clock.now().timestamp(),
    };
    if runs.iter().any(|run| !run.passed) {
        let _ = std::fs::remove_file(&file);
    } else if let Ok(line) = serde_json::to_string(&pass) {
        let _ = store::append_line(&file, format!("{line}\n").as_bytes());
    }
}

/// Takes back every pass. It is for a failure on files as they stand, which are not quite any tree
/// that has passed, and may differ from one in nothing that a gate reads.
pub(crate) fn discard_all(repo: &Repo) {
    for file in std::fs::read_dir(folder(repo)).into_iter().flatten().flatten() {
        let _ = std::fs::remove_file(file.path());
    }
}

/// Whether one of `gates` has been seen to fail only because px asked for a census.
pub(crate) fn fail_when_asked(repo: &Repo, gates: &[Gate]) -> bool {
    gates.iter().any(|gate| mark_of(repo, &gate.command).exists())
}

pub(crate) fn note_failure_when_asked(repo: &Repo, command: &str) -> Result<()> {
    Ok(store::write(&mark_of(repo, command), b"")?)
}

/// It is among the passes, and goes when `px clean` finds no pass in it.
fn mark_of(repo: &Repo, command: &str) -> PathBuf {
    folder(repo).join(format!("unasked-{:016x}", digest(command)))
}

fn time_file(repo: &Repo, command: &str) -> PathBuf {
    repo.common_dir().join(format!("px/gate-times/{:016x}", digest(command)))
}

/// How long `gates` took when they last ran, on any tree.
pub(crate) fn last_time(repo: &Repo, gates: &[Gate]) -> Duration {
    let millis = |gate: &Gate| {
        std::fs::read_to_string(time_file(repo, &gate.command)).ok()?.parse::<u32>().ok()
    };
    Duration::from_millis(gates.iter().filter_map(millis).map(u64::from).sum())
}

/// Removes the passes that are too old to count.
pub(crate) fn discard_expired(repo: &Repo, now: Timestamp) {
    for file in std::fs::read_dir(folder(repo)).into_iter().flatten().flatten() {
        if read(&file.path(), now).is_empty() {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

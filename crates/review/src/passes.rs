//! The gates that each tree has passed. They are kept in the git folder, where no step can write.

use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use px_agents::store;
use px_git::{Repo, TreeId};
use serde::{Deserialize, Serialize};

use crate::workspace::{Workspaces, digest};
use crate::{Gate, GateRun};

/// A gate also depends on the machine, which px does not watch.
const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Who could have left ignored files where a gate ran. A pass serves for its own level and lower ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Cleanliness {
    /// An agent.
    Touched,
    /// Only earlier gates.
    Reused,
    /// No one.
    New,
}

#[derive(Serialize, Deserialize)]
struct Pass {
    command: String,
    preparation: u64,
    cleanliness: Cleanliness,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    worker: Option<String>,
    /// What was asked of that worker. A pass counts only where the same is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<Vec<String>>,
}

fn labels(workspaces: &Workspaces) -> Option<Vec<String>> {
    workspaces.delegation.as_ref().map(|it| it.labels.clone())
}

fn folder(repo: &Repo) -> PathBuf {
    repo.common_dir().join("px/passes")
}

fn read(file: &std::path::Path, now: Timestamp) -> Vec<Pass> {
    let bytes = store::read(file).ok().flatten().unwrap_or_default();
    let lines = bytes.split(|byte| *byte == b'\n');
    let passes = lines.filter_map(|line| serde_json::from_slice::<Pass>(line).ok());
    passes.filter(|pass| now.duration_since(pass.at) < LIFETIME).collect()
}

/// For each of `gates`, whether `tree` has passed it in a checkout at least that clean.
pub(crate) fn known(
    workspaces: &Workspaces,
    tree: TreeId,
    gates: &[Gate],
    least: Cleanliness,
) -> Vec<bool> {
    let file = folder(&workspaces.repo).join(tree.to_string());
    let mut passes = read(&file, workspaces.clock.now().timestamp());
    let preparation = workspaces.preparation.digest();
    passes.retain(|it| {
        workspaces.reuses_passes && it.preparation == preparation && it.cleanliness >= least
    });
    passes.retain(|it| it.labels == labels(workspaces));
    gates.iter().map(|gate| passes.iter().any(|pass| pass.command == gate.command)).collect()
}

/// Records the passes among `runs`. A failure takes back what `tree` has passed before.
/// A full disk costs only another run.
pub(crate) fn keep(
    workspaces: &Workspaces,
    tree: TreeId,
    runs: &[GateRun],
    cleanliness: Cleanliness,
) {
    let folder = folder(&workspaces.repo);
    let file = folder.join(tree.to_string());
    if runs.iter().any(|run| !run.passed) {
        let _ = std::fs::remove_file(&file);
    }
    for run in runs {
        let millis = run.elapsed.as_millis().to_string();
        let _ = store::write(&time_file(&workspaces.repo, &run.command), millis.as_bytes());
        let pass = Pass {
            command: run.command.clone(),
            preparation: workspaces.preparation.digest(),
            cleanliness,
            worker: run.worker.clone(),
            labels: labels(workspaces),
            at: workspaces.clock.now().timestamp(),
        };
        if let (true, Ok(line)) = (run.passed, serde_json::to_string(&pass)) {
            let _ = store::append_line(&file, format!("{line}\n").as_bytes());
        }
    }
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

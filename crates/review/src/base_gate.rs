//! Asking whether a gate fails without the change too, and why.

use std::slice;

use px_git::{CommitId, RepoPath};

use crate::gating::{self, Extent, OnFailure, Place};
use crate::workspace::copying::{self, Listing};
use crate::workspace::{BaseRun, Company, Workspaces};
use crate::{Error, Event, Gate, GateRun, Result};

/// How much of the user's ignored files is copied to see whether a gate needs them.
const MAX_TRIED_BYTES: u64 = 2 << 30;

/// The run of `gate` on `base`. It is an error if that fails for want of the user's ignored files,
/// which no agent can supply.
pub(crate) async fn run(workspaces: &Workspaces, base: CommitId, gate: &Gate) -> Result<GateRun> {
    let tree = workspaces.repo.tree_of(base)?;
    let key = (tree, gate.command.clone(), workspaces.preparation.digest());
    let known = workspaces.scratch.base_runs().entry(key);
    let BaseRun { run, needs } =
        known.get_or_try_init(|| examine(workspaces, base, gate)).await?.clone();
    if !needs.is_empty() {
        return Err(Error::NeedsIgnoredFiles { command: gate.command.clone(), files: needs });
    }
    Ok(run)
}

async fn examine(workspaces: &Workspaces, base: CommitId, gate: &Gate) -> Result<BaseRun> {
    workspaces.observer.emit(Event::GateOnBase { name: gate.name.clone() });
    let gates = slice::from_ref(gate);
    let runs = gating::run_new(workspaces, Place::Gating(base), gates, OnFailure::TryAlone);
    let run = runs.await?.swap_remove(0);
    let mut needs = Vec::new();
    // Ignored files never reach a worker.
    if !run.passed && workspaces.delegation.is_none() {
        needs = ignored_files_that_help(workspaces, base, gate).await?;
        let is_named = |path: &RepoPath| run.output.contains(&path.to_string());
        needs.sort_by_key(|path| !is_named(path));
    }
    Ok(BaseRun { run, needs })
}

/// The gate gets copies, since it may write to them, and nothing may write to the user's checkout.
async fn ignored_files_that_help(
    workspaces: &Workspaces,
    base: CommitId,
    gate: &Gate,
) -> Result<Vec<RepoPath>> {
    let Some(boundary) = &workspaces.boundary else { return Ok(Vec::new()) };
    let users = workspaces.repo.checkout(&boundary.users);
    let mut files = users.ignored_entries().unwrap_or_default();
    let mut bytes = 0;
    files.retain(|path| {
        let place = users.path().join(path.as_path());
        // A cache can be made again. uv marks an environment as one.
        let is_cache = (place.join("CACHEDIR.TAG").exists() && !place.join("pyvenv.cfg").exists())
            || place.ends_with("__pycache__");
        let is_px =
            [".tmp", ".backmerge", ".momentum"].iter().any(|it| path.as_path().starts_with(it));
        if is_cache || is_px || place.join(".git").exists() {
            return false;
        }
        let size = Listing::of(users.path(), slice::from_ref(path)).bytes();
        (bytes + size <= MAX_TRIED_BYTES).then(|| bytes += size).is_some()
    });
    let given = workspaces.preparation.copy.iter().flat_map(|(_, files)| files);
    files.retain(|path| !given.clone().any(|given| path.is_within(given)));
    if files.is_empty() {
        return Ok(files);
    }
    workspaces.observer.emit(Event::GateWithIgnoredFiles { name: gate.name.clone() });
    let workspace = workspaces.for_one_trial(base).await?;
    files.retain(|path| workspace.checkout().ensure_no_links(path).is_ok());
    if copying::copy(users.path(), workspace.path(), &files).is_err() {
        return Ok(Vec::new());
    }
    let gates = slice::from_ref(gate);
    match gating::in_turn(workspaces, &*workspace, gates, Extent::All, Company::Any).await {
        Ok((runs, _)) if runs.iter().all(|run| run.passed) => Ok(files),
        _ => workspaces.ensure_not_cancelled().map(|()| Vec::new()),
    }
}

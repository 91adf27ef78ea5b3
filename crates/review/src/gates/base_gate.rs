//! Asking whether a gate fails without the change too, and why.

use std::slice;

use px_git::{CommitId, RepoPath};

use super::gating;
use super::gating::{Extent, Place};
use crate::model::{Error, Event, Gate, GateRun, Result};
use crate::workspace::copying::Listing;
use crate::workspace::{BaseFailure, Company, Workspaces, copying};

/// How much of the user's ignored files is copied to see whether a gate needs them.
const MAX_TRIED_BYTES: u64 = 2 << 30;

/// The first of `gates` that fails on `base`, if one does. No earlier pass counts: the question is
/// how the base fares now. It is an error if it fails for want of the user's ignored files, which no
/// agent can supply.
pub(crate) async fn failure(
    workspaces: &Workspaces,
    base: CommitId,
    gates: &[Gate],
) -> Result<Option<GateRun>> {
    let commands = gates.iter().map(|gate| gate.command.clone()).collect();
    let key = (workspaces.repo.tree_of(base)?, commands, workspaces.preparation.digest());
    let known = workspaces.scratch.base_runs().entry(key);
    match known.get_or_try_init(|| examine(workspaces, base, gates)).await?.clone() {
        Some(BaseFailure { run, needs }) if !needs.is_empty() => {
            Err(Error::NeedsIgnoredFiles { command: run.command, files: needs })
        }
        failure => Ok(failure.map(|failure| failure.run)),
    }
}

async fn examine(
    workspaces: &Workspaces,
    base: CommitId,
    gates: &[Gate],
) -> Result<Option<BaseFailure>> {
    let Some(last) = gates.last() else { return Ok(None) };
    workspaces.observer.emit(Event::GateOnBase { name: last.name.clone() });
    let mut runs =
        gating::run(workspaces, Place::Gating(base), gates, Extent::UntilOneFails).await?;
    let tried = &gates[..runs.len()];
    let Some(run) = runs.pop().filter(|run| !run.passed) else { return Ok(None) };
    let mut needs = Vec::new();
    // Ignored files never reach a worker.
    if workspaces.delegation.is_none() {
        needs = ignored_files_that_help(workspaces, base, tried, &run.name).await?;
        let is_named = |path: &RepoPath| run.output.contains(&path.to_string());
        needs.sort_by_key(|path| !is_named(path));
    }
    Ok(Some(BaseFailure { run, needs }))
}

/// The gate gets copies, since it may write to them, and nothing may write to the user's checkout.
async fn ignored_files_that_help(
    workspaces: &Workspaces,
    base: CommitId,
    gates: &[Gate],
    failing: &str,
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
    workspaces.observer.emit(Event::GateWithIgnoredFiles { name: failing.to_owned() });
    let workspace = workspaces.for_one_trial(base).await?;
    files.retain(|path| workspace.checkout().ensure_no_links(path).is_ok());
    if copying::copy(users.path(), workspace.path(), &files).is_err() {
        return Ok(Vec::new());
    }
    match gating::in_turn(workspaces, &*workspace, gates, Extent::UntilOneFails, Company::Any).await
    {
        Ok((runs, _)) if runs.iter().all(|run| run.passed) => Ok(files),
        _ => workspaces.ensure_not_cancelled().map(|()| Vec::new()),
    }
}

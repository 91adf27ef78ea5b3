//! Asking whether a gate fails without the change too, and why.

use std::slice;

use px_git::{CommitId, RepoPath, TreeId};

use super::gating::Extent;
use super::{gating, result_cache};
use crate::model::{Error, Event, Gate, GateRun, Result};
use crate::workspace::copying::Listing;
use crate::workspace::{BaseResult, Company, Workspaces, copying, gate_checkout};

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
    let BaseResult { mut runs, needs } = result(workspaces, base, gates).await?;
    match runs.pop().filter(|run| !run.passed) {
        Some(run) if !needs.is_empty() => {
            Err(Error::NeedsIgnoredFiles { command: run.command, files: needs })
        }
        failure => Ok(failure),
    }
}

/// The runs of `gates` on `base`, up to the first that fails. An earlier pass counts.
pub(crate) async fn runs(
    workspaces: &Workspaces,
    base: CommitId,
    gates: &[Gate],
) -> Result<Vec<GateRun>> {
    match result_cache::known(workspaces, result_cache::Inputs::of(workspaces, base)?, gates) {
        Some(runs) => Ok(runs),
        None => Ok(result(workspaces, base, gates).await?.runs),
    }
}

async fn result(workspaces: &Workspaces, base: CommitId, gates: &[Gate]) -> Result<BaseResult> {
    let commands = gates.iter().map(|gate| gate.command.clone()).collect();
    let key = (workspaces.repo.tree_of(base)?, commands, workspaces.preparation.digest());
    let known = workspaces.scratch.base_runs().entry(key);
    let workspaces = &workspaces.building_on(base);
    known.get_or_try_init(|| examine(workspaces, base, gates)).await.cloned()
}

async fn examine(workspaces: &Workspaces, base: CommitId, gates: &[Gate]) -> Result<BaseResult> {
    let mut result = BaseResult { runs: Vec::new(), needs: Vec::new() };
    let Some(last) = gates.last() else { return Ok(result) };
    workspaces.observer.emit(Event::GateOnBase { name: last.name.clone() });
    result.runs = gating::run(workspaces, base, gates, Extent::UntilOneFails).await?;
    let Some(run) = result.runs.last().filter(|run| !run.passed) else { return Ok(result) };
    if let Some(runs) = passes_unasked(workspaces, base, gates, run).await? {
        return Ok(BaseResult { runs, ..result });
    }
    // Ignored files never reach a worker.
    if workspaces.delegation.is_none() {
        let tried = &gates[..result.runs.len()];
        result.needs = ignored_files_that_help(workspaces, base, tried, &run.name).await?;
        result.needs.sort_by_key(|path| !run.output.contains(&path.to_string()));
    }
    Ok(result)
}

/// Asking for a census must not be why a gate has `failed`. If it is, px stops asking.
async fn passes_unasked(
    workspaces: &Workspaces,
    base: CommitId,
    gates: &[Gate],
    failed: &GateRun,
) -> Result<Option<Vec<GateRun>>> {
    let repo = &workspaces.repo;
    if !failed.has_failed_by_itself()
        || result_cache::fail_when_asked(repo, gates)
        || !may_have_tests(workspaces, repo.tree_of(base)?)?
    {
        return Ok(None);
    }
    workspaces
        .observer
        .emit(Event::Proving("the gate on the base, with no list of tests asked for".into()));
    let mut unasked = workspaces.clone();
    unasked.census.only_listens = true;
    let runs = gating::run(&unasked, base, gates, Extent::UntilOneFails).await?;
    if runs.iter().any(|run| !run.passed) {
        return Ok(None);
    }
    result_cache::note_failure_when_asked(repo, &failed.command)?;
    workspaces.observer.emit(Event::Warning(format!(
        "the gate `{}` failed when px asked it to name its tests, and passed when px did not. Until \
         `px clean`, px reads only what it prints by itself",
        failed.command
    )));
    Ok(Some(runs))
}

/// Whether `tree` has code whose tests px could count.
pub(crate) fn may_have_tests(workspaces: &Workspaces, tree: TreeId) -> Result<bool> {
    let counted =
        ["py", "rs", "go", "java", "kt", "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];
    let is_counted = |(path, _): &(RepoPath, _)| {
        path.as_path().extension().is_some_and(|ending| counted.iter().any(|it| ending == *it))
    };
    Ok(!workspaces.census.junit.is_empty()
        || workspaces.repo.files(tree, &"".into())?.iter().any(is_counted))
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
    let workspace = gate_checkout::for_one_trial(workspaces, base).await?;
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

//! Running gates so that a failure is the candidate's, and not that of a gate which ran beside it.

use px_git::CommitId;

use super::result_cache;
use super::result_cache::Inputs;
use crate::model::{Event, Gate, GateRun, Result};
use crate::workspace::{Builds, Company, GateTurn, Workspace, Workspaces, gate_checkout};

/// What follows from a failure beside other gates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFailure {
    TryAlone,
    /// It blames no one yet, so it is taken as it is.
    Accept,
}

/// Runs `gates` up to the first that fails, unless the tree has passed them all.
pub(crate) async fn run_new(
    workspaces: &Workspaces,
    commit: CommitId,
    gates: &[Gate],
    on_failure: OnFailure,
) -> Result<Vec<GateRun>> {
    let inputs = Inputs::of(workspaces, commit)?;
    if let Some(runs) = result_cache::known(workspaces, inputs, gates) {
        runs.iter().for_each(|run| workspaces.observer.emit(Event::GateFinished(run.clone())));
        return Ok(runs);
    }
    let runs = attempt(workspaces, commit, gates, Extent::UntilOneFails, on_failure).await?;
    result_cache::keep(workspaces, inputs, &runs);
    Ok(runs)
}

/// Which of several gates run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    UntilOneFails,
    All,
}

/// Runs `gates`, whatever the tree has passed before.
pub(crate) async fn run(
    workspaces: &Workspaces,
    commit: CommitId,
    gates: &[Gate],
    extent: Extent,
) -> Result<Vec<GateRun>> {
    let inputs = Inputs::of(workspaces, commit)?;
    let runs = attempt(workspaces, commit, gates, extent, OnFailure::TryAlone).await?;
    result_cache::keep(workspaces, inputs, &runs);
    Ok(runs)
}

async fn attempt(
    workspaces: &Workspaces,
    commit: CommitId,
    gates: &[Gate],
    extent: Extent,
    on_failure: OnFailure,
) -> Result<Vec<GateRun>> {
    let (first, had_company) = once(workspaces, commit, gates, extent, Company::Any).await?;
    let tries_alone = had_company && on_failure == OnFailure::TryAlone;
    let Some(failed) = first.iter().find(|run| !run.passed).filter(|_| tries_alone) else {
        return Ok(first);
    };
    workspaces.observer.emit(Event::GateRunsAlone { name: failed.name.clone() });
    let (mut second, _) = once(workspaces, commit, gates, extent, Company::Alone).await?;
    for (run, _) in second.iter_mut().zip(&first).filter(|(now, then)| now.passed && !then.passed) {
        run.flaky = true;
        workspaces.observer.emit(Event::Warning(format!(
            "the gate `{}` is flaky: it failed beside other gates, and passed alone. Each run has \
             its own $TMPDIR, and ports from $PX_PORT on",
            run.command
        )));
    }
    Ok(second)
}

/// Also says whether another gate ran meanwhile.
async fn once(
    workspaces: &Workspaces,
    commit: CommitId,
    gates: &[Gate],
    extent: Extent,
    company: Company,
) -> Result<(Vec<GateRun>, bool)> {
    let mut workspaces = workspaces.clone();
    workspaces.census.only_listens |= result_cache::fail_when_asked(&workspaces.repo, gates);
    let workspace =
        gate_checkout::of(&workspaces, commit, workspaces.repo.tree_of(commit)?).await?;
    in_turn(&workspaces, &*workspace, gates, extent, company).await
}

pub(crate) async fn in_turn(
    workspaces: &Workspaces,
    workspace: &dyn Workspace,
    gates: &[Gate],
    extent: Extent,
    mut company: Company,
) -> Result<(Vec<GateRun>, bool)> {
    let Workspaces { repo, scratch, env, cancel, .. } = workspaces;
    // The user's checkout builds as the user has it, and so does a step that runs px in its own.
    // A worker sees to its checkouts.
    let checkout = workspace.checkout();
    let is_ours =
        workspaces.delegation.is_none() && checkout.is_untrusted() && !checkout.has_private_repo();
    let builds = is_ours.then(|| Builds::of(repo, checkout, gates)).transpose()?;
    if builds.as_ref().is_some_and(Builds::may_be_shared) {
        company = Company::Alone;
    }
    let turn = match workspaces.delegation {
        // The worker knows what else runs there.
        Some(_) => GateTurn::default(),
        None => GateTurn::take(&scratch.locks(), company, env, cancel).await?,
    };
    builds.iter().try_for_each(Builds::outdate)?;
    let runs = workspace.run_gates(gates, extent == Extent::All).await?;
    builds.iter().try_for_each(Builds::note_place)?;
    Ok((runs, turn.end() && company == Company::Any))
}

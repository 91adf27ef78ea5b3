//! Gating changes that follow one another in one run, and finding how many of them pass.

use px_git::{BranchName, CommitId};

use super::bisection::Bisection;
use super::publishing::{CheckedOut, Landing};
use crate::gates::{OnFailure, gating};
use crate::model::{Error, Gate, GateRun, Result};
use crate::workspace::Workspaces;

/// The runs of `gates` on `commit`, if they pass. Whatever goes wrong may be the fault of one change
/// in it, and shows again when that one is gated alone.
pub(super) async fn try_gates(
    workspaces: &Workspaces,
    commit: CommitId,
    gates: &[Gate],
) -> Result<Option<Vec<GateRun>>> {
    let runs = gating::run_new(workspaces, commit, gates, OnFailure::Accept).await;
    workspaces.ensure_not_cancelled()?;
    let runs = runs.inspect_err(|error| tracing::debug!(%error, "a stack could not be gated"));
    Ok(runs.ok().filter(|runs| runs.iter().all(|run| run.passed)))
}

/// How many of `size` changes pass together, and the runs that show it. `lowest` gives the last
/// commit and the gates of a number of them. `begin` hears of each try, and whether one has failed.
pub(crate) async fn passing(
    workspaces: &Workspaces,
    size: usize,
    lowest: impl Fn(usize) -> (CommitId, Vec<Gate>),
    begin: impl Fn(usize, bool) -> Result<()>,
) -> Result<(usize, Vec<GateRun>)> {
    let mut bisection = Bisection::of(size);
    let mut evidence = Vec::new();
    while let Some(count) = bisection.next() {
        begin(count, bisection.has_failed())?;
        let (commit, gates) = lowest(count);
        let runs = try_gates(workspaces, commit, &gates).await?;
        bisection.hear(count, runs.is_some());
        evidence = runs.unwrap_or(evidence);
    }
    Ok((bisection.passing(), evidence))
}

/// Lands as many of `landings` as pass, with their commits as they are.
pub(crate) async fn land(
    workspaces: &Workspaces,
    landings: &[Landing],
    branch: &BranchName,
) -> Result<usize> {
    let base_of = |landing: &Landing| landing.verified.candidate.base;
    if landings.windows(2).any(|pair| base_of(&pair[1]) != pair[0].commit()) {
        return Err(Error::NotWhatWasChecked);
    }
    let count = match landings {
        [only] if only.ensure_gated().is_ok() => 1,
        _ => {
            let lowest = |count: usize| {
                let gates = landings[..count].iter().flat_map(|it| it.verified.policy.gates.all());
                (landings[count - 1].commit(), Gate::union(gates))
            };
            let base = landings.first().map(base_of);
            let workspaces = &base.map_or(workspaces.clone(), |base| workspaces.building_on(base));
            passing(workspaces, landings.len(), lowest, |_, _| Ok(())).await?.0
        }
    };
    let passed = &landings[..count];
    if let Some((first, last)) = passed.first().zip(passed.last()) {
        passed.iter().try_for_each(Landing::ensure_no_one_objects)?;
        last.publish_from(base_of(first), branch, CheckedOut::Refuse)?;
    }
    Ok(count)
}

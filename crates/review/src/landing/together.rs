//! Gating commits that follow one another once, and landing as many as pass.

use px_git::{BranchName, CommitId};

use super::publishing::{CheckedOut, Landing};
use crate::gates::{Bisection, OnFailure, Place, gating};
use crate::model::{Error, Gate, GateRun, Result};
use crate::workspace::{AuthorWorktree, Workspaces};

/// The runs of `gates` on `commit`, if they pass. Whatever goes wrong may be the fault of one change
/// in it, and shows again when that one is gated alone.
pub(crate) async fn try_gates(
    workspaces: &Workspaces,
    worktree: Option<&AuthorWorktree>,
    commit: CommitId,
    gates: &[Gate],
) -> Result<Option<Vec<GateRun>>> {
    let place = Place::of(worktree, commit);
    let runs = gating::run_new(workspaces, place, gates, OnFailure::Accept).await;
    workspaces.ensure_not_cancelled()?;
    let runs = runs.inspect_err(|error| tracing::debug!(%error, "a stack could not be gated"));
    Ok(runs.ok().filter(|runs| runs.iter().all(|run| run.passed)))
}

/// How many of `commits` pass together, and the runs that show it.
pub(crate) async fn passing(
    workspaces: &Workspaces,
    commits: &[CommitId],
    gates: &[Gate],
) -> Result<(usize, Vec<GateRun>)> {
    let mut bisection = Bisection::of(commits.len());
    let mut evidence = Vec::new();
    while let Some(count) = bisection.next() {
        let runs = try_gates(workspaces, None, commits[count - 1], gates).await?;
        bisection.hear(count, runs.is_some());
        evidence = runs.unwrap_or(evidence);
    }
    Ok((bisection.passing(), evidence))
}

pub(crate) async fn land(
    workspaces: &Workspaces,
    landings: &[Landing],
    branch: &BranchName,
) -> Result<usize> {
    let base_of = |landing: &Landing| landing.verified.candidate.base;
    if landings.windows(2).any(|pair| base_of(&pair[1]) != pair[0].commit()) {
        return Err(Error::NotWhatWasChecked);
    }
    let gates = Gate::union(landings.iter().flat_map(|it| &it.verified.policy.gates));
    let commits: Vec<_> = landings.iter().map(Landing::commit).collect();
    let passed = &landings[..passing(workspaces, &commits, &gates).await?.0];
    if let Some((first, last)) = passed.first().zip(passed.last()) {
        passed.iter().try_for_each(Landing::ensure_no_one_objects)?;
        last.publish_from(base_of(first), branch, CheckedOut::Refuse)?;
    }
    Ok(passed.len())
}

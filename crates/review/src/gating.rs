//! Running gates so that a failure is the candidate's, and not that of a gate which ran beside it.

use px_git::CommitId;

use crate::workspace::{Company, GateTurn, Renewal, Workspace, Workspaces};
use crate::{AuthorWorktree, Candidate, Event, Gate, GateRun, Purpose, Result};

/// Where gates run.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Worktree(&'a AuthorWorktree, &'a Candidate),
    /// A throwaway checkout that agents may have had.
    Building(CommitId),
    /// One that no agent is given.
    Gating(CommitId),
}

/// Which of several gates run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    UntilOneFails,
    All,
}

pub(crate) async fn run(
    workspaces: &Workspaces,
    place: Place<'_>,
    gates: &[Gate],
    extent: Extent,
) -> Result<Vec<GateRun>> {
    let (first, had_company) = once(workspaces, place, gates, extent, Company::Any).await?;
    let Some(failed) = first.iter().find(|run| !run.passed).filter(|_| had_company) else {
        return Ok(first);
    };
    workspaces.observer.emit(Event::GateRunsAlone { name: failed.name.clone() });
    let (mut second, _) = once(workspaces, place, gates, extent, Company::Alone).await?;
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
    place: Place<'_>,
    gates: &[Gate],
    extent: Extent,
    company: Company,
) -> Result<(Vec<GateRun>, bool)> {
    let (worktree, candidate) = match place {
        Place::Worktree(worktree, candidate) => (worktree, candidate),
        Place::Building(commit) => {
            let workspace = workspaces.for_building(commit).await?;
            return in_turn(workspaces, &*workspace, gates, extent, company).await;
        }
        Place::Gating(commit) => {
            let workspace = workspaces.for_gates(commit).await?;
            return in_turn(workspaces, &*workspace, gates, extent, company).await;
        }
    };
    let restore = || worktree.restore(&workspaces.repo, &workspaces.observer);
    let outcome = async {
        let checkout = worktree.lend(candidate)?;
        if workspaces.prepare(checkout, Purpose::Building, Renewal::ForFiles).await? {
            restore()?;
            worktree.lend(candidate)?;
        }
        in_turn(workspaces, &*workspaces.existing(checkout), gates, extent, company).await
    };
    let outcome = outcome.await;
    restore()?;
    outcome
}

pub(crate) async fn in_turn(
    workspaces: &Workspaces,
    workspace: &dyn Workspace,
    gates: &[Gate],
    extent: Extent,
    mut company: Company,
) -> Result<(Vec<GateRun>, bool)> {
    for gate in gates {
        if workspace.shares_its_build(gate)? {
            company = Company::Alone;
        }
    }
    let Workspaces { scratch, env, cancel, .. } = workspaces;
    let turn = GateTurn::take(&scratch.locks(), company, env, cancel).await?;
    let mut runs: Vec<GateRun> = Vec::new();
    for gate in gates {
        if extent == Extent::All || runs.iter().all(|run| run.passed) {
            runs.push(workspace.run_gate(gate).await?);
        }
    }
    Ok((runs, turn.end() && company == Company::Any))
}

//! Running gates so that a failure is the candidate's, and not that of a gate which ran beside it.

use px_git::CommitId;

use crate::passes::{self, Cleanliness};
use crate::workspace::{Company, GateTurn, Renewal, Workspace, Workspaces};
use crate::{AuthorWorktree, Event, Gate, GateRun, Purpose, Result};

/// Where gates run.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Worktree(&'a AuthorWorktree, CommitId),
    /// A throwaway checkout that agents may have had.
    Building(CommitId),
    /// One that no agent is given.
    Gating(CommitId),
}

impl<'a> Place<'a> {
    /// In `worktree`, or else in a throwaway checkout that is as clean as the user asks.
    pub(crate) fn of(
        workspaces: &Workspaces,
        worktree: Option<&'a AuthorWorktree>,
        commit: CommitId,
    ) -> Self {
        match worktree {
            Some(worktree) => Self::Worktree(worktree, commit),
            None if workspaces.fresh_for_gates => Self::Gating(commit),
            None => Self::Building(commit),
        }
    }

    fn commit(self) -> CommitId {
        let (Self::Worktree(_, commit) | Self::Building(commit) | Self::Gating(commit)) = self;
        commit
    }

    fn cleanliness(self, workspaces: &Workspaces) -> Cleanliness {
        match self {
            Self::Gating(_) if workspaces.fresh_for_gates => Cleanliness::New,
            Self::Gating(_) => Cleanliness::Reused,
            _ => Cleanliness::Touched,
        }
    }
}

/// What follows from a failure beside other gates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFailure {
    TryAlone,
    /// It blames no one yet, so it is taken as it is.
    Accept,
}

/// Runs those of `gates` that the tree has not passed, up to the first that fails.
pub(crate) async fn run_new(
    workspaces: &Workspaces,
    place: Place<'_>,
    gates: &[Gate],
    on_failure: OnFailure,
) -> Result<Vec<GateRun>> {
    let tree = workspaces.repo.tree_of(place.commit())?;
    let cleanliness = place.cleanliness(workspaces);
    let mut known = passes::known(workspaces, tree, gates, cleanliness);
    // A gate may need what an earlier one has built, which only the author's worktree still has.
    let has_builds = matches!(place, Place::Worktree(..)) && workspaces.delegation.is_none();
    if !has_builds && known.contains(&false) {
        known.fill(false);
    }
    let (passed, open): (Vec<_>, Vec<_>) = gates.iter().zip(known).partition(|(_, known)| *known);
    let mut runs: Vec<_> = passed
        .into_iter()
        .map(|(gate, _)| GateRun::passed_before(&gate.name, &gate.command))
        .collect();
    runs.iter().for_each(|run| workspaces.observer.emit(Event::GateFinished(run.clone())));

    let open: Vec<_> = open.into_iter().map(|(gate, _)| gate.clone()).collect();
    if !open.is_empty() {
        let extent = Extent::UntilOneFails;
        let new = match on_failure {
            OnFailure::TryAlone => run(workspaces, place, &open, extent).await?,
            OnFailure::Accept => once(workspaces, place, &open, extent, Company::Any).await?.0,
        };
        passes::keep(workspaces, tree, &new, cleanliness);
        runs.extend(new);
    }
    Ok(runs)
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
    let (worktree, commit) = match place {
        Place::Worktree(worktree, commit) => (worktree, commit),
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
        let checkout = worktree.lend(commit)?;
        if workspaces.prepare(checkout, Purpose::Building, Renewal::ForFiles).await? {
            restore()?;
            worktree.lend(commit)?;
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
    let turn = match workspaces.delegation {
        // The worker knows what else runs there.
        Some(_) => GateTurn::default(),
        None => GateTurn::take(&scratch.locks(), company, env, cancel).await?,
    };
    let runs = workspace.run_gates(gates, extent == Extent::All).await?;
    Ok((runs, turn.end() && company == Company::Any))
}

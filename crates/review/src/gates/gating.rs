//! Running gates so that a failure is the candidate's, and not that of a gate which ran beside it.

use px_git::CommitId;

use super::passes;
use super::passes::{Cleanliness, Inputs};
use crate::model::{Event, Gate, GateRun, Result};
use crate::workspace::{
    AuthorWorktree, Builds, Company, GateTurn, Purpose, Renewal, Workspace, Workspaces,
};

/// Where gates run.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Worktree(&'a AuthorWorktree, CommitId),
    /// A throwaway checkout that no agent is given, so that no agent's cache decides the gate of
    /// another change.
    Gating(CommitId),
}

impl<'a> Place<'a> {
    pub(crate) fn of(worktree: Option<&'a AuthorWorktree>, commit: CommitId) -> Self {
        worktree.map_or(Self::Gating(commit), |worktree| Self::Worktree(worktree, commit))
    }

    fn inputs(self, workspaces: &Workspaces) -> Result<Inputs> {
        let (Self::Worktree(_, commit) | Self::Gating(commit)) = self;
        Ok(Inputs {
            tree: workspaces.repo.tree_of(commit)?,
            preparation: workspaces.preparation.digest(),
            cleanliness: match self {
                Self::Gating(_) if workspaces.fresh_for_gates => Cleanliness::New,
                Self::Gating(_) => Cleanliness::Reused,
                Self::Worktree(..) => Cleanliness::Touched,
            },
        })
    }
}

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
    place: Place<'_>,
    gates: &[Gate],
    on_failure: OnFailure,
) -> Result<Vec<GateRun>> {
    let inputs = place.inputs(workspaces)?;
    if gates.is_empty() || passes::is_known(workspaces, inputs, gates) {
        let passed = |gate: &Gate| GateRun::passed_before(&gate.name, &gate.command);
        let runs: Vec<_> = gates.iter().map(passed).collect();
        runs.iter().for_each(|run| workspaces.observer.emit(Event::GateFinished(run.clone())));
        return Ok(runs);
    }
    let runs = attempt(workspaces, place, gates, Extent::UntilOneFails, on_failure).await?;
    passes::keep(workspaces, inputs, &runs);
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
    place: Place<'_>,
    gates: &[Gate],
    extent: Extent,
) -> Result<Vec<GateRun>> {
    let inputs = place.inputs(workspaces)?;
    let runs = attempt(workspaces, place, gates, extent, OnFailure::TryAlone).await?;
    passes::keep(workspaces, inputs, &runs);
    Ok(runs)
}

async fn attempt(
    workspaces: &Workspaces,
    place: Place<'_>,
    gates: &[Gate],
    extent: Extent,
    on_failure: OnFailure,
) -> Result<Vec<GateRun>> {
    let (first, had_company) = once(workspaces, place, gates, extent, Company::Any).await?;
    let tries_alone = had_company && on_failure == OnFailure::TryAlone;
    let Some(failed) = first.iter().find(|run| !run.passed).filter(|_| tries_alone) else {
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
        Place::Gating(commit) => {
            let workspace = workspaces.for_gates(commit).await?;
            return in_turn(workspaces, &*workspace, gates, extent, company).await;
        }
    };
    let restore = || worktree.restore(&workspaces.repo, &workspaces.observer);
    let outcome = async {
        let checkout = worktree.lend(commit, &workspaces.observer)?;
        if workspaces.prepare(checkout, Purpose::Building, Renewal::ForFiles).await? {
            restore()?;
            worktree.lend(commit, &workspaces.observer)?;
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
    let Workspaces { repo, scratch, env, cancel, .. } = workspaces;
    // The user's checkout builds as the user has it, and so does a step that runs px in its own.
    // A worker sees to its checkouts.
    let checkout = workspace.checkout();
    let is_ours = workspaces.delegation.is_none() && checkout.is_untrusted() && !checkout.is_lent();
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

//! Running the project's commands outside any round.

use px_agents::Agent;
use px_agents::process::Process;
use px_git::{Checkout, CommitId, TreeId};

use crate::gates::{Extent, GateTrial, gate_trial, gating, result_cache};
use crate::landing::batch;
use crate::model::{Candidate, Gate, GateRun, OwnFiles, OwnTests, Proof, Result};
use crate::proof::Prover;
use crate::workspace::{Company, Purpose, Renewal, Workspaces};

/// Runs commands with a loop's checkouts and confinement. It can land nothing.
#[derive(Clone, Copy)]
pub struct Runner<'a>(pub(super) &'a Workspaces);

impl Runner<'_> {
    /// Runs each of `gates` on exactly `commit`, which is `base` or builds on it.
    pub async fn on_commit(
        self,
        base: CommitId,
        commit: CommitId,
        gates: &[Gate],
    ) -> Result<Vec<GateRun>> {
        gating::run(&self.0.building_on(base), commit, gates, Extent::All).await
    }

    /// Runs `gates` on `candidate`, and has the tests of its base judge it. With `hunks`, each hunk
    /// is taken back in turn too.
    pub async fn prove(self, candidate: &Candidate, gates: &[Gate], hunks: bool) -> Result<Proof> {
        let own_files = &OwnFiles::default();
        Prover::new(self.0, candidate, gates, own_files).prove_alone(hunks).await
    }

    /// Whether the tests that `candidate` brings fail without its code. It has passed `gates`, in
    /// these `runs`.
    pub async fn own_tests(
        self,
        candidate: &Candidate,
        gates: &[Gate],
        runs: &[GateRun],
    ) -> Result<OwnTests> {
        Prover::new(self.0, candidate, gates, &OwnFiles::default()).own_tests(runs).await
    }

    /// How many of `commits`, which follow one another on `base`, pass `gates` together. Also
    /// gives the runs that show it.
    pub async fn on_series(
        self,
        base: CommitId,
        commits: &[CommitId],
        gates: &[Gate],
    ) -> Result<(usize, Vec<GateRun>)> {
        let layer = |count: usize| (commits[count - 1], gates.to_vec());
        batch::passing(&self.0.building_on(base), commits.len(), layer, |_, _| Ok(())).await
    }

    /// Runs `gates` in someone's own checkout as it stands, up to the first that fails. The
    /// user's holds no candidate, so they are not confined there. A failure takes back all passes.
    pub async fn in_checkout(self, checkout: &Checkout, gates: &[Gate]) -> Result<Vec<GateRun>> {
        let mut workspaces = self.0.here();
        workspaces.boundary.take_if(|boundary| boundary.users == checkout.path());
        let workspace = workspaces.existing(checkout);
        let extent = Extent::UntilOneFails;
        let (runs, _) =
            gating::in_turn(&workspaces, &*workspace, gates, extent, Company::Any).await?;
        if runs.iter().any(|run| !run.passed) {
            result_cache::discard_all(&workspaces.repo);
        }
        Ok(runs)
    }

    /// Runs `gates` on `commit` in a throwaway checkout, and then with its source files broken.
    pub async fn trial(self, commit: CommitId, gates: &[Gate]) -> Result<GateTrial> {
        gate_trial::run(self.0, commit, gates).await
    }

    /// Runs `commands` in a throwaway checkout of `commit`, after the project's set-up if they
    /// need that. It gives the files that they leave, or the run that failed.
    pub async fn generate(
        self,
        commit: CommitId,
        commands: &[Gate],
        need_set_up: bool,
    ) -> Result<Result<TreeId, GateRun>> {
        let here = self.0.here();
        let workspace = match need_set_up {
            true => here.for_building(commit).await?,
            false => here.leased(here.for_fetching(commit)?),
        };
        for command in commands {
            let run = workspace.run_gate(command).await?;
            if !run.passed {
                return Ok(Err(run));
            }
        }
        Ok(Ok(workspace.checkout().snapshot()?))
    }

    /// Makes a worktree ready to build in, unless it was made so with the same settings. Fails if
    /// one of `gates` would test another checkout's code there.
    pub async fn prepare(self, checkout: &Checkout, gates: &[Gate]) -> Result<()> {
        self.0.prepare(checkout, Purpose::Building, Renewal::ForSettings).await?;
        self.ensure_gates_test(checkout, gates)
    }

    /// Fails if one of `gates` would test another checkout's code when it runs in `checkout`.
    pub fn ensure_gates_test(self, checkout: &Checkout, gates: &[Gate]) -> Result<()> {
        let workspace = self.0.existing(checkout);
        gates.iter().try_for_each(|gate| workspace.ensure_tests_its_own(gate))
    }

    /// Runs `process` in `checkout` on the user's terminal, confined as a step of `agent` is.
    pub async fn on_terminal(
        self,
        checkout: &Checkout,
        process: Process,
        agent: Option<&Agent>,
    ) -> Result<()> {
        self.0.attend(checkout, process, agent).await
    }

    /// Removes what gates have built.
    pub fn discard_builds(self) {
        self.0.scratch.discard_build_products();
    }

    /// Removes those results of gates that are too old to be reused.
    pub fn discard_old_results(self) {
        result_cache::discard_expired(&self.0.repo, self.0.clock.now().timestamp());
    }
}

//! The loop, as workflows see it.

use std::path::Path;
use std::sync::Arc;

use px_agents::process::Process;
use px_agents::{
    Agent, AgentName, CancellationToken, Clock, Environment, Host, Launcher, Observer, Reply,
    Sandbox, Step,
};
use px_git::{
    BranchName, Checkout, Commit, CommitId, NewCommit, Pick, Remote, Repo, RepoPath, TreeId,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::agent::{HandEdit, step};
use crate::attempt::{Judgement, Proposer, Rounds, Verified};
use crate::checks::{HookVerdict, commit_hooks};
use crate::gates::{Extent, GateTrial, Place, gate_trial, gating, passes};
use crate::landing::{Landing, Outcome, QueueRequest, publishing, queue, series, together};
use crate::ledger::Ledger;
use crate::model::{
    AgentStep, Assignment, Candidate, Check, Error, Event, Gate, GateRun, Objection, Panel, Result,
    Review, ReviewRequest, StartingPoint, Work,
};
use crate::reviewing::{PanelReport, Unconfirmed, UnderReview, panel, waiver};
use crate::workspace::job::Workers;
use crate::workspace::{
    AuthorWorktree, Boundary, Company, Delegation, Preparation, Purpose, Renewal, Scratch,
    Workspaces,
};

/// Runs every agent and gate of a workflow in one repository, and is the only way to a landing.
#[derive(Clone)]
pub struct ChangeLoop(pub(crate) Rounds);

impl ChangeLoop {
    /// A loop that can run checks and gates. `env` is the gates' environment. Its steps are confined
    /// as the `agents.json` that `env` leads to says.
    pub fn new(
        repo: Repo,
        scratch: Scratch,
        env: Environment,
        clock: Clock,
        cancel: CancellationToken,
    ) -> Self {
        let host = |env| Host::new(env, clock.clone(), repo.common_dir());
        let host =
            host(env.clone()).or_else(|| host(env.clone().with("PARALLIX_HOME", scratch.home())));
        let main = repo.worktrees().unwrap_or_default().into_iter().find(|it| it.is_main);
        let users = main.map_or_else(|| repo.common_dir().to_owned(), |main| main.path);
        let sandbox = host.map(|host| Sandbox::of(&host).in_repository(repo.common_dir()));
        let workspaces = Workspaces {
            repo,
            scratch,
            env,
            cancel,
            launcher: None,
            observer: Observer::default(),
            preparation: Preparation::default(),
            fresh_for_gates: false,
            reuses_passes: false,
            boundary: sandbox.map(|sandbox| Boundary { sandbox, users }),
            delegation: None,
            clock,
        };
        Self(Rounds { workspaces, checks: Vec::new(), needs_no_gate: false })
    }

    /// Lets it start agents.
    #[must_use]
    pub fn with_launcher(mut self, launcher: Launcher) -> Self {
        self.0.workspaces.launcher = Some(launcher);
        self
    }

    /// Confines its agents, gates, set-up commands and commit hooks by `sandbox`. `users` is the
    /// user's own checkout.
    #[must_use]
    pub fn confined_by(mut self, sandbox: Sandbox, users: &Path) -> Self {
        self.0.workspaces.boundary = Some(Boundary { sandbox, users: users.to_owned() });
        self
    }

    /// Has `workers` run its agents and gates. A gate goes to one with all of `labels`. Its launcher
    /// is to choose [`among`](Launcher::among) the same workers.
    #[must_use]
    pub fn on_workers(mut self, workers: Arc<dyn Workers>, labels: Vec<String>) -> Self {
        self.0.workspaces.delegation = Some(Delegation { workers, labels });
        self
    }

    /// Whether an agent's change may land with no gate, as in a repository that has no tests.
    #[must_use]
    pub fn needing_no_gate(mut self, needs_none: bool) -> Self {
        self.0.needs_no_gate = needs_none;
        self
    }

    /// Runs `process` in `checkout` on the user's terminal, confined as a step of `agent` is.
    pub async fn attend(
        &self,
        checkout: &Checkout,
        process: Process,
        agent: Option<&Agent>,
    ) -> Result<()> {
        self.0.workspaces.attend(checkout, process, agent).await
    }

    /// Has every candidate pass `checks` too, whatever its policy.
    #[must_use]
    pub fn also_checking(mut self, checks: Vec<Arc<dyn Check>>) -> Self {
        self.0.checks = checks;
        self
    }

    /// Sends events to `observer`.
    #[must_use]
    pub fn observed_by(mut self, observer: Observer<Event>) -> Self {
        self.0.workspaces.observer = observer;
        self
    }

    /// Makes each new checkout ready in this way before anything is built in it.
    #[must_use]
    pub fn preparing(mut self, preparation: Preparation) -> Self {
        self.0.workspaces.preparation = preparation;
        self
    }

    /// Whether gates that run in a throwaway checkout get a new one each time.
    #[must_use]
    pub fn with_fresh_checkouts(mut self, fresh: bool) -> Self {
        self.0.workspaces.fresh_for_gates = fresh;
        self
    }

    /// Whether gates are left out on a tree that has passed them all, with the same preparation.
    #[must_use]
    pub fn reusing_passes(mut self, reuses: bool) -> Self {
        self.0.workspaces.reuses_passes = reuses;
        self
    }

    /// Removes the passes that are too old to be reused.
    pub fn discard_old_passes(&self) {
        passes::discard_expired(&self.0.workspaces.repo, self.0.workspaces.clock.now().timestamp());
    }

    /// Who would review the change of `ledger` now, as a [`Review`] would name them.
    pub fn next_reviewer(
        &self,
        ledger: &Ledger,
        request: &ReviewRequest,
    ) -> Result<Option<AgentName>> {
        let launcher = self.0.workspaces.launcher()?;
        let mut agents = match launcher.spread(
            Step::Review,
            request.pinned.as_ref(),
            ledger.history().authors(),
        ) {
            // Its worker may not have come yet.
            Err(_) if self.0.workspaces.delegation.is_some() => Vec::new(),
            agents => agents?,
        };
        agents.truncate(request.panel.as_ref().map_or(1, |panel| panel.roles.len()));
        Ok((!agents.is_empty()).then(|| panel::name_of(agents.iter())))
    }

    /// The same loop, whose agents have the budget of one change from now on.
    #[must_use]
    pub fn for_a_change(&self) -> Self {
        let mut own = self.clone();
        own.0.workspaces.launcher = own.0.workspaces.launcher.map(Launcher::for_a_change);
        own
    }

    /// Takes proposals until one passes or the ledger's budget is spent.
    pub async fn run<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
    ) -> Result<Judgement, P::Error> {
        let mut round = self.0.run(ledger, proposer, 0).await?;
        while !round.0.objections.is_empty() && self.send_back(ledger, proposer.step()) {
            round = self.0.run(ledger, proposer, round.0.number + 1).await?;
        }
        Ok(Judgement::of(round, ledger))
    }

    /// Takes one proposal, and spends no fix round.
    pub async fn run_once<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
    ) -> Result<Judgement, P::Error> {
        Ok(Judgement::of(self.0.run(ledger, proposer, 0).await?, ledger))
    }

    /// Spends a fix round of `step`, and says whether there was one left.
    pub fn send_back(&self, ledger: &Ledger, step: Option<Step>) -> bool {
        let Some((number, of)) = ledger.spend_fix_round(step) else { return false };
        self.0.workspaces.observer.emit(Event::FixRound { number, of });
        true
    }

    /// Has an agent write something that is not to be judged yet, such as a plan.
    pub async fn work(&self, ledger: &Ledger, assignment: Assignment) -> Result<Work> {
        step::write(&self.0.workspaces, ledger, assignment).await
    }

    /// Lends a person a throwaway checkout of `start`, or of what was `tried` from there.
    pub async fn lend(
        &self,
        ledger: &Ledger,
        start: &StartingPoint,
        tried: Option<TreeId>,
    ) -> Result<HandEdit<'_>> {
        let workspaces = &self.0.workspaces;
        let workspace = workspaces.for_a_person(start.base).await?;
        let loaded = step::load(&*workspace, &workspaces.repo, start, tried)?;
        let name = ledger.ref_for("by-hand");
        workspace.track_edits(&name, start.base, loaded)?;
        Ok(HandEdit { workspace, name, loaded })
    }

    /// Runs a read-only step in a throwaway checkout of `commit`, and reads its answer.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        commit: CommitId,
        step: AgentStep,
    ) -> Result<(T, Reply)> {
        let workspace = self.0.workspaces.for_reading(commit)?;
        step::ask(&*workspace, step).await
    }

    /// Like [`Self::ask`], with `files` uncommitted on top. It also gives the paths that the agent
    /// wrote to, which are thrown away.
    pub async fn ask_about_files<T: DeserializeOwned + JsonSchema>(
        &self,
        commit: CommitId,
        files: TreeId,
        step: AgentStep,
    ) -> Result<(T, Reply, Vec<RepoPath>)> {
        let workspace = self.0.workspaces.for_reading(commit)?;
        if files != self.0.workspaces.repo.tree_of(commit)? {
            workspace.load(&Pick::Clean(files))?;
        }
        let (answer, reply) = step::ask(&*workspace, step).await?;
        Ok((answer, reply, workspace.written_since(files)?))
    }

    /// Asks an agent other than `claimant` whether `claim`, which excuses work, is true of `commit`.
    pub async fn confirm(
        &self,
        ledger: &Ledger,
        commit: CommitId,
        claim: &str,
        claimant: &AgentName,
        request: &ReviewRequest,
    ) -> Result<Result<Review, Unconfirmed>> {
        waiver::confirm(&self.0.workspaces, ledger, commit, claim, claimant, request).await
    }

    /// Has every role of `panel` review `candidate`, side by side. Gives the report, and the errors
    /// of the roles that did not finish; what those found before that is in the report.
    pub async fn review_by_panel(
        &self,
        candidate: &Candidate,
        gates: &[GateRun],
        request: &ReviewRequest,
        panel: &Panel,
    ) -> Result<(PanelReport, Vec<Error>)> {
        panel::report(&self.0.workspaces, UnderReview { candidate, gates, request }, panel).await
    }

    /// Runs each of `gates` on exactly `commit`, in a checkout that no agent is given.
    pub async fn run_every_gate(&self, commit: CommitId, gates: &[Gate]) -> Result<Vec<GateRun>> {
        gating::run(&self.0.workspaces, Place::Gating(commit), gates, Extent::All).await
    }

    /// The first of `gates` that fails on `base`, if one does. They run there once in a process.
    pub async fn failure_on_base(
        &self,
        ledger: &Ledger,
        base: CommitId,
        gates: &[Gate],
    ) -> Result<Option<GateRun>> {
        self.0.failure_on_base(ledger, base, gates).await
    }

    /// Runs `gates` on `commit` in a throwaway checkout, and then with its source files broken.
    pub async fn try_gates(&self, commit: CommitId, gates: &[Gate]) -> Result<GateTrial> {
        gate_trial::run(&self.0.workspaces, commit, gates).await
    }

    /// Fails if one of `gates` would test another checkout's code when it runs in `checkout`.
    pub fn ensure_gates_test(&self, checkout: &Checkout, gates: &[Gate]) -> Result<()> {
        let workspace = self.0.workspaces.existing(checkout);
        gates.iter().try_for_each(|gate| workspace.ensure_tests_its_own(gate))
    }

    /// Runs `gates` in someone's own checkout as it stands, up to the first that fails. The
    /// user's holds no candidate, so they are not confined there. A failure takes back all passes.
    pub async fn run_gates_in(&self, checkout: &Checkout, gates: &[Gate]) -> Result<Vec<GateRun>> {
        let mut workspaces = self.0.workspaces.here();
        workspaces.boundary.take_if(|boundary| boundary.users == checkout.path());
        let workspace = workspaces.existing(checkout);
        let extent = Extent::UntilOneFails;
        let (runs, _) =
            gating::in_turn(&workspaces, &*workspace, gates, extent, Company::Any).await?;
        if runs.iter().any(|run| !run.passed) {
            passes::discard_all(&workspaces.repo);
        }
        Ok(runs)
    }

    /// Makes a worktree ready to build in, unless it was made so with the same settings.
    pub async fn prepare(&self, checkout: &Checkout) -> Result<()> {
        self.0.workspaces.prepare(checkout, Purpose::Building, Renewal::ForSettings).await.map(drop)
    }

    /// Sets aside what gates that were cut off have left in `worktree`.
    pub fn restore(&self, worktree: &AuthorWorktree) -> Result<()> {
        worktree.restore(&self.0.workspaces.repo, &self.0.workspaces.observer)
    }

    /// Fast-forwards `branch`, and its checkout, to `tip`. That must have been fetched from the same
    /// branch of `remote`, so no candidate gets past its checks in this way.
    pub fn follow(&self, branch: &BranchName, remote: &Remote, tip: CommitId) -> Result<()> {
        let Workspaces { repo, clock, .. } = &self.0.workspaces;
        let old = repo.branch_tip(branch)?;
        if !remote.had(branch, tip)? || !repo.is_ancestor(old, tip)? {
            return Err(Error::NotWhatWasChecked);
        }
        let kept = [(&*format!("forge/{branch}"), tip)];
        let lock = Landing::exclude(repo)?;
        let reason = "px: merged on the forge";
        publishing::advance(&lock, repo, branch, (old, tip), &kept, reason, &clock.now())
    }

    /// Prepares to land the candidate's own commit.
    pub fn prepare_landing(&self, verified: Verified) -> Result<Landing> {
        let commit = verified.candidate.commit;
        self.landing(verified, commit)
    }

    /// Prepares to land the candidate as one new commit. With `run_hooks`, the user's commit hooks
    /// run on it, and may refuse it but not change its files.
    pub async fn prepare_squash(
        &self,
        verified: Verified,
        message: &str,
        run_hooks: bool,
    ) -> Result<Landing> {
        if !run_hooks {
            let Candidate { base, tree, .. } = verified.candidate;
            return self.squash(verified, NewCommit::new(tree, base, message));
        }
        match self.run_commit_hooks(&verified, message).await? {
            HookVerdict::Accepted { commit, tree } if tree == verified.candidate.tree => {
                self.prepare_squash_like(verified, &commit)
            }
            HookVerdict::Accepted { .. } => Err(Error::NotWhatWasChecked),
            HookVerdict::FilesRefused(refusal) | HookVerdict::MessageRefused(refusal) => {
                Err(px_git::Error::Git {
                    command: "commit --file=-".into(),
                    output: refusal.detail,
                }
                .into())
            }
        }
    }

    /// Has the user's commit hooks judge the candidate as one commit. Nothing of theirs lands but
    /// through [`Self::prepare_squash_like`].
    pub async fn run_commit_hooks(
        &self,
        verified: &Verified,
        message: &str,
    ) -> Result<HookVerdict> {
        commit_hooks::run(&self.0.workspaces, &verified.candidate, message).await
    }

    /// Like [`Self::run_commit_hooks`], before a candidate is judged.
    pub async fn try_commit_hooks(
        &self,
        candidate: &Candidate,
        message: &str,
    ) -> Result<HookVerdict> {
        commit_hooks::run(&self.0.workspaces, candidate, message).await
    }

    /// Runs `commands`, confined, in a throwaway checkout of `commit`. It gives the files that they
    /// leave, or the run that failed.
    pub async fn generate(
        &self,
        commit: CommitId,
        commands: &[Gate],
    ) -> Result<Result<TreeId, GateRun>> {
        let here = self.0.workspaces.here();
        let workspace = here.for_building(commit).await?;
        for command in commands {
            let run = workspace.run_gate(command).await?;
            if !run.passed {
                return Ok(Err(run));
            }
        }
        Ok(Ok(workspace.checkout().snapshot()?))
    }

    /// Prepares to land the candidate as one new commit, with the message and author of `model`.
    pub fn prepare_squash_like(&self, verified: Verified, model: &Commit) -> Result<Landing> {
        let Candidate { base, tree, .. } = verified.candidate;
        self.squash(
            verified,
            NewCommit::new(tree, base, model.message.clone()).authored_like(model),
        )
    }

    /// Why commits with these `trees` may not land on the way to the candidate, if there is a reason.
    pub fn objection_to_series(
        &self,
        verified: &Verified,
        trees: &[TreeId],
    ) -> Result<Option<Objection>> {
        series::objection(&self.0, verified, trees)
    }

    /// Prepares to land the candidate as several commits, each with its tree and its message.
    pub fn prepare_series(
        &self,
        verified: Verified,
        commits: &[(TreeId, String)],
    ) -> Result<Landing> {
        series::prepare(&self.0, verified, commits)
    }

    /// Lands a change through the queue of a branch, with any others that wait there. It gives no
    /// commit if the change fails its gates, and then `proposer` has heard that round.
    pub async fn land_in_queue<P: Proposer>(
        &self,
        landing: Landing,
        request: QueueRequest,
        proposer: &mut P,
    ) -> Result<Option<CommitId>, P::Error> {
        let failure = match queue::land(&self.0, &landing, request).await? {
            Outcome::Landed(commit) => return Ok(Some(commit)),
            Outcome::Failed(failure) => failure,
        };
        let Verified { ledger, policy, .. } = &landing.verified;
        self.0.fail_at_landing(ledger, proposer, failure.candidate, policy, failure.gates).await?;
        Ok(None)
    }

    /// How many of `commits`, each of which builds on the one before, pass `gates` together. Also
    /// gives the runs that show it.
    pub async fn passing_together(
        &self,
        commits: &[CommitId],
        gates: &[Gate],
    ) -> Result<(usize, Vec<GateRun>)> {
        together::passing(&self.0.workspaces, commits, gates).await
    }

    /// Moves `branch`, which is checked out nowhere, past as many of `landings` as pass their gates
    /// together. Each builds on the one before. Says how many that is.
    pub async fn land_together(
        &self,
        landings: Vec<Landing>,
        branch: &BranchName,
    ) -> Result<usize> {
        together::land(&self.0.workspaces, &landings, branch).await
    }

    /// px signs it, so that the key stays away from hooks, which may be the candidate's code.
    fn squash(&self, verified: Verified, new: NewCommit) -> Result<Landing> {
        let commit = self.0.workspaces.repo.write_commit(new, &self.0.workspaces.clock.now())?;
        self.landing(verified, commit)
    }

    fn landing(&self, verified: Verified, commit: CommitId) -> Result<Landing> {
        self.0.ensure_may_land(&verified, [&*self.0.workspaces.repo.commit(commit)?.text()])?;
        Landing::new(&self.0.workspaces.repo, verified, commit, self.0.workspaces.clock.now())
    }
}

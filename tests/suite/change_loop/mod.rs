//! The loop by itself, under the smallest workflow that there can be.

use std::sync::{Arc, Mutex};

use px_core::agents::{CancellationToken, Clock, Launcher, Step, async_trait};
use px_core::git::{BranchName, CommitId, NewCommit, Repo};
use px_core::review::{
    AgentStep, Assignment, Budget, ChangeLoop, ConflictMarkers, Error, Gate, History, Judgement,
    Ledger, Policy, Proposal, Proposer, Result, ReviewRequest, Scratch, StartingPoint, Verified,
    Work,
};
use px_tests::{Script, World};

use crate::support::Drive;

mod landing;
mod rounds;

/// Asks an agent for an edit to `main`, which must pass `gates` and a review.
struct Edit {
    world: World,
    repo: Repo,
    cancel: CancellationToken,
    gates: Vec<&'static str>,
    /// What a ledger has stored for the next process.
    stored: Arc<Mutex<History>>,
}

impl Edit {
    fn new(author: &str, critic: &str) -> Self {
        let world = World::temporary();
        world.crew(Script::default().on("apply", author), Script::default().on("review", critic));
        let repo = world.open();
        let cancel = CancellationToken::new();
        Self { world, repo, cancel, gates: Vec::new(), stored: Arc::default() }
    }

    fn change_loop(&self) -> ChangeLoop {
        let host = self.world.context().0.host;
        let scratch = Scratch::new(&self.repo, &host.home);
        let cancel = self.cancel.clone();
        ChangeLoop::new(
            self.repo.clone(),
            scratch,
            host.env.clone(),
            Clock::system(),
            cancel.clone(),
        )
        .with_launcher(Launcher::new(host, cancel).unwrap())
        .needing_no_gate(true)
    }

    /// The ledger as a new process would find it.
    fn ledger(&self, budget: Budget) -> Ledger {
        let stored = Arc::clone(&self.stored);
        let history = stored.lock().unwrap().clone();
        Ledger::new(&self.repo, "edit", budget).stored(history, move |history| {
            *stored.lock().unwrap() = history.cloned().unwrap_or_default();
            Ok(())
        })
    }

    async fn run(&mut self, ledger: &Ledger) -> Result<Judgement> {
        self.change_loop().run(ledger, self).await
    }

    async fn verified(&mut self, ledger: &Ledger) -> Verified {
        self.run(ledger).await.unwrap().verified.unwrap()
    }

    fn base(&self) -> CommitId {
        self.repo.branch_tip(&main()).unwrap()
    }
}

fn main() -> BranchName {
    "main".parse().unwrap()
}

#[async_trait]
impl Proposer for Edit {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(Step::Apply)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        let start = StartingPoint::new(self.base(), self.world.root.path.join("patches"));
        Ok(Some(Assignment::InThrowaway(AgentStep::new(Step::Apply, "Edit.\n".into()), start)))
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let new = NewCommit::new(work.unwrap().tree.unwrap(), self.base(), "Edit");
        let commit = self.repo.write_commit(new, &Clock::system().now())?;
        let mut policy = Policy::default();
        policy.checks.push(Arc::new(ConflictMarkers::default()));
        policy.gates = self.gates.iter().map(|command| Gate::new("gate", *command)).collect();
        policy.review = Some(ReviewRequest::default());
        // It names no author, which the loop must know for itself.
        let candidate = px_core::review::Candidate::new(&self.repo, self.base(), commit, &[])?;
        Ok(Proposal::Ready(candidate, Box::new(policy)))
    }
}

//! The loop by itself, under the smallest workflow that there can be.

use std::sync::{Arc, Mutex};

use px_core::agents::{CancellationToken, Clock, Launcher, Step, async_trait};
use px_core::git::{BranchName, CommitId, NewCommit, Repo};
use px_core::review::{
    AgentStep, Assignment, Budget, Candidate, ChangeLoop, ConflictMarkers, Error, Gate, Gates,
    Goal, History, Ledger, Outcome, Policy, Proposal, Proposer, Receipt, Result, ReviewRequest,
    Setup, StartingPoint, Work,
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
    gates: Gates,
    /// Runs when a landing is announced.
    meanwhile: Option<Meanwhile>,
    /// What a ledger has stored for the next process.
    stored: Arc<Mutex<History>>,
}

type Meanwhile = Box<dyn FnOnce(&World) + Send>;

impl Edit {
    fn new(author: &str, critic: &str) -> Self {
        let world = World::temporary();
        world.crew(Script::default().on("apply", author), Script::default().on("review", critic));
        let repo = world.open();
        let cancel = CancellationToken::new();
        Self { world, repo, cancel, gates: Gates::NoTests, meanwhile: None, stored: Arc::default() }
    }

    fn change_loop(&self) -> ChangeLoop {
        let host = self.world.context().0.host;
        let mut setup = Setup::new(self.repo.clone(), host.clone(), self.cancel.clone());
        setup.launcher = Some(Launcher::new(host, self.cancel.clone()).unwrap());
        ChangeLoop::new(setup)
    }

    fn gate(&mut self, command: &str) {
        self.gates = Gates::MustPass(vec![Gate::new("gate", command)]);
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

    async fn advance(&mut self, ledger: &Ledger, goal: Goal) -> Result<Outcome> {
        self.change_loop().open(ledger).advance(self, &goal).await
    }

    async fn run(&mut self, ledger: &Ledger) -> Result<Outcome> {
        self.advance(ledger, Goal::Approved).await
    }

    async fn approved(&mut self, ledger: &Ledger) -> Receipt {
        self.run(ledger).await.unwrap().reached().unwrap()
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
        // It names no author, which the loop must know for itself.
        Ok(Proposal::Ready(Candidate::new(&self.repo, self.base(), commit, &[])?))
    }

    fn policy(&mut self, _: &Candidate) -> Result<Policy> {
        let mut policy = Policy::new(self.gates.clone(), Some(ReviewRequest::default()));
        policy.checks.push(Arc::new(ConflictMarkers::default()));
        Ok(policy)
    }

    async fn announce(&mut self, _: &Receipt) -> Result<()> {
        self.meanwhile.take().into_iter().for_each(|act| act(&self.world));
        Ok(())
    }
}

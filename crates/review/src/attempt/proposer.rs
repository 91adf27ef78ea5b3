//! A workflow's side of the loop.

use std::path::PathBuf;

use async_trait::async_trait;
use px_agents::Step;
use px_git::{CommitId, TreeId};

use crate::checks::Policy;
use crate::model::{
    Assignment, BaseGate, Candidate, Error, GateRun, Objection, ProofFinding, Review, Work,
};

/// Says what is wanted of an agent, and what the result must pass. The loop does the rest, and
/// calls these methods in their order here.
#[async_trait]
pub trait Proposer: Send {
    /// What can go wrong for it.
    type Error: From<Error> + Send;

    /// The step that mends what is objected to. There is none where git or a person is the author.
    fn step(&self) -> Option<Step> {
        None
    }

    /// The agent's work that comes before the proposal. The loop adds the objections to its prompt,
    /// and goes on from whatever an earlier run has saved.
    async fn assignment(&mut self) -> Result<Option<Assignment>, Self::Error> {
        Ok(None)
    }

    /// Makes a candidate, from the `work` of the assignment if there was one.
    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal, Self::Error>;

    /// What `candidate` must pass, as the user's side says.
    fn policy(&mut self, candidate: &Candidate) -> Result<Policy, Self::Error>;

    /// Hears that the user's commit hooks have changed the files. `amended` goes on in place of
    /// what was proposed.
    fn amended(&mut self, _amended: &Candidate) -> Result<(), Self::Error> {
        Ok(())
    }

    /// The workflow's own look at a candidate that has passed its checks, and at the runs of its
    /// `gates`, before any review. It can only add objections.
    async fn examine(
        &mut self,
        _candidate: &Candidate,
        _gates: &[GateRun],
    ) -> Result<Vec<Objection>, Self::Error> {
        Ok(Vec::new())
    }

    /// The file for the patch of a throwaway checkout's rejected work, where it is not the usual one.
    fn rejected_patch(&self, _round: &Round) -> Option<PathBuf> {
        None
    }

    /// Hears how a round went, after the ledger has.
    async fn judged(&mut self, _round: &Round) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Whether its agent would answer the objections of `round`, and people's messages.
    fn mends(&self, _round: &Round) -> bool {
        self.step().is_some()
    }

    /// The tree and the message of each commit, if `candidate` is to land as several.
    fn series(&mut self, _candidate: &Candidate) -> Result<Vec<(TreeId, String)>, Self::Error> {
        Ok(Vec::new())
    }

    /// Writes down what is about to land. The branch then says whether it did.
    async fn announce(&mut self, _receipt: &Receipt) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Runs once the change is in a queue, and is dropped when it leaves.
    async fn while_queued(&mut self) {}
}

/// What a proposer comes up with.
#[derive(Clone, Debug)]
#[expect(clippy::exhaustive_enums, reason = "only the loop matches on it")]
pub enum Proposal {
    /// A candidate. Its commit is what lands.
    Ready(Candidate),
    /// Work that is to be checked and reviewed as it stands. Once it has passed, the proposer puts
    /// it in the form in which it lands.
    Draft(Candidate),
    /// Nothing that can be judged, for these reasons.
    Incomplete(Vec<Objection>),
    /// A person has sent a message, which the agent must read first.
    Interrupted,
    /// There is nothing more for the loop to do, as when a forge has merged the change.
    Nothing,
}

/// One pass through the loop.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Round {
    /// 0 for the first proposal, then the number of the fix round.
    pub number: u32,
    /// What was proposed.
    pub candidate: Option<Candidate>,
    /// The gates that ran.
    pub gates: Vec<GateRun>,
    /// How the gate that failed does on the base.
    pub base_gate: Option<BaseGate>,
    /// The review, if it got that far.
    pub review: Option<Review>,
    /// Why it was not accepted; empty if it was.
    pub objections: Vec<Objection>,
    /// The findings of its proof that still need a person's waiver.
    pub awaits_waivers: Vec<ProofFinding>,
}

/// What a change that has reached its goal passed. No method takes it as evidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Receipt {
    /// The change.
    pub candidate: Candidate,
    /// The commit that the branch has from it: the base, if it changes nothing. Before a landing,
    /// it is the candidate's.
    pub commit: CommitId,
    /// The runs of its gates, unless a queue ran them.
    pub gates: Vec<GateRun>,
    /// Its review, unless it needed none.
    pub review: Option<Review>,
}

impl Receipt {
    pub(crate) fn of(candidate: &Candidate, Round { gates, review, .. }: Round) -> Self {
        Self { candidate: candidate.clone(), commit: candidate.commit, gates, review }
    }
}

//! A workflow's side of the loop.

use std::path::PathBuf;

use async_trait::async_trait;
use px_agents::Step;

use crate::checks::Policy;
use crate::model::{Assignment, BaseGate, Candidate, Error, GateRun, Objection, Review, Work};

/// Says what is wanted of an agent, and what the result must pass. The loop does the rest.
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

    /// The workflow's own look at a candidate that has passed its checks and gates, before any
    /// review. It can only add to the round.
    async fn examine(
        &mut self,
        _candidate: &Candidate,
        _policy: &Policy,
    ) -> Result<Examination, Self::Error> {
        Ok(Examination::default())
    }

    /// The file for the patch of a throwaway checkout's rejected work, where it is not the usual one.
    fn rejected_patch(&self, _round: &Round) -> Option<PathBuf> {
        None
    }

    /// Hears how a round went, after the ledger has.
    async fn judged(&mut self, _round: &Round) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// What a proposer comes up with.
#[non_exhaustive]
pub enum Proposal {
    /// A candidate, and what it must pass.
    Ready(Candidate, Box<Policy>),
    /// Nothing that can be judged, for these reasons.
    Incomplete(Vec<Objection>),
}

/// What a workflow's own look at a candidate showed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Examination {
    /// The gates that it had the loop run.
    pub gates: Vec<GateRun>,
    /// What is wrong.
    pub objections: Vec<Objection>,
}

impl From<Vec<Objection>> for Examination {
    fn from(objections: Vec<Objection>) -> Self {
        Self { gates: Vec::new(), objections }
    }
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
}

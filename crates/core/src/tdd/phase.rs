//! Red, green and refactor: an agent writes, and px judges by the boundary and by the tests.

use std::sync::Arc;

use async_trait::async_trait;
use px_agents::Step;
use px_git::CommitId;
use px_review::{
    Assignment, Candidate, ConflictMarkers, GateRun, Goal, Ledger, Objection, Policy, Proposal,
    Proposer, Receipt, Round, StartingPoint, Work,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::TddError;
use super::boundary::Boundary;
use super::layout::{Layout, test_names};
use super::outcome::Outcome;
use super::proof::{FEEDBACK_BYTES, Proof};
use super::run::Run;
use crate::{Error, Result};

#[derive(Deserialize, JsonSchema)]
struct RedVerdict {
    intended: bool,
    reason: Option<String>,
}

/// What all phases of one slice work with.
pub(super) struct SliceWork<'a> {
    pub(super) run: &'a Run,
    pub(super) ledger: &'a Ledger,
    /// Its place among the slices of the run.
    pub(super) index: usize,
    pub(super) title: String,
    pub(super) layout: Layout,
    /// The slice, in words.
    pub(super) brief: String,
    /// The slice's folder in the run's record.
    pub(super) folder: String,
    /// Every command, before the slice.
    pub(super) baseline: &'a [Outcome],
}

impl SliceWork<'_> {
    /// Takes what `proposer` makes to `goal`, or else says that the slice stops at `step`.
    pub(super) async fn pass(
        &self,
        step: Step,
        proposer: &mut impl Proposer<Error = Error>,
        goal: &Goal,
    ) -> Result<Receipt> {
        let outcome = self.run.change_loop.open(self.ledger).advance(proposer, goal).await?;
        outcome.reached().map_err(|round| {
            let title = self.title.clone();
            TddError::NotAccepted { title, step, objections: round.objections }.into()
        })
    }
}

pub(super) struct Phase<'a> {
    work: &'a SliceWork<'a>,
    step: Step,
    /// Each attempt starts from here.
    from: CommitId,
    /// Red finds it, and the other phases are held to it.
    pub(super) proof: Proof,
}

impl<'a> Phase<'a> {
    pub(super) fn new(work: &'a SliceWork<'a>, step: Step, from: CommitId, proof: Proof) -> Self {
        Self { work, step, from, proof }
    }

    /// Has an agent try until the phase passes, and gives its commit.
    pub(super) async fn pass(&mut self) -> Result<CommitId> {
        let work = self.work;
        Ok(work.pass(self.step, self, &Goal::Checked).await?.commit)
    }

    async fn judge_red(
        &mut self,
        candidate: &Candidate,
        outcomes: Vec<Outcome>,
    ) -> Result<Vec<Objection>> {
        let SliceWork { run, baseline, brief, folder, .. } = self.work;
        let repo = &run.user_repo.repo;
        let is_new = |(index, outcome): &(usize, Outcome)| {
            outcome.is_worse_than(&baseline[*index]) && baseline[*index].is_telling()
        };
        self.proof = Proof {
            failing: outcomes.into_iter().enumerate().filter(is_new).collect(),
            adds_a_test: false,
        };
        if self.proof.failing.is_empty() {
            return Ok(vec![Objection::check("red", "no test fails that did not fail before")]);
        }
        for change in repo.changes(candidate.base_tree, candidate.tree)? {
            let count = |entry: Option<px_git::Entry>| -> Result<usize> {
                let text =
                    entry.map(|entry| repo.bounded_content(entry)).transpose()?.unwrap_or_default();
                Ok(test_names(&String::from_utf8_lossy(&text)).len())
            };
            self.proof.adds_a_test |= count(change.new)? > count(change.old)?;
        }
        run.keep(&format!("{folder}/red.log"), self.proof.log(usize::MAX))?;

        let diff = repo.readable_patch(candidate.base_tree, candidate.tree)?;
        let output = self.proof.log(FEEDBACK_BYTES);
        let material = [("SLICE", brief.as_str()), ("NEW TEST", &diff), ("TEST OUTPUT", &output)];
        let verdict: RedVerdict =
            run.ask(Step::VerifyRed, candidate.commit, &candidate.authors, &material).await?;
        let reason =
            format!("the test fails for the wrong reason: {}", verdict.reason.unwrap_or_default());
        Ok((!verdict.intended)
            .then(|| Objection::check("verify-red", reason))
            .into_iter()
            .collect())
    }
}

#[async_trait]
impl Proposer for Phase<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(self.step)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        let SliceWork { run, brief, folder, .. } = self.work;
        let output =
            if self.step == Step::Green { self.proof.log(FEEDBACK_BYTES) } else { String::new() };
        let step = run.step(self.step, &[("SLICE", brief), ("FAILING OUTPUT", &output)])?;
        let mut start = StartingPoint::new(self.from, run.folder.file(folder));
        start.rolls_back = true;
        Ok(Some(Assignment::InThrowaway(step, start)))
    }

    async fn propose(&mut self, written: Option<Work>) -> Result<Proposal> {
        let SliceWork { run, ledger, .. } = self.work;
        let repo = &run.user_repo.repo;
        let tree = written.and_then(|written| written.tree).unwrap_or(repo.tree_of(self.from)?);
        let candidate = ledger.candidate(self.from, repo.scaffold(tree, Some(self.from))?)?;
        if candidate.tree == candidate.base_tree && self.step != Step::Refactor {
            return Ok(Proposal::Incomplete(vec![Objection::to_no_change("nothing was changed")]));
        }
        Ok(Proposal::Ready(candidate))
    }

    fn policy(&mut self, candidate: &Candidate) -> Result<Policy> {
        let SliceWork { run, layout, baseline, .. } = self.work;
        let mut policy = match self.step {
            Step::Red => run.policy(0..baseline.len())?,
            _ if candidate.is_empty() => run.policy([])?,
            _ => run.policy(self.proof.failing.iter().map(|(index, _)| *index))?,
        };
        let boundary = Boundary { layout: layout.clone(), writes_tests: self.step == Step::Red };
        policy.checks = vec![Arc::new(boundary), Arc::new(ConflictMarkers::default())];
        Ok(policy)
    }

    async fn examine(&mut self, candidate: &Candidate, runs: &[GateRun]) -> Result<Vec<Objection>> {
        match self.step {
            Step::Red => self.judge_red(candidate, Outcome::of_all(runs)).await,
            _ => Ok(self.proof.objections(self.work.baseline, &Outcome::of_all(runs))),
        }
    }

    /// A refactor gets one try.
    fn mends(&self, _: &Round) -> bool {
        self.step != Step::Refactor
    }
}

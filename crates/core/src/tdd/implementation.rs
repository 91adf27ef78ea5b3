//! From a failing test to the slice's one commit: green, refactor and the final verification.

use std::sync::LazyLock;

use async_trait::async_trait;
use px_agents::Step;
use px_agents::text::fence;
use px_git::{CommitId, NewCommit};
use px_review::{
    Candidate, GateRun, Objection, Policy, Proposal, Proposer, Receipt, ReviewRequest, Source,
    Waiver, Work,
};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Slice;
use super::outcome::Outcome;
use super::phase::{Phase, SliceWork};
use super::proof::{FEEDBACK_BYTES, Proof};
use super::record::Record;
use crate::{Error, Exit, Result};

static CONVENTIONAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(feat|fix|perf|refactor|test|docs|build|ci|chore)(\([^)]+\))?!?: \S")
        .expect("the pattern is valid")
});

#[derive(Deserialize, JsonSchema)]
struct Classification {
    failures: Vec<Failure>,
}

#[derive(Deserialize, JsonSchema)]
struct Failure {
    command: String,
    relation: Relation,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Relation {
    Unrelated,
    Ambiguous,
    Connected,
}

/// Green and refactor as one proposer, so that a connected failure sends the slice back to green.
pub(super) struct Implementation<'a> {
    work: &'a SliceWork<'a>,
    start: CommitId,
    red: CommitId,
    proof: Proof,
    slice: Slice,
    /// The run's record, as it is once the slice has landed.
    pub(super) record: Record,
    is_first_round: bool,
    /// Every command, on the latest candidate.
    pub(super) outcomes: Vec<Outcome>,
}

impl<'a> Implementation<'a> {
    pub(super) fn new(
        work: &'a SliceWork<'a>,
        start: CommitId,
        red: CommitId,
        proof: Proof,
    ) -> Self {
        let record = work.run.record.clone();
        let slice = record.slices[work.index].clone();
        Self { work, start, red, proof, slice, record, is_first_round: true, outcomes: Vec::new() }
    }

    /// The tidied commit, or `green` if the tidying breaks a rule or a test.
    async fn refactor(&self, green: CommitId) -> Result<CommitId> {
        let mut phase = Phase::new(self.work, Step::Refactor, green, self.proof.clone());
        match phase.pass().await {
            Err(error) if error.exit() == Exit::DidNotPass => {
                self.work.run.user_repo.context.note("the refactor is dropped");
                Ok(green)
            }
            tidied => tidied,
        }
    }

    fn message(&self) -> String {
        let Slice { title, behavior, .. } = &self.slice;
        let kind = if CONVENTIONAL.is_match(title) { "" } else { "feat: " };
        format!("{kind}{title}\n\n{}", behavior.as_deref().unwrap_or_default())
            .trim_end()
            .to_owned()
    }

    /// For commands that failed before the slice too, naming no test, and that fail differently now.
    async fn classify(
        &mut self,
        candidate: &Candidate,
        failures: &[Outcome],
    ) -> Result<Vec<Objection>> {
        let SliceWork { run, ledger, brief, .. } = self.work;
        let diff = run.user_repo.repo.readable_patch(candidate.base_tree, candidate.tree)?;
        let output: String = failures.iter().map(|failure| failure.log(FEEDBACK_BYTES)).collect();
        let material = [("SLICE", brief.as_str()), ("CHANGE", &diff), ("FAILURES", &output)];
        let classed: Classification =
            run.ask(Step::FinalVerify, candidate.commit, &candidate.authors, &material).await?;
        let mut objections = Vec::new();
        for failure in failures {
            let command = failure.run.command.clone();
            let said = classed.failures.iter().filter(|said| said.command.trim() == command.trim());
            let excused = match said.map(|said| said.relation).max() {
                Some(Relation::Unrelated) => &mut self.slice.watch,
                Some(Relation::Ambiguous) => &mut self.slice.follow_ups,
                Some(Relation::Connected) | None => {
                    objections.push(objection_to(failure));
                    continue;
                }
            };
            let claim = format!("the slice is not known to be why `{command}` fails");
            ledger.waive(Waiver::Evidence {
                claim,
                evidence: "it failed before the slice too".into(),
            })?;
            excused.push(command);
        }
        Ok(objections)
    }
}

fn objection_to(failure: &Outcome) -> Objection {
    Objection::new(Source::Gate(failure.run.command.clone()), failure.log(FEEDBACK_BYTES))
}

#[async_trait]
impl Proposer for Implementation<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(Step::Green)
    }

    async fn propose(&mut self, _: Option<Work>) -> Result<Proposal> {
        let SliceWork { run, ledger, .. } = self.work;
        let mut commit =
            Phase::new(self.work, Step::Green, self.red, self.proof.clone()).pass().await?;
        // After a failed final verification, the refactor may have been the cause.
        if std::mem::take(&mut self.is_first_round) {
            commit = self.refactor(commit).await?;
        }
        let repo = &run.user_repo.repo;
        let new = NewCommit::new(repo.tree_of(commit)?, self.start, self.message());
        let commit = repo.write_commit(new, &run.user_repo.context.now())?;
        Ok(Proposal::Ready(ledger.candidate(self.start, commit)?))
    }

    fn policy(&mut self, _: &Candidate) -> Result<Policy> {
        let SliceWork { run, baseline, brief, .. } = self.work;
        let mut review = ReviewRequest::default();
        let material = fence("TICKET", &run.record.ticket) + &fence("SLICE", brief);
        review.brief = format!("The change is one slice of the work on a ticket.\n\n{material}");
        review.transcripts = Some(run.folder.file("transcripts"));
        let mut policy = run.policy(0..baseline.len())?;
        policy.review_of_findings = Some(review);
        Ok(policy)
    }

    async fn examine(&mut self, candidate: &Candidate, runs: &[GateRun]) -> Result<Vec<Objection>> {
        let SliceWork { run, baseline, folder, .. } = self.work;
        let mut outcomes = Outcome::of_all(runs);
        let own: Vec<_> =
            self.proof.failing.iter().map(|(index, _)| outcomes[*index].clone()).collect();
        let objections = self.proof.objections(baseline, &own);
        if !objections.is_empty() {
            return Ok(objections);
        }
        self.slice.proven_by = own.iter().map(|outcome| outcome.run.command.clone()).collect();
        self.slice.watch.clear();
        self.slice.follow_ups.clear();

        let mut broken = Vec::new();
        let mut unclear = Vec::new();
        for (index, (outcome, before)) in outcomes.iter_mut().zip(*baseline).enumerate() {
            if outcome.is_worse_than(before) || outcome.lost_since(before).is_some() {
                *outcome = run.test(candidate.commit, [index]).await?.swap_remove(0);
            }
            match outcome.is_worse_than(before) {
                // What passed before the slice must pass after it, whatever an agent says.
                true if before.is_telling() => broken.push(objection_to(outcome)),
                true => unclear.push(outcome.clone()),
                false if let Some(lost) = outcome.lost_since(before) => {
                    let detail = format!("{lost}\n{}", outcome.log(FEEDBACK_BYTES));
                    broken.push(Objection::check("tests-ran", detail));
                }
                false => self
                    .slice
                    .watch
                    .extend((!outcome.run.passed).then(|| outcome.run.command.clone())),
            }
        }
        run.keep(
            &format!("{folder}/green.log"),
            outcomes.iter().map(|outcome| outcome.log(usize::MAX)).collect::<String>(),
        )?;
        if broken.is_empty() && !unclear.is_empty() {
            broken = self.classify(candidate, &unclear).await?;
        }
        self.outcomes = outcomes;
        Ok(broken)
    }

    async fn announce(&mut self, receipt: &Receipt) -> Result<()> {
        let SliceWork { run, ledger, index, .. } = self.work;
        let history = ledger.history();
        let record = &mut self.record;
        record.families.extend_from_slice(history.authors());
        record.families.sort();
        record.families.dedup();
        record.agent = history.agent(Step::Green).cloned();
        record.slices[*index] = Slice { commit: Some(receipt.commit), ..self.slice.clone() };
        run.save_as(record)
    }
}

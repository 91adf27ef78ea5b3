//! One pass through the loop. Free work comes first: checks, then gates, then the model.

use std::path::PathBuf;
use std::sync::Arc;

use px_agents::store;
use px_git::CommitId;

use super::proposer::{Proposal, Proposer, Round};
use super::verified::Verified;
use crate::agent::{briefing, step};
use crate::checks::{Gated, Policy, Secrets, soundness};
use crate::gates::{OnFailure, Place, base_gate, gating};
use crate::ledger::{EarlierReview, Ledger};
use crate::model::{
    Assignment, BaseGate, Candidate, Check, Error, Event, Gate, GateRun, Objection, Result, Review,
    ReviewRequest,
};
use crate::reviewing::{UnderReview, panel, reviewer};
use crate::workspace::Workspaces;

const KEPT_REVIEWS: usize = 10;

/// What every round of one loop is run with.
#[derive(Clone)]
pub(crate) struct Rounds {
    pub(crate) workspaces: Workspaces,
    /// The caller's own, which every candidate must pass.
    pub(crate) checks: Vec<Arc<dyn Check>>,
    /// Whether an agent's change may land with no gate.
    pub(crate) needs_no_gate: bool,
}

impl Rounds {
    pub(crate) async fn run<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        number: u32,
    ) -> Result<(Round, Policy), P::Error> {
        let assignment = proposer.assignment().await?;
        let patches = match &assignment {
            Some(Assignment::InThrowaway(_, start)) => Some(start.patches.clone()),
            _ => None,
        };
        let work = match assignment {
            Some(asked) => Some(step::write(&self.workspaces, ledger, asked).await?),
            None => None,
        };
        let is_an_agent_s = work.is_some();
        let (round, policy) = match proposer.propose(work).await? {
            Proposal::Ready(mut candidate, policy) => {
                // A proposer that names no author must not spare the work its gate.
                if is_an_agent_s && candidate.authors.is_empty() {
                    candidate.authors = ledger.history().authors;
                }
                (self.judge(ledger, proposer, candidate, &policy).await?, *policy)
            }
            Proposal::Incomplete(objections) => {
                self.announce(&objections);
                (Round { objections, ..Round::default() }, Policy::default())
            }
        };
        let round = Round { number, ..round };
        self.conclude(ledger, proposer, &round, patches).await?;
        Ok((round, policy))
    }

    /// Ends the round of a change that has failed `gates` at its landing.
    pub(crate) async fn fail_at_landing<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        candidate: Candidate,
        policy: &Policy,
        gates: Vec<GateRun>,
    ) -> Result<(), P::Error> {
        let objections = gates.iter().filter_map(GateRun::objection).collect();
        let mut round = Round { gates, objections, ..Round::default() };
        self.compare_with_base(ledger, &candidate, policy, &mut round).await?;
        self.conclude(ledger, proposer, &Round { candidate: Some(candidate), ..round }, None).await
    }

    async fn conclude<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        round: &Round,
        patches: Option<PathBuf>,
    ) -> Result<(), P::Error> {
        tracing::info!(round.number, objections = round.objections.len(), "round judged");
        if !round.objections.is_empty() {
            // Whatever stopped px may be what made a gate or a check fail.
            self.workspaces.ensure_not_cancelled()?;
        }
        let failed = round.gates.last().filter(|_| round.base_gate == Some(BaseGate::Failed));
        if ledger.note_old_failure(failed.map(GateRun::symptoms)) {
            self.warn("that failure has not changed, so it gets no more fix rounds".into());
        }
        self.record(ledger, proposer, round, patches)?;
        proposer.judged(round).await
    }

    async fn judge<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        candidate: Candidate,
        policy: &Policy,
    ) -> Result<Round, P::Error> {
        if policy.review.is_some() || !policy.gates.is_empty() {
            ledger.hold("candidate", candidate.commit)?;
        }
        if let Gated::Expected(commit) = policy.gated {
            ledger.hold("expected", commit)?;
        }
        let mut round = self.check(&candidate, policy).await?;
        self.compare_with_base(ledger, &candidate, policy, &mut round).await?;
        if round.objections.is_empty() {
            let examination = proposer.examine(&candidate, policy).await?;
            round.gates.extend(examination.gates);
            round.objections = examination.objections;
            self.announce(&round.objections);
        }
        if let Some(request) = policy.review.clone().filter(|_| round.objections.is_empty()) {
            let review = self.review(ledger, &candidate, &round.gates, request).await?;
            round.objections.extend(review.objection());
            round.review = Some(review);
        }
        Ok(Round { candidate: Some(candidate), ..round })
    }

    /// Runs the checks and gates of `policy`, and no review.
    pub(crate) async fn check(&self, candidate: &Candidate, policy: &Policy) -> Result<Round> {
        self.workspaces.ensure_not_cancelled()?;
        let mut round = Round { objections: self.inspect(candidate, policy)?, ..Round::default() };
        self.announce(&round.objections);
        let gated = match policy.gated {
            Gated::Candidate => Some(candidate.commit),
            Gated::Expected(commit) => Some(commit),
            Gated::Later => None,
        };
        if let Some(commit) = gated.filter(|_| round.objections.is_empty()) {
            round.gates = self.run_gates(candidate.base, commit, policy).await?;
            round.objections.extend(round.gates.iter().filter_map(GateRun::objection));
        }
        Ok(round)
    }

    /// Fails unless `verified` may land as a commit with each of `messages`.
    pub(crate) fn ensure_may_land<'a>(
        &self,
        verified: &Verified,
        messages: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        if verified.candidate.authors.is_empty() {
            return Ok(());
        }
        if verified.policy.gates.is_empty() && !self.needs_no_gate {
            return Err(Error::NoGate);
        }
        let secrets = Secrets::new(self.workspaces.operator_s_secrets());
        let secret = messages.into_iter().find_map(|message| secrets.in_text(message));
        secret.map_or(Ok(()), |secret| Err(Error::SecretInMessage(secret)))
    }

    /// What the checks hold against `candidate`.
    pub(crate) fn inspect(&self, candidate: &Candidate, policy: &Policy) -> Result<Vec<Objection>> {
        let repo = &self.workspaces.repo;
        let changes = repo.changes(candidate.base_tree, candidate.tree)?;
        let mut objections = soundness::objections(&self.workspaces, candidate, policy, &changes)?;
        for check in policy.checks.iter().chain(&self.checks) {
            objections.extend(check.inspect(repo, candidate, &changes)?);
        }
        Ok(objections)
    }

    /// Runs the gates of `policy` on `commit`, which builds on `base`.
    pub(crate) async fn run_gates(
        &self,
        base: CommitId,
        commit: CommitId,
        policy: &Policy,
    ) -> Result<Vec<GateRun>> {
        if policy.gates.is_empty() {
            return Ok(Vec::new());
        }
        let place = Place::of(policy.workplace.as_ref(), commit);
        match gating::run_new(&self.workspaces, place, &policy.gates, OnFailure::TryAlone).await {
            // If the base cannot be set up either, that is the error.
            Err(Error::Setup { command, output }) => {
                self.workspaces.for_gates(base).await?;
                Ok(vec![GateRun::of_failed_set_up(&command, output)])
            }
            runs => runs,
        }
    }

    /// Finds out whether the gate that `round` failed fails on the base too, and tells the author.
    async fn compare_with_base(
        &self,
        ledger: &Ledger,
        candidate: &Candidate,
        policy: &Policy,
        round: &mut Round,
    ) -> Result<()> {
        ledger.note_flaky_gates(&round.gates)?;
        let Some(failed) = round.gates.iter().find(|run| !run.passed) else { return Ok(()) };
        let Some(index) = policy.gates.iter().position(|it| it.command == failed.command) else {
            return Ok(());
        };
        self.workspaces.ensure_not_cancelled()?;
        let on_base = self.failure_on_base(ledger, candidate.base, &policy.gates[..=index]).await?;
        round.base_gate = ledger.history().base_gate;
        if let Some(on_base) = on_base {
            let how = if on_base.symptoms() == failed.symptoms() {
                "in the same way"
            } else {
                "in another way"
            };
            let note = format!("fails on the base too, without this change, {how}");
            self.warn(format!("the gate `{}` {note}", failed.command));
            for objection in &mut round.objections {
                objection.detail = format!(
                    "This gate {note}. Mend that too if you can; otherwise say why not.\n\n{}",
                    objection.detail
                );
            }
        }
        Ok(())
    }

    /// Runs `gates` on `base`, unless this process has, and records how that went.
    pub(crate) async fn failure_on_base(
        &self,
        ledger: &Ledger,
        base: CommitId,
        gates: &[Gate],
    ) -> Result<Option<GateRun>> {
        let outcome = base_gate::failure(&self.workspaces, base, gates).await;
        let result = match &outcome {
            Ok(None) if gates.is_empty() => return outcome,
            Ok(None) => BaseGate::Passed,
            Ok(Some(_)) | Err(Error::NeedsIgnoredFiles { .. }) => BaseGate::Failed,
            Err(_) => return outcome,
        };
        ledger.update(|history| history.base_gate = Some(result))?;
        outcome
    }

    fn warn(&self, text: String) {
        self.workspaces.observer.emit(Event::Warning(text));
    }

    async fn review(
        &self,
        ledger: &Ledger,
        candidate: &Candidate,
        gates: &[GateRun],
        mut request: ReviewRequest,
    ) -> Result<Review> {
        request.brief =
            format!("{}\n{}", request.brief.trim_end(), briefing::for_a_reviewer(ledger)?);
        // The ledger knows of authors that a proposer may not: those that were cut off.
        let mut candidate = candidate.clone();
        candidate.authors.extend(ledger.history().authors);
        let subject = UnderReview { candidate: &candidate, gates, request: &request };
        let review = match &request.panel {
            Some(panel) => panel::review(&self.workspaces, subject, panel).await?,
            None => reviewer::review(&self.workspaces, subject).await?,
        };
        self.workspaces.observer.emit(Event::Reviewed(review.clone()));
        Ok(review)
    }

    fn record(
        &self,
        ledger: &Ledger,
        proposer: &impl Proposer,
        round: &Round,
        patches: Option<PathBuf>,
    ) -> Result<()> {
        let Some(step) = proposer.step() else { return Ok(()) };
        let is_rejected = !round.objections.is_empty();
        if let Some((candidate, folder)) =
            round.candidate.as_ref().zip(patches).filter(|_| is_rejected)
        {
            let usual = || folder.join(format!("rejected-{step}-{}.patch", candidate.tree.short()));
            let patch = self.workspaces.repo.patch(candidate.base_tree, candidate.tree)?;
            store::write(&proposer.rejected_patch(round).unwrap_or_else(usual), &patch)?;
        }
        ledger.update(|history| {
            history.is_waiting = false;
            history.reviews.extend(round.review.as_ref().map(|review| EarlierReview {
                reviewer: review.reviewer.clone(),
                approved: review.approved,
                findings: review.verdict.findings.iter().map(ToString::to_string).collect(),
                reply: None,
            }));
            history.reviews.drain(..history.reviews.len().saturating_sub(KEPT_REVIEWS));
        })?;
        if round.review.is_some() {
            ledger.set_approval(round.candidate.as_ref().filter(|_| !is_rejected))?;
        }
        ledger.set_objections(step, &round.objections)
    }

    fn announce(&self, objections: &[Objection]) {
        for objection in objections {
            self.workspaces.observer.emit(Event::Objected(objection.clone()));
        }
    }
}

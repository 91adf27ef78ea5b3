//! One pass through the loop. Free work comes first: checks, then gates, then the model.

use std::path::PathBuf;
use std::sync::Arc;

use px_agents::store;
use px_git::{CommitId, NewCommit};

use super::findings;
use super::proposer::{Proposal, Proposer, Round};
use super::verified::Verified;
use crate::agent::{briefing, step};
use crate::checks::{Gated, Gates, HookVerdict, Policy, commit_hooks, soundness};
use crate::gates::{Extent, OnFailure, base_gate, gating};
use crate::ledger::{EarlierReview, Ledger};
use crate::model::{
    Assignment, BaseGate, Candidate, Check, Error, Event, Gate, GateRun, Objection, Result, Review,
    ReviewRequest, Source, Waivers,
};
use crate::proof::Prover;
use crate::reviewing::{UnderReview, panel, reviewer};
use crate::workspace::{Workspaces, gate_checkout};

const KEPT_REVIEWS: usize = 10;

/// What every round of one loop is run with.
#[derive(Clone)]
pub(crate) struct Rounds {
    pub(crate) workspaces: Workspaces,
    /// The caller's own, which every candidate must pass.
    pub(crate) checks: Vec<Arc<dyn Check>>,
}

/// What a round is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    Check,
    /// The same, with a proof, for a person who is about to approve.
    Prove,
    Review,
    /// An approval that still holds stands in for the review.
    Land,
    /// The same, and then the gates are left to the queue.
    LandInQueue,
}

/// How a round ended.
pub(crate) enum Judged {
    /// A draft gives no evidence.
    Passed(Round, Option<Box<Verified>>),
    Refused(Round),
    Interrupted,
    Nothing,
}

/// A change has failed its gates at its landing, with nothing else on the base.
pub(crate) struct Failure {
    pub(crate) candidate: Candidate,
    pub(crate) gates: Vec<GateRun>,
}

impl Rounds {
    pub(crate) async fn run<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        aim: Aim,
        number: u32,
    ) -> Result<Judged, P::Error> {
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
        let (mut candidate, is_draft) = match proposer.propose(work).await? {
            Proposal::Ready(candidate) => (candidate, false),
            Proposal::Draft(candidate) => (candidate, true),
            Proposal::Incomplete(objections) => {
                self.announce(&objections);
                let round = Round { number, objections, ..Round::default() };
                self.conclude(ledger, proposer, &round, patches).await?;
                return Ok(Judged::Refused(round));
            }
            Proposal::Interrupted => return Ok(Judged::Interrupted),
            Proposal::Nothing => return Ok(Judged::Nothing),
        };
        // A proposer that names no author must not spare the work its gate.
        if is_an_agent_s && candidate.authors.is_empty() {
            candidate.authors = ledger.history().authors;
        }
        let aim =
            if is_draft && matches!(aim, Aim::Land | Aim::LandInQueue) { Aim::Review } else { aim };
        let mut policy = proposer.policy(&candidate)?;
        let round = self.judge(ledger, proposer, &mut candidate, &mut policy, aim).await?;
        let round = Round { number, candidate: Some(candidate.clone()), ..round };
        self.conclude(ledger, proposer, &round, patches).await?;
        if !round.objections.is_empty() {
            return Ok(Judged::Refused(round));
        }
        if !round.awaits_waivers.is_empty() {
            return Err(Error::NeedsWaiver(round.awaits_waivers).into());
        }
        let verified = Verified { candidate, ledger: ledger.clone(), policy, _by_a_round: () };
        Ok(Judged::Passed(round, (!is_draft).then(|| verified.into())))
    }

    /// Ends the round of a change that has failed at its landing.
    pub(crate) async fn fail_at_landing<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        policy: &Policy,
        Failure { candidate, gates }: Failure,
    ) -> Result<Round, P::Error> {
        let objections = gates.iter().filter_map(GateRun::objection).collect();
        let mut round = Round { gates, objections, ..Round::default() };
        self.compare_with_base(ledger, &candidate, policy, &mut round).await?;
        round.candidate = Some(candidate);
        self.conclude(ledger, proposer, &round, None).await.map(|()| round)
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

    /// The commit hooks may put another candidate in place of the one that is given.
    async fn judge<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        candidate: &mut Candidate,
        policy: &mut Policy,
        aim: Aim,
    ) -> Result<Round, P::Error> {
        self.workspaces.ensure_not_cancelled()?;
        let mut round = Round { objections: self.inspect(candidate, policy)?, ..Round::default() };
        if round.objections.is_empty() && policy.runs_hooks && !candidate.is_empty() {
            round.objections = self.pass_hooks(ledger, proposer, candidate, policy).await?;
        }
        self.announce(&round.objections);
        if !round.objections.is_empty() {
            return Ok(round);
        }

        let is_landing = matches!(aim, Aim::Land | Aim::LandInQueue);
        let is_approved = is_landing && ledger.approves(candidate, &policy.own_files);
        let asks_agents = !matches!(aim, Aim::Check | Aim::Prove);
        let mut review = policy.review.clone().filter(|_| asks_agents && !is_approved);
        if review.is_some() || !policy.gates.all().is_empty() {
            ledger.hold("candidate", candidate.commit)?;
        }
        let needs_proof =
            aim != Aim::Check && !candidate.authors.is_empty() && !policy.gates.all().is_empty();
        // In a queue the base moves with every batch, and a proof for each would undo the batching.
        let on_any_base = is_approved && aim == Aim::LandInQueue;
        let is_proven = !needs_proof
            || findings::is_proven(&self.workspaces, ledger, (candidate, policy), on_any_base);
        let gates = policy.gates.all().to_vec();
        let own_files = policy.own_files.clone();
        let mut prover =
            (!is_proven).then(|| Prover::new(&self.workspaces, candidate, &gates, &own_files));
        if aim == Aim::LandInQueue
            && review.is_none()
            && !prover.as_ref().map_or(Ok(false), Prover::has_work)?
        {
            policy.gated = Gated::Later;
        } else if prover.is_some() && policy.gated == Gated::Later {
            policy.gated = Gated::Candidate;
        }
        self.pass_gates(ledger, candidate, policy, prover.as_mut(), &mut round).await?;
        if round.objections.is_empty() {
            round.objections = proposer.examine(candidate, &round.gates).await?;
            self.announce(&round.objections);
        }
        if !round.objections.is_empty() {
            return Ok(round);
        }

        if let Some(prover) = prover {
            let proof = prover.prove(&round.gates, policy.tries_hunks).await?;
            self.workspaces.observer.emit(Event::Proved(proof.clone().into()));
            findings::keep(&self.workspaces, ledger, (candidate, policy), proof)?;
        }
        let open = || if needs_proof { findings::open(ledger, policy.waivers) } else { Vec::new() };
        if asks_agents && !open().is_empty() {
            let can_answer =
                proposer.mends(&round) && ledger.next_fix_round(proposer.step()).is_some();
            if can_answer && let Some(objection) = findings::for_the_author(ledger, &open())? {
                round.objections.push(objection);
                return Ok(round);
            }
            if policy.waivers == Waivers::Reviewer {
                review = policy.review.clone().or(policy.review_of_findings.clone());
            }
        }
        if let Some(mut request) = review {
            if needs_proof {
                request.brief +=
                    &findings::for_the_reviewer(ledger, proposer.step(), policy.waivers)?;
            }
            let review = self.review(ledger, candidate, &round.gates, request).await?;
            if policy.waivers == Waivers::Reviewer {
                findings::take_waivers(ledger, &review)?;
            }
            round.objections.extend(review.objection());
            round.review = Some(review);
        }
        round.awaits_waivers = open();
        if asks_agents && policy.waivers == Waivers::Reviewer && !round.awaits_waivers.is_empty() {
            let objection = findings::not_waived(&std::mem::take(&mut round.awaits_waivers));
            self.announce(std::slice::from_ref(&objection));
            round.objections.push(objection);
        }
        Ok(round)
    }

    /// They do not run again on their own result, which a hook that stamps the time would never take.
    async fn pass_hooks<P: Proposer>(
        &self,
        ledger: &Ledger,
        proposer: &mut P,
        candidate: &mut Candidate,
        policy: &mut Policy,
    ) -> Result<Vec<Objection>, P::Error> {
        let Workspaces { repo, clock, .. } = &self.workspaces;
        let proposed = repo.commit(candidate.commit).map_err(Error::from)?;
        ledger.hold("candidate", candidate.commit)?;
        let verdict = commit_hooks::run(&self.workspaces, candidate, &proposed.text()).await?;
        let (message, tree) = match verdict {
            HookVerdict::Accepted { message, tree } => (message, tree),
            HookVerdict::Refused(refusal) => return Ok(vec![refusal]),
        };
        if tree == candidate.tree && message == proposed.message {
            return Ok(Vec::new());
        }
        // px signs it, so that the key stays away from hooks, which may be the candidate's code.
        let new = NewCommit::new(tree, candidate.base, message).authored_like(&proposed);
        candidate.commit = repo.write_commit(new, &clock.now()).map_err(Error::from)?;
        if std::mem::replace(&mut candidate.tree, tree) != tree {
            proposer.amended(candidate)?;
        }
        *policy = proposer.policy(candidate)?;
        Ok(self.inspect(candidate, policy)?)
    }

    async fn pass_gates(
        &self,
        ledger: &Ledger,
        candidate: &Candidate,
        policy: &Policy,
        mut prover: Option<&mut Prover<'_>>,
        round: &mut Round,
    ) -> Result<()> {
        let commit = match policy.gated {
            Gated::Candidate => candidate.commit,
            Gated::Expected(commit) => ledger.hold("expected", commit).map(|()| commit)?,
            Gated::Later => return Ok(()),
        };
        if let Some(prover) = &mut prover {
            prover.begin().await?;
        }
        if let Gates::Examined(gates) = &policy.gates {
            if !gates.is_empty() {
                let workspaces = &self.workspaces.building_on(candidate.base);
                round.gates = gating::run(workspaces, commit, gates, Extent::All).await?;
            }
            return Ok(());
        }
        round.gates = self.run_gates(candidate.base, commit, policy).await?;
        prover.inspect(|prover| prover.overrule_early_exits(&mut round.gates));
        round.objections.extend(round.gates.iter().filter_map(GateRun::objection));
        self.compare_with_base(ledger, candidate, policy, round).await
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
        let gates = policy.gates.all();
        if gates.is_empty() {
            return Ok(Vec::new());
        }
        let workspaces = &self.workspaces.building_on(base);
        match gating::run_new(workspaces, commit, gates, OnFailure::TryAlone).await {
            // If the base cannot be set up either, that is the error.
            Err(Error::Setup { command, output }) => {
                gate_checkout::of(workspaces, base, workspaces.repo.tree_of(base)?).await?;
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
        let gates = policy.gates.all();
        let Some(index) = gates.iter().position(|it| it.command == failed.command) else {
            return Ok(());
        };
        self.workspaces.ensure_not_cancelled()?;
        let on_base = self.failure_on_base(ledger, candidate.base, &gates[..=index]).await?;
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
            let refusals = &mut history.steps.entry(step).or_default().refusals;
            *refusals = if is_rejected { *refusals + 1 } else { 0 };
            history.reviews.extend(round.review.as_ref().map(|review| EarlierReview {
                reviewer: review.reviewer.clone(),
                approved: review.approved,
                summary: review.summary(),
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
        // What people have said was shown when it came.
        for objection in objections.iter().filter(|it| it.source != Source::Person) {
            self.workspaces.observer.emit(Event::Objected(objection.clone()));
        }
    }
}

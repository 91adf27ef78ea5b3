//! The loop's first interface, as wrappers around [`ChangeLoop`].
#![allow(deprecated, reason = "these are the deprecated items")]

use std::sync::Arc;

use async_trait::async_trait;
use jiff::ZonedDateTime;
use px_agents::{CancellationToken, Clock, Environment, Launcher, Observer};
use px_git::{BranchName, CommitId, Repo};

use crate::{
    AuthorWorktree, Budget, Candidate, ChangeLoop, Check, CheckedOut, Error, Event, Evidence,
    Examination, GateRun, Landing, Lease, Ledger, Objection, Panel, PanelReport, Policy,
    Preparation, Proposal, Proposer, Purpose, Result, ReviewRequest, Round, Scratch, Verified,
    Work,
};

/// An author's own checkout.
#[deprecated(since = "0.1.1", note = "use `AuthorWorktree`")]
pub type Workplace = AuthorWorktree;

/// Whoever makes the candidates, and starts its own agents.
#[deprecated(since = "0.1.1", note = "implement `Proposer`")]
#[async_trait]
pub trait Author: Send {
    /// What can go wrong for it.
    type Error: From<Error> + Send;

    /// Makes a candidate. `objections` are empty in the first round.
    async fn propose(&mut self, objections: &[Objection]) -> Result<Proposal, Self::Error>;

    /// See [`Proposer::examine`].
    async fn examine(
        &mut self,
        _candidate: &Candidate,
        _policy: &Policy,
    ) -> Result<Vec<Objection>, Self::Error> {
        Ok(Vec::new())
    }

    /// See [`Proposer::judged`].
    async fn judged(&mut self, _round: &Round) -> Result<(), Self::Error> {
        Ok(())
    }
}

struct AuthorAsProposer<'a, A> {
    author: &'a mut A,
    objections: Vec<Objection>,
}

#[async_trait]
impl<A: Author> Proposer for AuthorAsProposer<'_, A> {
    type Error = A::Error;

    async fn propose(&mut self, _: Option<Work>) -> Result<Proposal, A::Error> {
        self.author.propose(&self.objections).await
    }

    async fn examine(
        &mut self,
        candidate: &Candidate,
        policy: &Policy,
    ) -> Result<Examination, A::Error> {
        Ok(self.author.examine(candidate, policy).await?.into())
    }

    async fn judged(&mut self, round: &Round) -> Result<(), A::Error> {
        self.objections.clone_from(&round.objections);
        self.author.judged(round).await
    }
}

/// A candidate that passed everything.
#[deprecated(since = "0.1.1", note = "use `Verified`")]
#[derive(Clone, Debug)]
pub struct Accepted(Candidate);

impl Accepted {
    /// The candidate.
    pub fn candidate(&self) -> &Candidate {
        &self.0
    }
}

/// How the loop ended.
#[deprecated(since = "0.1.1", note = "use `Judgement`")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The candidate that passed, if one did.
    pub accepted: Option<Accepted>,
    /// The last round.
    pub last: Round,
}

/// Runs the loop in one repository.
#[deprecated(since = "0.1.1", note = "use `ChangeLoop`")]
#[derive(Clone)]
pub struct Judge(ChangeLoop);

impl Judge {
    /// See [`ChangeLoop::new`].
    pub fn new(repo: Repo, scratch: Scratch, env: Environment, cancel: CancellationToken) -> Self {
        // Nothing that these wrappers call reads the clock.
        Self(ChangeLoop::new(repo, scratch, env, Clock::system(), cancel))
    }

    /// See [`ChangeLoop::with_launcher`].
    #[must_use]
    pub fn with_launcher(self, launcher: Launcher) -> Self {
        Self(self.0.with_launcher(launcher))
    }

    /// See [`ChangeLoop::also_checking`].
    #[must_use]
    pub fn also_checking(self, checks: Vec<Arc<dyn Check>>) -> Self {
        Self(self.0.also_checking(checks))
    }

    /// See [`ChangeLoop::observed_by`].
    #[must_use]
    pub fn observed_by(self, observer: Observer<Event>) -> Self {
        Self(self.0.observed_by(observer))
    }

    /// See [`ChangeLoop::preparing`].
    #[must_use]
    pub fn preparing(self, preparation: Preparation) -> Self {
        Self(self.0.preparing(preparation))
    }

    /// Takes proposals from `author` until one passes or `fix_rounds` have been spent.
    pub async fn run<A: Author>(
        &self,
        author: &mut A,
        fix_rounds: u32,
    ) -> Result<Outcome, A::Error> {
        let ledger = unnamed_ledger(&self.0.0.workspaces.repo, fix_rounds);
        let mut proposer = AuthorAsProposer { author, objections: Vec::new() };
        let judgement = self.0.run(&ledger, &mut proposer).await;
        ledger.close()?;
        let judgement = judgement?;
        let accepted = judgement.verified.map(|verified| Accepted(verified.candidate));
        Ok(Outcome { accepted, last: judgement.last })
    }

    /// A throwaway checkout of `commit` that is ready to build in.
    pub async fn building_site(&self, commit: CommitId) -> Result<Lease> {
        self.0.0.workspaces.prepared_lease(Purpose::Building, commit).await
    }

    /// Like [`Self::building_site`], in a checkout that is never given to an agent.
    pub async fn gating_site(&self, commit: CommitId) -> Result<Lease> {
        self.0.0.workspaces.prepared_lease(Purpose::Gating, commit).await
    }

    /// A throwaway checkout of `commit` for a read-only step.
    pub fn reading_site(&self, commit: CommitId) -> Result<Lease> {
        self.0.0.workspaces.scratch.lease(Purpose::Reading, commit)
    }

    /// Runs the checks and gates of `policy`, and no review.
    pub async fn check(&self, candidate: &Candidate, policy: &Policy) -> Result<Round> {
        self.0.0.check(candidate, policy).await
    }

    /// See [`ChangeLoop::review_by_panel`].
    pub async fn convene(
        &self,
        candidate: &Candidate,
        gates: &[GateRun],
        request: &ReviewRequest,
        panel: &Panel,
    ) -> Result<(PanelReport, Vec<Error>)> {
        self.0.review_by_panel(candidate, gates, request, panel).await
    }
}

/// Moves `branch` from the candidate's base to `commit`, which is the candidate or its squash.
#[deprecated(since = "0.1.1", note = "use `ChangeLoop::prepare_landing` and `Landing::publish`")]
pub fn land(
    repo: &Repo,
    branch: &BranchName,
    accepted: &Accepted,
    commit: CommitId,
    checked_out: CheckedOut,
    now: &ZonedDateTime,
) -> Result<()> {
    let evidence = Evidence::Passed { gates: Vec::new(), review: None };
    let ledger = unnamed_ledger(repo, 0);
    let verified =
        Verified { candidate: accepted.0.clone(), evidence, ledger, policy: Policy::default() };
    Landing::new(repo, verified, commit, now.clone())?.publish(branch, checked_out).map(drop)
}

fn unnamed_ledger(repo: &Repo, fix_rounds: u32) -> Ledger {
    Ledger::new(repo, "unnamed", Budget::Shared(fix_rounds))
}

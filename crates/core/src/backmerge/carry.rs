//! One commit on its way, and the decision on it so far.

use px_agents::Step;
use px_git::{CommitId, Pick, RepoPath, SourceCommit, TreeId};
use px_review::{
    AgentStep, Change, ChangeLoop, Gated, Ledger, Outcome, OwnTests, Source, StartingPoint,
};

use super::folder::Files;
use super::planned::Planned;
use super::setup::RunSetup;
use super::{Decided, Decision, Method, Reason, Stage};
use crate::{Error, EventKind, Result};

/// What there is to put on the work branch.
pub(super) enum Carried {
    Nothing,
    /// A dry run goes on from this commit, which no branch has.
    Pretended(CommitId),
    /// A change that may land as this commit.
    Passed(Box<Change>, CommitId),
}

/// How an attempt ended.
pub(super) struct Ended {
    pub(super) change: Change,
    pub(super) outcome: Outcome,
    pub(super) proof: Option<OwnTests>,
}

pub(super) struct Carry<'a> {
    pub(super) plan: &'a Planned,
    pub(super) setup: &'a RunSetup,
    /// That of the run, with this commit's own budget.
    pub(super) change_loop: &'a ChangeLoop,
    pub(super) source: &'a SourceCommit,
    pub(super) ledger: &'a Ledger,
    pub(super) tip: CommitId,
    pub(super) files: Files,
    pub(super) docs: Vec<RepoPath>,
    /// Missing commits that may explain its conflicts.
    pub(super) related: Vec<CommitId>,
    /// When the gates of a clean pick run.
    pub(super) picks: Gated,
    /// The decision so far.
    pub(super) decided: Decided,
    /// The files of the last candidate that did not pass.
    pub(super) last_tree: Option<TreeId>,
}

impl Carry<'_> {
    /// An agent's failure fails the commit, and not the run.
    pub(super) fn or_failed(&mut self, outcome: Result<Carried>) -> Result<Carried> {
        match outcome {
            Err(Error::Agent(error)) if error.is_failed_work() => {
                self.fail(Reason::AgentFailed, error.to_string());
                Ok(Carried::Nothing)
            }
            Err(error @ Error::Loop(px_review::Error::NeedsPerson(_))) => {
                self.fail(Reason::AgentFailed, error.to_string());
                Ok(Carried::Nothing)
            }
            Err(error @ Error::Loop(px_review::Error::NeedsWaiver(_))) => {
                self.fail(Reason::CheckFailed, error.to_string());
                Ok(Carried::Nothing)
            }
            Err(error @ Error::Loop(px_review::Error::NoGate)) => {
                self.fail(Reason::NeedsAgent, format!("{error}: give --verify, or run `px setup`"));
                Ok(Carried::Nothing)
            }
            Err(Error::Agent(px_agents::Error::OverBudget(over)))
                if over.scope() == px_agents::Scope::Change =>
            {
                self.fail(Reason::OverBudget, over.to_string());
                Ok(Carried::Nothing)
            }
            outcome => outcome,
        }
    }

    pub(super) fn begin(&self) {
        let commit = self.source.commit.id;
        let subject = self.source.commit.subject();
        self.plan.context.emit(EventKind::Carry(Stage::Begun { commit, subject }));
    }

    pub(super) fn pretend(&mut self, method: Method, tree: Option<TreeId>) -> Result<Carried> {
        self.decided.decision = Decision::WouldApply;
        self.decided.method = Some(method);
        Ok(match tree {
            Some(tree) => Carried::Pretended(self.plan.repo.scaffold(tree, Some(self.tip))?),
            None => Carried::Nothing,
        })
    }

    pub(super) fn fail(&mut self, reason: Reason, detail: String) {
        self.decided.reason = Some(reason);
        self.decided.detail = Some(detail);
    }

    /// Takes the end of a loop into the decision.
    pub(super) fn conclude(
        &mut self,
        Ended { change, outcome, proof }: Ended,
        method: Method,
    ) -> Option<Carried> {
        let receipt = match outcome.reached() {
            Ok(receipt) => receipt,
            Err(round) => {
                self.last_tree = round.candidate.map(|candidate| candidate.tree).or(self.last_tree);
                self.decided.gates = round.gates;
                self.decided.review = round.review;
                let objection = round.objections.first()?;
                match objection.source {
                    Source::Gate(_) => self.fail(Reason::GateFailed, objection.heading()),
                    Source::Reviewer(_) => self.fail(Reason::ReviewRejected, objection.heading()),
                    _ => self.fail(Reason::CheckFailed, objection.to_string()),
                }
                return None;
            }
        };
        self.decided.gates = receipt.gates;
        self.decided.review = receipt.review;
        self.decided.proof = proof;
        if self.decided.reason.take().is_some() || !matches!(method, Method::Pick | Method::Resolve)
        {
            self.decided.detail = None;
        }
        self.decided.decision = Decision::Applied;
        self.decided.method = Some(method);
        self.decided.new_commit = Some(receipt.commit);
        Some(Carried::Passed(change.into(), receipt.commit))
    }

    /// The pick, for someone to work on. Patches of their work go to `files`.
    pub(super) fn starting_point(&self, pick: &Pick, files: &Files) -> StartingPoint {
        let mut start = StartingPoint::new(self.tip, files.path.clone());
        start.files = Some(pick.clone());
        start
    }

    pub(super) fn step(&self, step: Step, prompt: String, files: &Files) -> AgentStep {
        let mut call = AgentStep::new(step, prompt);
        call.task.pinned.clone_from(&self.plan.options.agent);
        call.task.vars = self.vars();
        call.task.transcripts = Some(files.path.join("transcripts"));
        call
    }

    pub(super) fn vars(&self) -> Vec<(String, std::ffi::OsString)> {
        vec![("PX_SOURCE_COMMIT".into(), self.source.commit.id.to_string().into())]
    }
}

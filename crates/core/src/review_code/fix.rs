//! Fixing the findings that the user chose, one commit each.

use std::path::PathBuf;

use async_trait::async_trait;
use px_agents::Step;
use px_agents::text::{headline, printable};
use px_git::{BranchName, CommitId, NewCommit};
use px_review::{
    AgentStep, Assignment, Budget, Candidate, ChangeLoop, CheckedOut, Destination, FindingId, Goal,
    Ledger, Objection, PanelFinding, Policy, Proposal, Proposer, Retries, ReviewRequest, Round,
    StartingPoint, Work, landings, render,
};
use serde::Serialize;
use serde_json::json;

use super::subject::Subject;
use super::{ReviewError, scope};
use crate::shared::UserRepo;
use crate::shared::change_loop::may_retry;
use crate::shared::records::Records;
use crate::{Error, Exit, Result};

/// What became of one finding.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// The finding.
    pub id: FindingId,
    /// The commit that fixes it.
    pub commit: Option<CommitId>,
    /// Why there is none.
    pub failure: Option<String>,
}

pub(super) fn branch_to_fix(subject: &Subject) -> Result<BranchName> {
    subject.user_repo.repo.user()?;
    let ends_at_head = scope::ends_at_head(subject)?;
    Ok(subject
        .user_repo
        .checkout
        .branch()?
        .filter(|_| ends_at_head)
        .ok_or(ReviewError::CannotFix)?)
}

pub(super) async fn fix(subject: &Subject, findings: &[&PanelFinding]) -> Result<Vec<Fix>> {
    let UserRepo { context, repo, config, .. } = &subject.user_repo;
    let branch = branch_to_fix(subject)?;
    let change_loop = subject.user_repo.change_loop(&subject.user_repo.launcher()?);
    let records = subject.records()?;
    let _lock = records.claim(format_args!("the fixes of {branch}"))?;
    landings::recover(repo, &branch)?;
    if !findings.is_empty() {
        config.ensure_gate()?;
    }
    let mut fixes = Vec::new();
    for &finding in findings {
        let id = finding.id.clone();
        context.note(format!("fixing {id}: {}", finding.finding.title));
        let budget = Budget::Shared(config.adapters.review.max_fix_rounds);
        let ledger = Ledger::new(repo, format!("review-code/{branch}/{id}"), budget);
        let ledger = records.resume(&format!("ledger-{id}.json"), ledger, context)?;
        let mut retries = Retries::default();
        let outcome = loop {
            let base = repo.branch_tip(&branch)?;
            let mut fixer = Fixer { subject, records: &records, ledger: &ledger, finding, base };
            match fixer.land(&change_loop, &branch).await {
                Err(error) if may_retry(&mut retries, context, repo, &error) => {}
                Err(error) if error.exit() == Exit::DidNotPass => break Err(error.to_string()),
                Err(error @ Error::Git(px_git::Error::WouldOverwrite { .. })) => {
                    break Err(error.to_string());
                }
                outcome => break outcome?,
            }
        };
        fixes.push(Fix { id, commit: outcome.clone().ok(), failure: outcome.err() });
    }
    Ok(fixes)
}

struct Fixer<'a> {
    subject: &'a Subject,
    records: &'a Records,
    ledger: &'a Ledger,
    finding: &'a PanelFinding,
    base: CommitId,
}

impl Fixer<'_> {
    /// The commit on `branch`, or why the fix did not pass.
    async fn land(
        &mut self,
        change_loop: &ChangeLoop,
        branch: &BranchName,
    ) -> Result<Result<CommitId, String>> {
        let goal = Goal::Landed(Destination::Branch(branch.clone(), CheckedOut::Update));
        let outcome = change_loop.open(self.ledger).advance(self, &goal).await?.reached();
        let outcome = outcome.map(|receipt| receipt.commit).map_err(|round| {
            round.objections.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
        });
        self.ledger.close()?;
        Ok(outcome)
    }
}

#[async_trait]
impl Proposer for Fixer<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(Step::Apply)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        let values = json!({"finding": self.finding.finding.to_string()});
        let mut step = AgentStep::new(
            Step::Apply,
            render(include_str!("../../prompts/review_code/fix.md"), values)?,
        );
        step.task.pinned.clone_from(&self.subject.options.agent);
        step.task.transcripts = Some(self.records.file("transcripts"));
        let start = StartingPoint::new(self.base, self.records.path().to_owned());
        Ok(Some(Assignment::InThrowaway(step, start)))
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let UserRepo { context, repo, .. } = &self.subject.user_repo;
        let unchanged = repo.tree_of(self.base)?;
        let Some(tree) = work.and_then(|work| work.tree).filter(|tree| *tree != unchanged) else {
            return Ok(Proposal::Incomplete(vec![Objection::to_no_change("nothing was changed")]));
        };
        let PanelFinding { id, finding, .. } = self.finding;
        let message =
            format!("fix: {}\n\n{finding}\n\nFinding: {id}", headline(&finding.title, 66));
        let commit = repo
            .write_commit(NewCommit::new(tree, self.base, printable(&message)), &context.now())?;
        Ok(Proposal::Ready(self.ledger.candidate(self.base, commit)?))
    }

    fn policy(&mut self, candidate: &Candidate) -> Result<Policy> {
        let mut policy = self.subject.user_repo.policy(candidate.base_tree)?;
        let mut review = ReviewRequest::default();
        let values = json!({"finding": self.finding.finding.to_string()});
        review.brief = render(include_str!("../../prompts/review_code/fixed.md"), values)?;
        review.strictness = self.subject.user_repo.config.adapters.review.strictness;
        review.transcripts = Some(self.records.file("transcripts"));
        policy.review = Some(review);
        Ok(policy)
    }

    fn rejected_patch(&self, _: &Round) -> Option<PathBuf> {
        Some(self.records.file(&format!("rejected-{}.patch", self.finding.id)))
    }
}

//! The one commit that carries a change, and what it must pass.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use px_agents::Step;
use px_git::{NewCommit, PathRemap, TreeId};
use px_review::{
    Assignment, Candidate, Check, ConflictMarkers, Gate, Goal, Objection, Outcome, PathSet, Policy,
    Proposal, Proposer, Receipt, ReviewRequest, Round, Work,
};
use serde_json::json;

use super::account::Account;
use super::carry::{Carry, Ended};
use super::folder::Files;
use super::message::{self, Adaptation};
use super::planned::Planned;
use super::{Stage, brief};
use crate::shared::settings::policy_check;
use crate::{Error, EventKind, Result};

/// Who makes the files.
pub(super) enum Maker {
    /// Git, or mergiraf where git left a conflict.
    MergeTool(TreeId),
    /// The rules of `--resolve`, with the names of those that served.
    Rules(TreeId, String),
    Person(TreeId),
    Agent(Box<Assignment>),
}

/// One attempt at a commit, whose records go to `files`.
pub(super) struct Attempt<'a> {
    pub(super) carry: &'a Carry<'a>,
    pub(super) files: &'a Files,
    maker: Maker,
    pub(super) account: Account,
    /// The gates of its last candidate.
    gates: Vec<Gate>,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(carry: &'a Carry<'a>, files: &'a Files, maker: Maker) -> Self {
        Self { carry, files, maker, account: Account::default(), gates: Vec::new() }
    }

    /// Takes it through the loop, up to the point at which it may land.
    pub(super) async fn pass(&mut self) -> Result<Ended> {
        let mut change = self.carry.change_loop.open(self.carry.ledger);
        let outcome = change.advance(self, &Goal::Approved).await?;
        let proof = match &outcome {
            Outcome::Reached(Receipt { candidate, gates, .. }) if !gates.is_empty() => Some(
                self.carry.change_loop.runner().own_tests(candidate, &self.gates, gates).await?,
            ),
            _ => None,
        };
        Ok(Ended { change, outcome, proof })
    }

    fn message(&self) -> Result<Vec<u8>> {
        let conflicts = &self.carry.decided.conflicts;
        let by = match &self.maker {
            Maker::MergeTool(_) if conflicts.is_empty() => None,
            Maker::MergeTool(_) => Some("by mergiraf".into()),
            Maker::Rules(_, names) => Some(format!("with no model ({names})")),
            Maker::Person(_) => Some("by hand".into()),
            Maker::Agent(_) => Some("by an agent".into()),
        };
        let adaptation =
            by.as_deref().map(|by| Adaptation { by, conflicts, account: &self.account });
        message::compose(self.carry.plan, &self.carry.source.commit, adaptation)
    }
}

#[async_trait]
impl Proposer for Attempt<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        matches!(self.maker, Maker::Agent(_)).then_some(Step::Apply)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        let Maker::Agent(assignment) = &self.maker else { return Ok(None) };
        let setup = self.carry.setup;
        if setup.gates.is_empty() {
            setup.project.ensure_gate()?;
        }
        Ok(Some(Assignment::clone(assignment)))
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let carry = self.carry;
        let unchanged = carry.plan.repo.tree_of(carry.tip)?;
        let (tree, authors) = match self.maker {
            Maker::MergeTool(tree) | Maker::Rules(tree, _) | Maker::Person(tree) => {
                (tree, Vec::new())
            }
            Maker::Agent(_) => {
                work.iter().for_each(|work| self.account.hear(work));
                let tree = work.and_then(|work| work.tree).unwrap_or(unchanged);
                (tree, carry.ledger.history().authors().to_vec())
            }
        };
        if tree == unchanged {
            let detail = "the checkout has no change, so the commit was not carried over";
            return Ok(Proposal::Incomplete(vec![Objection::to_no_change(detail)]));
        }
        let Carry { plan, source, tip, .. } = *carry;
        let new = NewCommit::new(tree, tip, self.message()?).authored_like(&source.commit);
        let commit = plan.repo.write_commit(new, &plan.context.now())?;
        Ok(Proposal::Ready(Candidate::new(&plan.repo, tip, commit, &authors)?))
    }

    fn policy(&mut self, candidate: &Candidate) -> Result<Policy> {
        let Self { carry, files, .. } = *self;
        let mut policy = policy(carry, files, candidate, &self.account)?;
        self.gates = policy.gates.all().to_vec();
        policy.runs_hooks = carry.plan.options.hooks;
        let is_edited = !matches!(self.maker, Maker::MergeTool(tree) if tree == candidate.tree);
        if is_edited || !carry.decided.conflicts.is_empty() {
            policy.checks.push(marker_check(carry)?);
        } else {
            policy.gated = carry.picks;
        }
        if is_edited {
            policy.checks.push(protection(carry)?);
        }
        Ok(policy)
    }

    fn rejected_patch(&self, round: &Round) -> Option<PathBuf> {
        Some(self.files.path.join(format!("rejected-{}.patch", round.number + 1)))
    }

    async fn judged(&mut self, round: &Round) -> Result<()> {
        let files = self.files;
        if self.step().is_some() && round.candidate.is_some() && !round.objections.is_empty() {
            files.write_json(&format!("rejected-{}.json", round.number + 1), &round.objections)?;
        }
        if let Some(review) = &round.review {
            files.write_json("review-result.json", review)?;
        }
        for (number, gate) in (1..).zip(&round.gates) {
            files.write(&format!("gate-{number}.log"), &gate.output)?;
        }
        Ok(())
    }
}

/// Records `candidate`, and says what it must pass.
fn policy(
    carry: &Carry<'_>,
    files: &Files,
    candidate: &Candidate,
    account: &Account,
) -> Result<Policy> {
    let Planned { context, repo, options, .. } = carry.plan;
    let tree = candidate.tree;
    if carry.plan.steering.is_some() {
        context.emit(EventKind::Carry(Stage::Proposed { candidate: candidate.commit }));
    }
    files.write("applied.patch", repo.patch(candidate.base_tree, tree)?)?;
    files.write("target-diff.stat.txt", repo.diff_stat(candidate.base_tree, tree)?.to_string())?;
    files.write(
        "relevant-docs.txt",
        carry.docs.iter().map(|doc| format!("{doc}\n")).collect::<String>(),
    )?;

    let mut gates = carry.setup.gates.clone();
    if gates.is_empty() && !candidate.authors.is_empty() {
        gates = carry.setup.project.verification(None, &Default::default())?;
    }
    let mut policy = carry.setup.project.policy(gates)?;
    policy.asked_for = source_paths(carry)?;
    if carry.setup.has_agents && !options.no_review {
        let mut request = review_request(carry, files);
        request.brief = brief::review_brief(carry, candidate, account)?;
        let commit = candidate.commit;
        let base = candidate.base;
        let record = json!({"commit": commit, "base": base, "strictness": request.strictness, "brief": request.brief});
        files.write_json("review-context.json", &record)?;
        policy.review = Some(request);
    }
    Ok(policy)
}

/// Who reviews, and how strictly. Its brief is still to be written.
pub(super) fn review_request(carry: &Carry<'_>, files: &Files) -> ReviewRequest {
    let mut request = ReviewRequest::default();
    request.panel.clone_from(&carry.setup.panel);
    request.strictness = carry.plan.config.review_strictness;
    request.pinned.clone_from(&carry.plan.options.reviewer);
    request.favourite = Some("claude".into());
    request.vars = carry.vars();
    request.transcripts = Some(files.path.join("transcripts"));
    request
}

fn marker_check(carry: &Carry<'_>) -> Result<Arc<ConflictMarkers>> {
    let files = carry.decided.conflicts.clone();
    Ok(Arc::new(ConflictMarkers::after_conflict(&carry.plan.repo, files, &carry.source.changes)?))
}

/// The gates' own scripts and px's settings may change only if the source commit changes them.
fn protection(carry: &Carry<'_>) -> Result<Arc<dyn Check>> {
    let repo = &carry.plan.repo;
    policy_check(repo, repo.tree_of(carry.tip)?, &carry.setup.gates, source_paths(carry)?)
}

/// The paths that the source commit changes, as the target has them.
fn source_paths(carry: &Carry<'_>) -> Result<PathSet> {
    let changed =
        carry.source.changes.iter().map(|c| PathRemap::apply(&carry.setup.remaps, &c.path));
    Ok(PathSet::literal(&changed.collect::<Vec<_>>())?)
}

/// What the author of a refused attempt is told.
pub(super) fn objections_of(Ended { outcome, .. }: &Ended) -> Result<String> {
    let Outcome::Refused(round) = outcome else { return Ok(String::new()) };
    Ok(px_review::fix_prompt(&round.objections)?)
}

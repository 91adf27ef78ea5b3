//! The one commit that carries a change, and what it must pass.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use px_agents::{Family, Step};
use px_git::{NewCommit, PathRemap, TreeId};
use px_review::{
    Assignment, Candidate, Check, ConflictMarkers, Objection, PathSet, Policy, Proposal, Proposer,
    ReviewRequest, Round, Work,
};
use serde_json::json;

use super::carry::Carry;
use super::folder::Files;
use super::planned::Planned;
use super::{Stage, brief};
use crate::shared::settings::policy_check;
use crate::{Error, EventKind, Result};

/// Who makes the files.
pub(super) enum Maker {
    /// Git, or mergiraf where git left a conflict.
    MergeTool(TreeId),
    Person(TreeId),
    Agent(Box<Assignment>),
}

/// One attempt at a commit, whose records go to `files`.
pub(super) struct Attempt<'a> {
    pub(super) carry: &'a Carry<'a>,
    pub(super) files: &'a Files,
    pub(super) maker: Maker,
}

#[async_trait]
impl Proposer for Attempt<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        matches!(self.maker, Maker::Agent(_)).then_some(Step::Apply)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        let Maker::Agent(assignment) = &self.maker else { return Ok(None) };
        Ok(Some(Assignment::clone(assignment)))
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let Self { carry, files, .. } = *self;
        let unchanged = carry.plan.repo.tree_of(carry.tip)?;
        let (tree, authors) = match self.maker {
            Maker::MergeTool(tree) | Maker::Person(tree) => (tree, Vec::new()),
            Maker::Agent(_) => {
                let tree = work.and_then(|work| work.tree).unwrap_or(unchanged);
                (tree, carry.ledger.history().authors().to_vec())
            }
        };
        if tree == unchanged {
            let detail = "the checkout has no change, so the commit was not carried over";
            return Ok(Proposal::Incomplete(vec![Objection::check("not-empty", detail)]));
        }
        let (candidate, mut policy) = candidate(carry, files, tree, &authors)?;
        let is_edited = !matches!(self.maker, Maker::MergeTool(_));
        if is_edited || !carry.decided.conflicts.is_empty() {
            policy.checks.push(marker_check(carry)?);
        } else {
            policy.gated = carry.picks;
        }
        if is_edited {
            policy.checks.push(protection(carry)?);
        }
        Ok(Proposal::Ready(candidate, Box::new(policy)))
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

/// Makes the one commit of `tree`, records it, and says what it must pass.
fn candidate(
    carry: &Carry<'_>,
    files: &Files,
    tree: TreeId,
    authors: &[Family],
) -> Result<(Candidate, Policy)> {
    let Planned { context, repo, options, .. } = carry.plan;
    let new = NewCommit::new(tree, carry.tip, message(carry)).authored_like(&carry.source.commit);
    let candidate =
        Candidate::new(repo, carry.tip, repo.write_commit(new, &context.now())?, authors)?;
    if carry.plan.steering.is_some() {
        context.emit(EventKind::Carry(Stage::Proposed { candidate: candidate.commit }));
    }
    files.write("applied.patch", repo.patch(candidate.base_tree, tree)?)?;
    files.write("target-diff.stat.txt", repo.diff_stat(candidate.base_tree, tree)?.to_string())?;
    files.write(
        "relevant-docs.txt",
        carry.docs.iter().map(|doc| format!("{doc}\n")).collect::<String>(),
    )?;

    let mut policy = Policy::default();
    policy.gates.clone_from(&carry.setup.gates);
    if carry.setup.has_agents && !options.no_review {
        let mut request = review_request(carry, files);
        request.brief = brief::review_brief(carry, &candidate)?;
        let commit = candidate.commit;
        let base = candidate.base;
        let record = json!({"commit": commit, "base": base, "strictness": request.strictness, "brief": request.brief});
        files.write_json("review-context.json", &record)?;
        policy.review = Some(request);
    }
    Ok((candidate, policy))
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

/// The original message, with the prefix and the line that `git cherry-pick -x` adds.
fn message(carry: &Carry<'_>) -> Vec<u8> {
    let commit = &carry.source.commit;
    let prefix = carry.plan.config.commit_prefix.trim();
    let original = commit.message.trim_ascii();
    let mut message = Vec::new();
    if !prefix.is_empty() && !original.starts_with(prefix.as_bytes()) {
        message.extend(format!("{prefix} ").bytes());
    }
    message.extend(original);
    let is_trailer = |line: &str| {
        let key = line.split_once(": ").map(|(key, _)| key);
        line.starts_with("(cherry picked from commit ")
            || key.is_some_and(|key| key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
    };
    let text = commit.text();
    let last_paragraph = text.trim().rsplit_once("\n\n").map(|(_, last)| last);
    let gap =
        if last_paragraph.is_some_and(|last| last.lines().all(is_trailer)) { "\n" } else { "\n\n" };
    message.extend(format!("{gap}(cherry picked from commit {})\n", commit.id).bytes());
    message
}

fn marker_check(carry: &Carry<'_>) -> Result<Arc<ConflictMarkers>> {
    let files = carry.decided.conflicts.clone();
    Ok(Arc::new(ConflictMarkers::after_conflict(&carry.plan.repo, files, &carry.source.changes)?))
}

/// The gates' own scripts and px's settings may change only if the source commit changes them.
fn protection(carry: &Carry<'_>) -> Result<Arc<dyn Check>> {
    let repo = &carry.plan.repo;
    let changed =
        carry.source.changes.iter().map(|c| PathRemap::apply(&carry.setup.remaps, &c.path));
    let allowed = PathSet::literal(&changed.collect::<Vec<_>>())?;
    policy_check(repo, repo.tree_of(carry.tip)?, &carry.setup.gates, allowed)
}

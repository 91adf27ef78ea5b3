//! What the agents are told about a commit.

use px_agents::text::headline;
use px_git::Presence;
use px_review::{Candidate, render};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::account::Account;
use super::carry::Carry;
use crate::Result;

/// How much of the source diff, and of its difference from the applied one, is pasted.
const PATCH_BYTES: usize = 200 << 10;

/// Whether a branch already has a commit's change.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Analysis {
    /// How much of it is there.
    pub(super) status: Status,
    /// What that is based on.
    pub(super) reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Status {
    Present,
    Partial,
    Missing,
    #[serde(alias = "not_applicable")]
    NotApplicable,
}

fn source_patch(carry: &Carry<'_>) -> Result<String> {
    let repo = &carry.plan.repo;
    let commit = &carry.source.commit;
    Ok(repo.readable_patch(repo.parent_tree(commit)?, commit.tree)?)
}

fn context(carry: &Carry<'_>, patch: &str) -> Result<String> {
    let plan = carry.plan;
    let commit = &carry.source.commit;
    let values = json!({
        "commit": commit.id,
        "source": plan.source_ref,
        "target": plan.target_ref,
        "message": commit.text(),
        "patch": &patch[..patch.floor_char_boundary(PATCH_BYTES)],
        "patch_is_cut": patch.len() > PATCH_BYTES,
        "remaps": plan.config.path_remaps,
        "hints": plan.config.prompt_hints,
        "docs": carry.setup.documents.read(&carry.docs)?,
    });
    Ok(render(include_str!("../../prompts/backmerge/context.md"), values)?)
}

/// The commit, for an agent that has not seen it.
pub(super) fn commit_brief(carry: &Carry<'_>) -> Result<String> {
    context(carry, &source_patch(carry)?)
}

fn obstacle_section(carry: &Carry<'_>, obstacle: &str) -> Result<String> {
    let mut prerequisites = Vec::new();
    for id in &carry.related {
        prerequisites
            .push(format!("{id} {}", headline(&carry.plan.repo.commit(*id)?.subject(), 200)));
    }
    let values = json!({"obstacle": obstacle, "prerequisites": prerequisites});
    Ok(render(include_str!("../../prompts/backmerge/obstacle.md"), values)?)
}

pub(super) fn analyze_prompt(carry: &Carry<'_>, obstacle: &str) -> Result<String> {
    let values =
        json!({"context": commit_brief(carry)?, "obstacle": obstacle_section(carry, obstacle)?});
    Ok(render(include_str!("../../prompts/backmerge/analyze.md"), values)?)
}

pub(super) fn apply_prompt(
    carry: &Carry<'_>,
    obstacle: &str,
    analysis: &Analysis,
) -> Result<String> {
    let values = json!({
        "context": commit_brief(carry)?,
        "obstacle": obstacle_section(carry, obstacle)?,
        "status": analysis.status,
        "reason": analysis.reason.as_deref().unwrap_or_default(),
        "conflicted": !carry.decided.conflicts.is_empty(),
        "gates": carry.setup.gates.iter().map(|gate| &gate.command).collect::<Vec<_>>(),
    });
    Ok(render(include_str!("../../prompts/backmerge/apply.md"), values)?)
}

pub(super) fn review_brief(
    carry: &Carry<'_>,
    candidate: &Candidate,
    account: &Account,
) -> Result<String> {
    let source = source_patch(carry)?;
    let base = candidate.base_tree;
    let mut interdiff =
        px_git::interdiff(&source, &carry.plan.repo.readable_patch(base, candidate.tree)?);
    if interdiff.len() > PATCH_BYTES {
        interdiff.truncate(interdiff.floor_char_boundary(PATCH_BYTES));
        interdiff.push_str("\n[the rest is too long to show]");
    }
    let values = json!({
        "context": context(carry, &source)?,
        "by_agent": !candidate.authors.is_empty(),
        "is_guess": candidate.authors.is_empty() && !carry.decided.conflicts.is_empty(),
        "account": account,
        "interdiff": interdiff,
        "reverted_by": match carry.source.presence {
            Presence::Reverted { by, .. } => Some(by),
            _ => None,
        },
    });
    Ok(render(include_str!("../../prompts/backmerge/review.md"), values)?)
}

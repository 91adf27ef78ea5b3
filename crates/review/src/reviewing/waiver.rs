//! A second agent's look at a claim that excuses work.

use px_agents::AgentName;
use px_git::CommitId;
use serde_json::json;

use crate::agent::step;
use crate::ledger::{Ledger, Waiver};
use crate::model::prompt::render;
use crate::model::{Result, Review, ReviewRequest, Verdict};
use crate::workspace::Workspaces;

/// Why a claim was not accepted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Unconfirmed {
    /// No agent but the claim's own can review.
    NoSecondAgent,
    /// The second agent disagrees.
    Rejected(Review),
}

pub(crate) async fn confirm(
    workspaces: &Workspaces,
    ledger: &Ledger,
    commit: CommitId,
    claim: &str,
    claimant: &AgentName,
    request: &ReviewRequest,
) -> Result<Result<Review, Unconfirmed>> {
    let values = json!({"brief": request.brief.trim(), "claim": claim});
    let mut check =
        request.step("general", render(include_str!("../../prompts/waiver.md"), values)?);
    check.task.authors = vec![workspaces.launcher()?.family_of(claimant)?];
    check.task.excluded = vec![claimant.clone()];
    let workspace = workspaces.for_reading(commit)?;
    let (verdict, reply) = match step::ask::<Verdict>(&*workspace, check).await {
        Err(crate::model::Error::Agent(px_agents::Error::NoneInstalled { .. })) => {
            return Ok(Err(Unconfirmed::NoSecondAgent));
        }
        asked => asked?,
    };
    let review = Review {
        reviewer: reply.conversation.agent,
        approved: verdict.approves(request.strictness),
        verdict,
        reply: px_agents::text::ending(&reply.text, 4 << 10).to_owned(),
    };
    if !review.approved {
        return Ok(Err(Unconfirmed::Rejected(review)));
    }
    ledger.waive(Waiver::Consent { claim: claim.to_owned(), by: review.reviewer.clone() })?;
    Ok(Ok(review))
}

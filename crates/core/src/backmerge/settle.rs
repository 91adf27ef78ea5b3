//! Git's pick first, and an agent only where that will not do.

use px_git::{Evidence, Pick, RepoPath};
use px_review::fix_prompt;
use serde_json::json;

use super::carry::{Carried, Carry};
use super::planned::Planned;
use super::proposal::{Attempt, Maker};
use super::{Decided, Method, Reason, adapt, mergiraf};
use crate::Result;

pub(super) async fn settle(carry: &mut Carry<'_>, pick: &Pick) -> Result<Carried> {
    let Planned { context, repo, options, .. } = carry.plan;
    let (merged, mut obstacle) = match pick {
        Pick::Clean(tree) => {
            (Some(*tree), "Git picks it cleanly; curation was asked for.".to_owned())
        }
        Pick::Conflict(conflict) => {
            let target = repo.tree_of(carry.tip)?;
            let merged =
                mergiraf::resolve(context, repo, target, conflict, &carry.files.path).await?;
            carry.decided.detail = merged.map(|_| "mergiraf resolved its conflicts".into());
            (merged, conflict.messages.join("\n"))
        }
    };
    let curates = options.curate && carry.setup.has_agents;
    let mut trouble = format!("conflicts in {}", RepoPath::list(&carry.decided.conflicts));
    if let Some(tree) = merged.filter(|_| !curates) {
        if tree == repo.tree_of(carry.tip)? {
            carry.decided = Decided::present(carry.source, Evidence::EmptyPick, None);
            return Ok(Carried::Nothing);
        }
        if options.dry_run {
            return carry.pretend(Method::Pick, Some(tree));
        }
        announce(carry);
        let files = carry.files.next_attempt()?;
        files.write_json(
            "analysis.json",
            &json!({"status": "missing", "reason": "it picks cleanly"}),
        )?;
        let mut attempt = Attempt { carry, files: &files, maker: Maker::MergeTool(tree) };
        let judgement = carry.change_loop.run_once(carry.ledger, &mut attempt).await?;
        let objections = judgement.last.objections.clone();
        if let Some(carried) = carry.conclude(judgement, Method::Pick) {
            return Ok(carried);
        }
        obstacle = fix_prompt(&objections)?;
        trouble = carry.decided.detail.take().unwrap_or_default();
    }
    if !carry.setup.has_agents {
        carry.fail(Reason::NeedsAgent, trouble);
        return Ok(Carried::Nothing);
    }
    announce(carry);
    adapt::adapt(carry, pick, &obstacle).await
}

/// Says which commit the output of a gate or an agent is about.
fn announce(carry: &Carry<'_>) {
    let has_output = carry.setup.has_agents || !carry.setup.gates.is_empty();
    if carry.decided.reason.is_none() && has_output && carry.plan.steering.is_none() {
        carry.begin();
    }
}

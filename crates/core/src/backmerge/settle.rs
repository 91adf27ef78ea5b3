//! Git's pick first, and an agent only where that will not do.

use px_git::{Evidence, Pick, RepoPath};
use serde_json::json;

use super::carry::{Carried, Carry};
use super::planned::Planned;
use super::proposal::{Attempt, Maker, objections_of};
use super::{Decided, Method, Reason, adapt, mergiraf, resolve};
use crate::Result;

pub(super) async fn settle(carry: &mut Carry<'_>, pick: &Pick) -> Result<Carried> {
    let Planned { context, repo, options, .. } = carry.plan;
    let mut rules = None;
    let (merged, mut obstacle) = match pick {
        Pick::Clean(tree) => {
            (Some(*tree), "Git picks it cleanly; curation was asked for.".to_owned())
        }
        Pick::Conflict(conflict) if options.resolve => {
            let merged;
            (merged, rules) = resolve::resolve(carry, conflict).await?.unzip();
            carry.decided.detail = rules.as_ref().map(|rules| format!("resolved by {rules}"));
            (merged, conflict.messages.join("\n"))
        }
        Pick::Conflict(conflict) => {
            let target = repo.tree_of(carry.tip)?;
            let merged =
                mergiraf::resolve(context, repo, target, conflict, &carry.files.path).await?;
            carry.decided.detail = merged.map(|_| "mergiraf resolved its conflicts".into());
            (merged, conflict.messages.join("\n"))
        }
    };
    let method = if rules.is_some() { Method::Resolve } else { Method::Pick };
    let curates = options.curate && carry.setup.has_agents;
    let mut trouble = format!("conflicts in {}", RepoPath::list(&carry.decided.conflicts));
    if let Some(tree) = merged.filter(|_| !curates) {
        if rules.is_none() && tree == repo.tree_of(carry.tip)? {
            carry.decided = Decided::present(carry.source, Evidence::EmptyPick, None);
            return Ok(Carried::Nothing);
        }
        if options.dry_run {
            return carry.pretend(method, Some(tree));
        }
        announce(carry);
        let files = carry.files.next_attempt()?;
        files.write_json(
            "analysis.json",
            &json!({"status": "missing", "reason": "it picks cleanly"}),
        )?;
        let maker = rules.map_or(Maker::MergeTool(tree), |rules| Maker::Rules(tree, rules));
        let ended = Attempt::new(carry, &files, maker).pass().await?;
        obstacle = objections_of(&ended)?;
        if let Some(carried) = carry.conclude(ended, method) {
            return Ok(carried);
        }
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

//! Having an agent choose the commits by the user's policy, many in one call.

use std::collections::HashMap;

use px_agents::Step;
use px_agents::text::headline;
use px_git::{CommitId, RepoPath, SourceCommit};
use px_review::{AgentStep, render};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::memory::{self, Verdict, Verdicts};
use super::planned::Planned;
use super::setup::RunSetup;
use crate::Result;

/// A call has from this many commits to twice as many, if there are that many.
const BATCH: usize = 40;
const MESSAGE_BYTES: usize = 1500;

/// Which commits the branch should get.
#[derive(Deserialize, JsonSchema)]
struct Answer {
    /// One entry for each commit.
    commits: Vec<Entry>,
}

#[derive(Deserialize, JsonSchema)]
struct Entry {
    /// Its full id.
    commit: String,
    /// Whether the policy wants it.
    carry: bool,
    /// Why.
    reason: Option<String>,
}

/// Asks about each commit that has no verdict yet. One that gets none is left out of this run.
pub(super) async fn triage(plan: &mut Planned, setup: &RunSetup) -> Result<()> {
    let Some(policy) = plan.options.triage.clone() else { return Ok(()) };
    let commits = std::sync::Arc::clone(&plan.commits);
    let is_open = |source: &&SourceCommit| {
        let id = &source.commit.id;
        plan.needs_work(source) && !plan.included.contains(id) && !plan.verdicts.contains_key(id)
    };
    let open: Vec<_> = plan.chosen.iter().map(|index| &commits[*index]).filter(is_open).collect();
    let calls = (open.len() / BATCH).max(1);
    for batch in open.chunks(open.len().div_ceil(calls).max(1)) {
        let mut verdicts = ask(plan, setup, &policy, batch).await?;
        // A dry run's too, so that looking first costs nothing.
        memory::keep_verdicts(&memory::records(&plan.repo, &plan.work_branch), &policy, &verdicts)?;
        if verdicts.len() < batch.len() {
            let count = batch.len() - verdicts.len();
            plan.context.warn(format!(
                "commits that triage did not answer for, and that the next run asks about: {count}"
            ));
        }
        let unanswered = Verdict { carry: false, reason: Some("the agent gave no answer".into()) };
        for id in batch.iter().map(|source| source.commit.id) {
            plan.verdicts.insert(id, verdicts.remove(&id).unwrap_or_else(|| unanswered.clone()));
        }
    }
    plan.settle_left_out()
}

async fn ask(
    plan: &Planned,
    setup: &RunSetup,
    policy: &str,
    batch: &[&SourceCommit],
) -> Result<Verdicts> {
    let describe = |source: &&SourceCommit| {
        let text = source.commit.text();
        let paths: Vec<_> = source.changes.iter().map(|change| change.path.clone()).collect();
        let message =
            text[..text.floor_char_boundary(MESSAGE_BYTES)].trim().replace('\n', "\n    ");
        format!("commit {}\nfiles: {}\n    {message}\n", source.commit.id, RepoPath::list(&paths))
    };
    let commits = batch.iter().map(describe).collect::<Vec<_>>().join("\n");
    let values = json!({"source": plan.source_ref, "target": plan.target_ref, "policy": policy, "commits": commits});
    let mut step = AgentStep::new(
        Step::Triage,
        render(include_str!("../../prompts/backmerge/triage.md"), values)?,
    );
    step.task.pinned.clone_from(&plan.options.agent);
    let answer = setup.change_loop.ask::<Answer>(plan.start, None, step).await?.value;

    let asked_about = |start: &str| -> Option<CommitId> {
        let mut ids = batch.iter().map(|source| source.commit.id);
        ids.find(|id| start.len() >= 7 && id.to_string().starts_with(&start.to_lowercase()))
    };
    let verdict = |Entry { commit, carry, reason }| {
        Some((
            asked_about(commit.trim())?,
            Verdict { carry, reason: reason.map(|it| headline(&it, 300)) },
        ))
    };
    Ok(answer.commits.into_iter().filter_map(verdict).collect::<HashMap<_, _>>())
}

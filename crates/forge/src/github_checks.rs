//! The checks of a commit on GitHub: its check runs, read beside the workflow runs that make them.

use px_git::CommitId;
use serde_json::Value;

use crate::api::{Api, paragraphs, text};
use crate::{Check, CheckState, Error, Result};

/// Which checks the token may read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sight {
    All,
    /// A fine-grained token cannot be given the right to read check runs.
    ActionsOnly,
}

pub(crate) async fn of(api: &Api, head: CommitId) -> Result<(Vec<Check>, Sight)> {
    // In this order, a workflow that has ended has all of its checks in the second list.
    let found = api.find_list(&format!("/actions/runs?head_sha={head}"), "/workflow_runs").await?;
    let workflows = found.as_deref().unwrap_or_default();
    let (replaced, current): (Vec<_>, Vec<_>) =
        workflows.iter().partition(|run| has_later(workflows, run, &["/workflow_id", "/event"]));

    let mut sight = Sight::All;
    let mut runs = match api.list_in(&format!("/commits/{head}/check-runs"), "/check_runs").await {
        Err(Error::Refused { status: 403, .. }) if found.is_some() => {
            sight = Sight::ActionsOnly;
            let mut jobs = Vec::new();
            for id in current.iter().filter_map(|run| run["id"].as_u64()) {
                jobs.extend(api.list_in(&format!("/actions/runs/{id}/jobs"), "/jobs").await?);
            }
            jobs
        }
        runs => runs?,
    };
    let all = runs.clone();
    runs.retain(|run| {
        let suite = run["check_suite"].get("id");
        let is_of_replaced = replaced.iter().any(|it| suite == Some(&it["check_suite_id"]));
        let was_repeated = is_cancelled(run) && has_later(&all, run, &["/name", "/app/slug"]);
        !(is_of_replaced || was_repeated)
    });

    // A workflow has no check before its first job is queued, nor if its file is invalid.
    let is_blameless = runs.iter().all(|run| state_of(run) != CheckState::Failed);
    let unseen = current.into_iter().filter(|run| match state_of(run) {
        CheckState::Passed => false,
        CheckState::Pending => true,
        CheckState::Failed => is_blameless,
    });
    let runs: Vec<_> = runs.iter().chain(unseen).collect();
    let is_running = runs.iter().any(|run| run["conclusion"].is_null());
    let check = |run: &&Value| {
        let output = &run["output"];
        Check {
            name: text(&run["name"]).into(),
            // What replaces a cancelled one may still be to come.
            state: if is_running && is_cancelled(run) {
                CheckState::Pending
            } else {
                state_of(run)
            },
            summary: paragraphs(&[
                &output["title"],
                &output["summary"],
                &output["text"],
                &run["html_url"],
            ]),
            needs_person: run["conclusion"] == "action_required",
            // A job of GitHub Actions has the id of its check.
            job: run["id"]
                .as_u64()
                .filter(|_| run["app"]["slug"] == "github-actions" || run["run_id"].is_u64()),
        }
    };
    Ok((runs.iter().map(check).collect(), sight))
}

/// Whether one of `all` is newer than `run`, and has the same values at `pointers`.
fn has_later(all: &[Value], run: &Value, pointers: &[&str]) -> bool {
    let is_alike = |other: &Value| pointers.iter().all(|it| other.pointer(it) == run.pointer(it));
    all.iter().any(|other| other["id"].as_u64() > run["id"].as_u64() && is_alike(other))
}

fn is_cancelled(run: &Value) -> bool {
    run["conclusion"] == "cancelled" || run["conclusion"] == "stale"
}

fn state_of(run: &Value) -> CheckState {
    match text(&run["conclusion"]) {
        "success" | "neutral" | "skipped" => CheckState::Passed,
        "failure" | "timed_out" | "cancelled" | "startup_failure" => CheckState::Failed,
        _ => CheckState::Pending,
    }
}

//! The commits that resolved a conflict, for other targets to try.

use px_git::{BranchName, Commit, CommitId};
use serde::{Deserialize, Serialize};

use super::Decided;
use super::planned::Planned;
use crate::Result;
use crate::shared::records::Records;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resolution {
    work_branch: BranchName,
    new_commit: CommitId,
}

fn place(plan: &Planned, source: CommitId) -> (Records, String) {
    (Records::of(&plan.repo, "resolutions"), format!("{source}.jsonl"))
}

pub(super) fn keep(plan: &Planned, decided: &Decided) -> Result<()> {
    let Some(new_commit) = decided.new_commit.filter(|_| !decided.conflicts.is_empty()) else {
        return Ok(());
    };
    let (records, name) = place(plan, decided.commit);
    records.append(&name, &Resolution { work_branch: plan.work_branch.clone(), new_commit })
}

/// The latest first. One that was taken off its work branch again was not wanted.
pub(super) fn for_other_targets(plan: &Planned, source: CommitId) -> Result<Vec<Commit>> {
    let repo = &plan.repo;
    let (records, name) = place(plan, source);
    let mut found = Vec::new();
    for Resolution { work_branch, new_commit } in records.replay(&name)? {
        let Ok(commit) = repo.commit(new_commit) else { continue };
        let tip = repo.branch(&work_branch)?;
        if work_branch != plan.work_branch
            && tip.map_or(Ok(true), |tip| repo.is_ancestor(new_commit, tip))?
        {
            found.insert(0, commit);
        }
    }
    Ok(found)
}

//! Earlier runs, read back from their folders.

use jiff::Timestamp;
use px_git::{BranchName, Repo};
use serde::Deserialize;

use super::folder::{METADATA, PROGRESS, RESULTS, SUMMARY, runs_folder};
use super::memory::Memory;
use super::{Decided, Options, Summary, memory};
use crate::shared::records::Records;
use crate::{Context, Result};

/// How a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunState {
    /// It decided every commit.
    Finished,
    /// A process is working on it.
    Running,
    /// It stopped early, and its options resume it.
    Interrupted,
    /// It stopped early, and will not be resumed.
    Unfinished,
}

/// A run that has a folder in this checkout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PastRun {
    /// When it began.
    pub started_at: Timestamp,
    /// How it stands.
    pub state: RunState,
    /// What it was asked to do, with all three branches named. The config file and the agents
    /// that were named for it are not recorded.
    pub options: Options,
    /// What it has decided.
    pub summary: Summary,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    run_id: String,
    started_at: Timestamp,
    source_ref: String,
    target_ref: String,
    work_branch: BranchName,
    options: Options,
}

/// The runs of the repository at `context.cwd`, newest first. One that cannot be read is a warning.
pub fn history(context: &Context) -> Result<Vec<PastRun>> {
    let repo = context.repo()?;
    let read = |folder: Records| {
        read(&repo, &folder).inspect_err(|error| context.warn(error.to_string())).ok()?
    };
    let mut runs: Vec<_> = Records::at(runs_folder(&repo)).entries().filter_map(read).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.started_at));
    Ok(runs)
}

fn read(repo: &Repo, folder: &Records) -> Result<Option<PastRun>> {
    let Some(metadata) = folder.load::<Metadata>(METADATA)? else {
        return Ok(None);
    };
    let Metadata { run_id, started_at, source_ref, target_ref, work_branch, mut options } =
        metadata;
    let branch_folder = memory::records(repo, &work_branch);
    let state = if !folder.file(PROGRESS).exists() {
        RunState::Finished
    } else if Memory::read(&branch_folder)?.last_run.is_none_or(|last| last.path() != folder.path())
    {
        RunState::Unfinished
    } else if branch_folder.is_claimed() {
        RunState::Running
    } else {
        RunState::Interrupted
    };
    let mut summary = folder.load(SUMMARY)?.unwrap_or(Summary {
        run_id,
        work_branch: work_branch.to_string(),
        target_ref: target_ref.clone(),
        ..Summary::default()
    });
    summary.run_dir = folder.path().to_string_lossy().into_owned();
    if summary.decisions.is_empty() {
        let decisions: Vec<Decided> = folder.replay(RESULTS)?;
        decisions.into_iter().for_each(|decided| summary.add(decided));
    }
    options.source_ref = Some(source_ref);
    options.target_ref = Some(target_ref);
    options.work_branch = Some(work_branch.to_string());
    // It has had its fresh start.
    options.reset_work_branch = false;
    Ok(Some(PastRun { started_at, state, options, summary }))
}

//! The run folder: the record of one run, and the journal that lets it resume.

use std::collections::HashMap;
use std::path::PathBuf;

use px_agents::store::{self, FileError};
use px_git::{CommitId, Repo};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::planned::Planned;
use super::{Decided, Options, Reason, Summary, report};
use crate::Result;
use crate::shared::records::Records;

pub(super) const METADATA: &str = "metadata.json";
pub(super) const SUMMARY: &str = "summary.json";
pub(super) const PROGRESS: &str = "progress.json";
const JOURNAL: &str = "journal.jsonl";
pub(super) const RESULTS: &str = "results.jsonl";

/// Exists while a run is unfinished. A later run resumes it if it was asked the same.
#[derive(Serialize, Deserialize)]
struct Progress {
    request: Value,
}

pub(super) struct RunFolder {
    pub(super) id: String,
    pub(super) records: Records,
}

impl RunFolder {
    /// The interrupted run that `plan` continues, with what it had decided.
    pub(super) fn resume(plan: &Planned) -> Result<Option<(Self, HashMap<CommitId, Decided>)>> {
        let options = &plan.options;
        let fresh = options.no_resume || options.dry_run || options.reset_work_branch;
        let Some(path) = plan
            .memory
            .last_run
            .as_ref()
            .map(crate::shared::model::paths::Exact::path)
            .filter(|_| !fresh)
        else {
            return Ok(None);
        };
        let records = Records::at(path);
        let progress: Option<Progress> = records.load_or_set_aside(PROGRESS, &plan.context)?;
        if progress.is_none_or(|progress| progress.request != request(plan)) {
            return Ok(None);
        }
        let mut decided: Vec<Decided> = records.replay(JOURNAL)?;
        // What stopped the run, such as a full disk, may be what failed its last agents and gates.
        let is_doubtful = |last: &mut Decided| {
            matches!(
                last.reason,
                Some(Reason::AgentFailed | Reason::NeedsAgent | Reason::OverBudget)
            )
        };
        while decided.pop_if(is_doubtful).is_some() {}
        // This ends a line that the kill cut short. Every decision is reported again.
        store::append(&path.join(JOURNAL), b"\n")?;
        store::write(&path.join(RESULTS), b"")?;
        let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let decided = decided.into_iter().map(|decided| (decided.commit, decided)).collect();
        Ok(Some((Self { id, records }, decided)))
    }

    pub(super) fn create(plan: &Planned) -> Result<Self> {
        let runs = runs_folder(&plan.repo);
        // It ignores itself too, so that nothing here shows in `git status`.
        store::write(&runs.join(".gitignore"), b"*\n")?;

        let now = plan.context.now().timestamp();
        let stamp = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let mut id = stamp.clone();
        for number in 2.. {
            match std::fs::create_dir(runs.join(&id)) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                    id = format!("{stamp}-{number}");
                }
                created => {
                    created.map_err(FileError::io(&runs))?;
                    break;
                }
            }
        }
        let folder = Self { records: Records::at(runs.join(&id)), id };
        let mut metadata = request(plan);
        metadata["runId"] = json!(folder.id);
        metadata["startedAt"] = json!(now);
        metadata["startCommit"] = json!(plan.start);
        metadata["pxVersion"] = json!(env!("CARGO_PKG_VERSION"));
        folder.records.save(METADATA, &metadata)?;
        folder.records.save(PROGRESS, &Progress { request: request(plan) })?;
        Ok(folder)
    }

    /// Writes decisions down before they are acted on.
    pub(super) fn intend<'a>(
        &self,
        decisions: impl IntoIterator<Item = &'a Decided>,
    ) -> Result<()> {
        self.records.append_all(JOURNAL, decisions)
    }

    pub(super) fn log(&self, event: &impl Serialize) -> Result<()> {
        self.records.append(RESULTS, event)
    }

    pub(super) fn commit(&self, commit: CommitId) -> Result<Files> {
        Files::create(self.records.file("commits").join(commit.to_string()))
    }

    pub(super) fn finish(&self, plan: &Planned, summary: &Summary) -> Result<()> {
        let mut whole = json!(summary);
        whole["decisions"] = json!(summary.decisions);
        self.records.save(SUMMARY, &whole)?;
        store::write(&self.records.file("report.md"), report::markdown(plan, summary).as_bytes())?;
        self.records.remove(PROGRESS)?;
        Ok(self.records.remove(JOURNAL)?)
    }
}

pub(super) fn runs_folder(repo: &Repo) -> PathBuf {
    let checkout = repo.opened_checkout();
    checkout.as_ref().map_or(repo.common_dir(), |checkout| checkout.path()).join(".backmerge/runs")
}

fn request(plan: &Planned) -> Value {
    // It does not matter whether a flag or the config named a branch, nor how the run began.
    let options = Options {
        source_ref: None,
        target_ref: None,
        work_branch: None,
        reset_work_branch: false,
        ..plan.options.clone()
    };
    json!({
        "sourceRef": plan.source_ref,
        "sourceCommit": plan.source,
        "targetRef": plan.target_ref,
        "targetCommit": plan.target,
        "workBranch": plan.work_branch,
        "options": options,
        "config": plan.config,
    })
}

/// The folder of one commit or one attempt. Nothing reads these files back, so they are written
/// in place.
pub(super) struct Files {
    pub(super) path: PathBuf,
}

impl Files {
    fn create(path: PathBuf) -> Result<Self> {
        std::fs::create_dir_all(&path).map_err(FileError::io(&path))?;
        Ok(Self { path })
    }

    /// The folder for the next attempt. Those of an interrupted run are kept.
    pub(super) fn next_attempt(&self) -> Result<Self> {
        let mut folders = (1..).map(|number| self.path.join(format!("attempt-{number}")));
        Self::create(folders.find(|folder| !folder.exists()).unwrap_or_default())
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path.join(name);
        Ok(std::fs::write(&path, content).map_err(FileError::io(&path))?)
    }

    pub(super) fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, store::to_json(value).map_err(FileError::io(&self.path))?)
    }
}

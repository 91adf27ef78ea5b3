//! What later runs on a work branch need not be told, or pay for, again.

use std::collections::HashMap;

use px_git::{BranchName, CommitId, Repo};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::shared::model::paths::Exact;
use crate::shared::records::Records;

const FILE_NAME: &str = "memory.json";
const TRIAGE: &str = "triage.jsonl";

/// One remembered decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Remembered {
    /// The user skipped the commit.
    Skipped,
    /// An analysis of the branch at `seen` found the commit's change there.
    Present {
        seen: CommitId,
        reason: Option<String>,
        /// 0.1.0 took one agent's word for it, so what it remembered is analysed again.
        #[serde(default)]
        confirmed: bool,
    },
    /// Two agents found that the branch does not need it.
    NotApplicable { reason: Option<String> },
}

/// What triage said of a commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub(super) carry: bool,
    pub(super) reason: Option<String>,
}

pub(super) type Verdicts = HashMap<CommitId, Verdict>;

/// The verdicts of one call.
#[derive(Serialize, Deserialize)]
struct Triaged {
    policy: String,
    verdicts: Verdicts,
}

pub(super) fn verdicts(records: &Records, policy: &str) -> Result<Verdicts> {
    let calls = records.replay::<Triaged>(TRIAGE)?.into_iter();
    Ok(calls.filter(|call| call.policy == policy).flat_map(|call| call.verdicts).collect())
}

pub(super) fn keep_verdicts(records: &Records, policy: &str, verdicts: &Verdicts) -> Result<()> {
    records.append(TRIAGE, &Triaged { policy: policy.into(), verdicts: verdicts.clone() })
}

pub(super) fn forget_verdicts(records: &Records) -> Result<()> {
    Ok(records.remove(TRIAGE)?)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) commits: HashMap<CommitId, Remembered>,
    /// The folder of the last run that was started.
    pub(super) last_run: Option<Exact>,
}

/// The folder with a work branch's lock, memory and ledgers.
pub(super) fn records(repo: &Repo, branch: &BranchName) -> Records {
    Records::of(repo, "backmerge").entry(branch.as_str())
}

impl Memory {
    pub(super) fn read(records: &Records) -> Result<Self> {
        Ok(records.load(FILE_NAME)?.unwrap_or_default())
    }

    /// What was found present no longer counts once the branch has lost the commit it was seen in.
    pub(super) fn load(repo: &Repo, records: &Records, tip: CommitId) -> Result<Self> {
        let mut memory = Self::read(records)?;
        memory.commits.retain(|_, remembered| match remembered {
            Remembered::Skipped | Remembered::NotApplicable { .. } => true,
            Remembered::Present { seen, confirmed, .. } => {
                *confirmed && repo.is_ancestor(*seen, tip).unwrap_or(false)
            }
        });
        Ok(memory)
    }

    pub(super) fn save(&self, records: &Records) -> Result<()> {
        records.save(FILE_NAME, self)
    }
}

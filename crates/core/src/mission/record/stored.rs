//! What px knows of a mission. It is kept in the git folder, where no candidate can carry it:
//! the files on the mission's branch only mirror it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use px_agents::{AgentName, Conversation, Family, Step};
use px_forge::{IssueNumber, PullNumber};
use px_git::{BranchName, CommitId, Repo};
use px_review::{Approval, History, Objection};
use serde::{Deserialize, Serialize};

use crate::shared::error::MissionError;
use crate::shared::model::paths::Exact;
use crate::shared::model::{Slug, State};
use crate::shared::records::Records;
use crate::{Error, Result};

pub(crate) const STATE: &str = "state.json";
pub(crate) const LEDGER: &str = "ledger.json";
pub(crate) const MESSAGES: &str = "messages.jsonl";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub(crate) slug: Slug,
    pub(crate) title: String,
    /// The user's text, or the whole task file as it was when the mission began.
    pub(crate) request: String,
    /// The name of the task's file, if it has a task.
    pub(crate) task_file: Option<String>,
    pub(crate) branch: BranchName,
    #[serde(
        serialize_with = "Exact::serialize_path",
        deserialize_with = "Exact::deserialize_path"
    )]
    pub(crate) worktree: PathBuf,
    pub(crate) base: BranchName,
    #[serde(flatten)]
    pub(crate) progress: Progress,
    /// The ledger, as it was when the record was read.
    #[serde(skip)]
    pub(crate) history: History,
    /// How many messages people had sent it by then.
    #[serde(skip)]
    pub(crate) messages: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Progress {
    pub(crate) state: State,
    pub(crate) started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) landed_at: Option<Timestamp>,
    /// The digest of the settings under which it last failed a check or a gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failed_under: Option<u64>,
    /// The message for the commit that lands, as the agent gave it in an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) message: Option<String>,
    /// The same, as its own commits have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) committed_message: Option<String>,
    /// Whether a draft agent has finished.
    pub(crate) drafted: bool,
    /// `MISSION.md` as it was before any implementer could edit it.
    pub(crate) plan: Option<String>,
    /// Protected paths that the user has let this mission change.
    pub(crate) allowed: Vec<String>,
    /// The commit of the base that px last put its branch on.
    pub(crate) fork: Option<CommitId>,
    /// The first such commit, once there has been another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) began_on: Option<CommitId>,
    /// What it landed as before its base lost that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lost: Option<CommitId>,
    pub(crate) round: Option<ReviewRound>,
    /// Written before the base moves. The base says whether it happened.
    pub(crate) landing: Option<Landing>,
    /// Whether that commit is the base's own, because the mission had nothing to add to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) landed_nothing: bool,
    /// The commit of an earlier mission for the same task, which the user has opened again.
    pub(crate) reopens: Option<CommitId>,
    /// Whether the statistics and the forge have been told of the landing.
    pub(crate) closed: bool,
    pub(crate) pull: Option<PullNumber>,
    /// The commits that px has pushed to the forge, and so may replace there.
    pub(crate) pushed: Vec<CommitId>,
    pub(crate) seen_remarks: Vec<String>,
    /// The requests for changes that the ledger has from the forge, by the id of their remark.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) requests: BTreeMap<String, Objection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pull_url: Option<String>,
    /// The issue that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) issue: Option<IssueNumber>,
    /// Whether it has been asked to land through the forge. That holds from then on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) through_forge: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) proposed: Option<Proposed>,
    /// Why its pull request was not merged when px last looked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pull_waits: Option<String>,
    /// Whether an agent has approved it, and a person has yet to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) awaits_approval: bool,
    /// What its implementer said at the end of its latest turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) reports: Vec<String>,
    /// What people have said in reviews.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) remarks: Vec<String>,
    /// The commands of the gates that last ran, and whether each passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) gates: Vec<(String, bool)>,
    /// The landing that it reverts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) undoes: Option<Landing>,
    /// Whether it is a branch that `px tdd` made. That has no plan, and lands commit by commit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_test_first: bool,
}

/// What px has put in its pull request, to be merged there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Proposed {
    pub(crate) base: CommitId,
    pub(crate) commit: CommitId,
    pub(crate) at: Timestamp,
    /// Whether the agent has been given a failed check of it.
    pub(crate) was_sent_back: bool,
    /// Whether px has seen it in the forge's own queue.
    pub(crate) was_queued: bool,
    /// A later commit of the base on which it has passed too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) also_passed_on: Option<CommitId>,
}

impl Proposed {
    pub(crate) fn has_passed_on(&self, base: CommitId) -> bool {
        self.base == base || self.also_passed_on == Some(base)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReviewRound {
    pub(crate) number: u32,
    pub(crate) started_at: Timestamp,
    pub(crate) reviewer: Option<AgentName>,
    pub(crate) outcome: Option<Disposition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Disposition {
    Approved,
    RequestChanges,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Landing {
    /// The commit for the base.
    pub(crate) commit: CommitId,
    /// The tip of the mission's branch, all of which that commit holds.
    pub(crate) tip: CommitId,
    /// How many of the mission's commits come before that one.
    #[serde(default)]
    pub(crate) earlier: usize,
}

impl Landing {
    /// The commit of the base that it landed on.
    pub(crate) fn base(&self, repo: &Repo) -> Result<CommitId> {
        Ok(repo.resolve(&format!("{}~{}", self.commit, self.earlier + 1))?)
    }
}

/// The keys of `state.json` in which 0.1.0 kept what is now the ledger.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct BeforeLedgers {
    conversation: Option<Conversation>,
    families: Vec<Family>,
    objections: Vec<Objection>,
    fix_rounds: u32,
    approval: Option<Approval>,
}

impl Record {
    pub(crate) fn load(records: &Records, slug: &Slug) -> Result<Option<Self>> {
        let Some(record) = records.load::<Self>(STATE).map_err(damage_to(slug))? else {
            return Ok(None);
        };
        let messages = records.replay::<String>(MESSAGES)?.len();
        Ok(Some(Self { history: load_history(records, slug)?, messages, ..record }))
    }

    /// A new mission of the same name, for a request whose landing is gone.
    pub(crate) fn reopened(self) -> Self {
        let progress = Progress {
            reopens: self.progress.landing.map(|landing| landing.commit),
            issue: self.progress.issue,
            ..Progress::default()
        };
        Self { progress, history: History::default(), ..self }
    }

    pub(crate) fn save(&self, records: &Records) -> Result<()> {
        records.save(STATE, self)
    }
}

pub(crate) fn load_history(records: &Records, slug: &Slug) -> Result<History> {
    if let Some(history) = records.load(LEDGER).map_err(damage_to(slug))? {
        return Ok(history);
    }
    let BeforeLedgers { conversation, families, objections, fix_rounds, approval } =
        records.load(STATE).map_err(damage_to(slug))?.unwrap_or_default();
    Ok(History::imported(Step::Active, conversation, &families, objections, fix_rounds, approval))
}

fn damage_to(slug: &Slug) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::File(source) => MissionError::Damaged { slug: slug.clone(), source }.into(),
        other => other,
    }
}

/// The name of a mission's ledger.
pub(crate) fn ledger_name(slug: &Slug) -> String {
    format!("mission/{slug}")
}

/// The mission whose ledger has this name.
pub(crate) fn slug_in(ledger_name: &str) -> Option<Slug> {
    ledger_name.strip_prefix("mission/")?.parse().ok()
}

impl Progress {
    pub(crate) fn reviewer(&self) -> Option<&AgentName> {
        self.round.as_ref()?.reviewer.as_ref()
    }

    /// The round that has no verdict yet, begun now if there is none. One that a failover or an
    /// interruption left open keeps its start.
    pub(crate) fn open_round(&mut self, now: Timestamp) -> &mut ReviewRound {
        let number = self.round.as_ref().map_or(1, |last| last.number + 1);
        self.round.take_if(|last| last.outcome.is_some());
        self.round.get_or_insert(ReviewRound {
            number,
            started_at: now,
            reviewer: None,
            outcome: None,
        })
    }
}

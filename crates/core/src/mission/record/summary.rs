//! Where one task or mission stands.

use std::path::PathBuf;

use jiff::Timestamp;
use px_agents::{AgentName, Step};
use px_git::{BranchName, CommitId};
use px_review::{Attention, BaseGate, Objection, Proof, QueuePlace};
use serde::{Deserialize, Serialize};

use super::stored::Record;
use crate::shared::model::{Slug, State};

/// Where one task or mission stands.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// Its name.
    pub slug: Slug,
    /// How far it has come.
    pub state: State,
    /// What it is about.
    pub title: String,
    /// Its branch, while it has one.
    pub branch: Option<BranchName>,
    /// Its worktree, while it has one.
    #[serde(serialize_with = "crate::shared::model::paths::lossy_option")]
    pub worktree: Option<PathBuf>,
    /// The branch that it lands on.
    pub base: BranchName,
    /// The agent that last worked on it.
    pub implementer: Option<AgentName>,
    /// Who last reviewed it: an agent, or `human`.
    pub reviewer: Option<AgentName>,
    /// The commit that it landed as.
    pub commit: Option<CommitId>,
    /// What its next fix round has to mend, and what people have objected to and not yet approved.
    pub objections: Vec<Objection>,
    /// How many commits its branch has that the base lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<usize>,
    /// How many commits of the base it lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<usize>,
    /// Whether its worktree has uncommitted changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirty: Option<bool>,
    /// Whether a px process is working on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
    /// The commit that it landed as, if the base has since lost that change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_from_base: Option<CommitId>,
    /// What only a person can do for it, and how.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// How the gate does on the base, if px had reason to find out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_gate: Option<BaseGate>,
    /// The gates that failed beside others, and passed alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flaky_gates: Vec<String>,
    /// What its agent waits for a person to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attention: Option<Attention>,
    /// Its place in the landing queue of its base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<QueuePlace>,
    /// What the tests of the base said of it, with any waivers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// The page of its pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// Why that was not merged when px last looked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request_waits: Option<String>,
    /// Whether an agent has approved it, and a person has yet to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_approval: bool,
    /// The agent that is running for it now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working: Option<Working>,
    /// When it landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed_at: Option<Timestamp>,
    /// The commit that has reverted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<CommitId>,
}

/// An agent at work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Working {
    /// Who.
    pub agent: AgentName,
    /// On what.
    pub step: Step,
}

/// Stands for the user where a reviewer is named.
pub(crate) const PERSON: &str = "human";

impl Summary {
    /// Its state, and who approved it if that is what it is.
    pub fn standing(&self) -> String {
        match self.reviewer.as_ref().filter(|_| self.state == State::Approved) {
            Some(reviewer) if reviewer.as_str() == PERSON => "approved by a person".into(),
            Some(reviewer) => format!("approved by {reviewer}"),
            None => self.state.to_string(),
        }
    }

    pub(crate) fn bare(slug: Slug, state: State, title: String, base: BranchName) -> Self {
        Self {
            slug,
            state,
            title,
            base,
            branch: None,
            worktree: None,
            implementer: None,
            reviewer: None,
            commit: None,
            objections: Vec::new(),
            ahead: None,
            behind: None,
            dirty: None,
            running: None,
            missing_from_base: None,
            notice: None,
            base_gate: None,
            flaky_gates: Vec::new(),
            attention: None,
            queue: None,
            proof: None,
            pull_request: None,
            pull_request_waits: None,
            awaits_approval: false,
            working: None,
            landed_at: None,
            reverted_by: None,
        }
    }

    pub(crate) fn of(record: &Record) -> Self {
        let Record { slug, title, base, progress, history, .. } = record;
        let mut objections = history.objections(Step::Active).to_vec();
        let awaits_person = objections.is_empty() && !history.person_objections().is_empty();
        let by_people = history.person_objections().iter().filter(|it| !objections.contains(it));
        objections.extend(by_people.cloned().collect::<Vec<_>>());
        let is_open = !matches!(progress.state, State::Backlog | State::Done);
        let attention = history.attention(record.messages).filter(|_| is_open).cloned();
        let asks =
            attention.as_ref().map(|it| format!("{it}\nAnswer with `px tell {slug} \"...\"`"));
        let mut findings = history.proof().into_iter().flat_map(|proof| &proof.findings);
        let needs_waiver =
            progress.state == State::Review && findings.any(|it| it.waiver.is_none());
        let asks = asks.or(needs_waiver.then(|| {
            format!("its proof has findings, so it waits for `px review {slug} --waive <finding>`")
        }));
        let awaits_approval = progress.awaits_approval && progress.state == State::Approved;
        let asks = asks.or(awaits_approval.then(|| match &progress.pull_url {
            Some(url) if progress.through_forge => format!("it waits for a person to merge {url}"),
            _ => format!(
                "it waits for you: read `px show {slug}`, then run `px review {slug} --approve`"
            ),
        }));
        Self {
            awaits_approval,
            pull_request_waits: progress
                .pull_waits
                .clone()
                .filter(|_| progress.state == State::Approved),
            landed_at: progress.landed_at,
            branch: is_open.then(|| record.branch.clone()),
            worktree: is_open.then(|| record.worktree.clone()),
            implementer: history.agent(Step::Active).cloned(),
            reviewer: progress.reviewer().cloned(),
            commit: progress
                .landing
                .filter(|_| progress.state == State::Done)
                .map(|landing| landing.commit),
            objections,
            base_gate: history.base_gate(),
            flaky_gates: history.flaky_gates().iter().cloned().collect(),
            notice: asks.or(awaits_person.then(|| {
                format!("a person asked for changes, so it waits for `px review {slug} --approve`")
            })),
            attention,
            proof: history.proof().cloned(),
            pull_request: progress.pull_url.clone(),
            ..Self::bare(slug.clone(), progress.state, title.clone(), base.clone())
        }
    }
}

//! What a ledger keeps between processes.

use std::collections::{BTreeMap, BTreeSet};

use px_agents::{AgentName, Conversation, Family, Step};
use px_git::TreeId;
use serde::{Deserialize, Serialize};

use crate::model::{Attention, BaseGate, Objection, Proof};

/// The stored part of a [`Ledger`](crate::Ledger).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct History {
    pub(crate) authors: Vec<Family>,
    pub(crate) fix_rounds: u32,
    pub(crate) approval: Option<Approval>,
    /// What a person last approved, unless one has objected since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) person_approval: Option<Approval>,
    pub(crate) person_objections: Vec<Objection>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) steps: BTreeMap<Step, Thread>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) base_gate: Option<BaseGate>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) flaky_gates: BTreeSet<String>,
    /// What an agent has asked, each with how many messages from people came before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) asked: Vec<(usize, Attention)>,
    /// Whether the last of those has had no other outcome since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_waiting: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) reviews: Vec<EarlierReview>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) proven: Option<Proven>,
    /// The ids of the findings that its author has been told of.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) findings_told: BTreeSet<String>,
}

/// The latest proof, with its waivers, and what it is of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Proven {
    pub(crate) base_tree: TreeId,
    pub(crate) tree: TreeId,
    /// A digest of the gates, and of what was asked for.
    pub(crate) terms: u64,
    pub(crate) proof: Proof,
}

/// A review that a change has had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EarlierReview {
    /// Who gave it.
    pub reviewer: AgentName,
    /// Whether it let the change land.
    pub approved: bool,
    /// What it makes of the change as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What it found, in words.
    pub findings: Vec<String>,
    /// The end of what the author said after the fix round that followed.
    pub reply: Option<String>,
}

/// The change that a reviewer or a person saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Approval {
    /// The files before it.
    pub base_tree: TreeId,
    /// The files with it.
    pub tree: TreeId,
}

/// An agent's claim that excuses work, which was accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Waiver {
    /// Code saw something that bears it out.
    Evidence { claim: String, evidence: String },
    /// A second agent agreed.
    Consent { claim: String, by: AgentName },
}

/// How one writing step stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Thread {
    pub(crate) progress: Progress,
    /// That of the last agent to finish.
    pub(crate) conversation: Option<Conversation>,
    /// What its next run has to mend.
    pub(crate) objections: Vec<Objection>,
    /// The [source](crate::StartingPoint::source) that its saved work is for.
    pub(crate) source: Option<TreeId>,
    /// How many messages from people it had been given when it last ended.
    pub(crate) heard: usize,
    /// How many of its rounds in a row were refused.
    pub(crate) refusals: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Progress {
    #[default]
    NotStarted,
    /// An agent has started, and has not finished.
    Started,
    Finished {
        reply: String,
    },
}

impl History {
    /// The history of a change that was begun without a ledger, and whose one writing step is `step`.
    pub fn imported(
        step: Step,
        conversation: Option<Conversation>,
        authors: &[Family],
        objections: Vec<Objection>,
        fix_rounds: u32,
        approval: Option<Approval>,
    ) -> Self {
        let by_people = objections.iter().filter(|it| it.source == crate::model::Source::Person);
        let person_objections = by_people.cloned().collect();
        let steps = [(step, Thread { conversation, objections, ..Thread::default() })].into();
        let authors = authors.to_vec();
        Self { authors, fix_rounds, approval, person_objections, steps, ..Self::default() }
    }

    /// The families of all the agents that were started on it.
    pub fn authors(&self) -> &[Family] {
        &self.authors
    }

    /// How many fix rounds it has had, in all commands.
    pub fn fix_rounds(&self) -> u32 {
        self.fix_rounds
    }

    /// What was last approved, unless something has been rejected since.
    pub fn approval(&self) -> Option<Approval> {
        self.approval
    }

    /// People's objections that no person has closed.
    pub fn person_objections(&self) -> &[Objection] {
        &self.person_objections
    }

    /// What an agent waits for, given how many messages people have sent.
    pub fn attention(&self, messages: usize) -> Option<&Attention> {
        let (before, attention) = self.asked.last()?;
        (self.is_waiting && *before == messages).then_some(attention)
    }

    /// Whether `reader` has not run since the last of so many `messages` from people came.
    pub fn has_unread(&self, reader: Step, messages: usize) -> bool {
        messages > self.steps.get(&reader).map_or(0, |thread| thread.heard)
    }

    /// Its latest reviews, the oldest first.
    pub fn reviews(&self) -> &[EarlierReview] {
        &self.reviews
    }

    /// What the tests of the base said of it when it last passed its gates.
    pub fn proof(&self) -> Option<&Proof> {
        self.proven.as_ref().map(|proven| &proven.proof)
    }

    /// How the gate that it last failed did on its base.
    pub fn base_gate(&self) -> Option<BaseGate> {
        self.base_gate
    }

    /// The commands of the gates that it passed only at a second try, alone.
    pub fn flaky_gates(&self) -> &BTreeSet<String> {
        &self.flaky_gates
    }

    /// What the next run of `step` has to mend.
    pub fn objections(&self, step: Step) -> &[Objection] {
        self.steps.get(&step).map_or(&[], |thread| &thread.objections)
    }

    /// The conversation in which an agent last did `step`.
    pub fn conversation(&self, step: Step) -> Option<&Conversation> {
        self.steps.get(&step)?.conversation.as_ref()
    }

    /// The last agent to finish `step`.
    pub fn agent(&self, step: Step) -> Option<&AgentName> {
        Some(&self.steps.get(&step)?.conversation.as_ref()?.agent)
    }

    pub(crate) fn close_objections(&mut self, is_closed: impl Fn(&Objection) -> bool) {
        self.person_objections.retain(|objection| !is_closed(objection));
        for thread in self.steps.values_mut() {
            thread.objections.retain(|objection| !is_closed(objection));
        }
    }

    pub(crate) fn add_authors(&mut self, families: &[Family]) {
        self.authors.extend_from_slice(families);
        self.authors.sort();
        self.authors.dedup();
    }
}

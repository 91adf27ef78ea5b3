//! A change in the queue, with all that another process needs to land it.

use std::time::Duration;

use px_git::{CommitId, RepoPath};
use serde::{Deserialize, Serialize};

use crate::model::{Gate, QueuePlace, QueueStage};

/// Tells one wait in the queue from any other. Its owner holds a lock of this name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct TicketId(pub(super) u64);

/// It has passed all but its gates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub(super) ticket: TicketId,
    /// That of its ledger.
    pub(super) name: String,
    pub(super) base: CommitId,
    pub(super) commit: CommitId,
    /// The name, the command and the time limit of each.
    pub(super) gates: Vec<(String, String, Duration)>,
    /// A digest of how its owner runs gates. Only entries that agree on it share a batch.
    pub(super) terms: u64,
    pub(super) rules: Vec<RepoPath>,
    pub(super) after: Vec<String>,
    pub(super) is_suspect: bool,
    pub(super) batch: Option<Batch>,
}

/// What the leader of an entry's batch is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Batch {
    pub(super) leader: TicketId,
    /// How often it has begun to run gates.
    pub(super) runs: u32,
    /// How long they took last time.
    pub(super) expected: Duration,
    pub(super) is_bisecting: bool,
}

impl Entry {
    pub(super) fn gates(&self) -> Vec<Gate> {
        let gates = self.gates.iter().cloned();
        gates.map(|(name, command, time_limit)| Gate { name, command, time_limit }).collect()
    }

    pub(super) fn leader(&self) -> Option<TicketId> {
        self.batch.map(|batch| batch.leader)
    }

    pub(super) fn place(&self, all: &[Self]) -> QueuePlace {
        let stage = match self.batch {
            Some(batch) if batch.is_bisecting => QueueStage::Bisecting,
            Some(_) => QueueStage::Gating,
            None if self.is_suspect => QueueStage::Suspect,
            None => QueueStage::Waiting,
        };
        let mates = all.iter().filter(|it| it.batch.is_some() && it.leader() == self.leader());
        let position = all.iter().take_while(|it| it.ticket != self.ticket).count() + 1;
        QueuePlace { position, stage, batch_size: mates.count() }
    }
}

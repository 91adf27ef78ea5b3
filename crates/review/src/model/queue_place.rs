//! Where a change stands in a landing queue.

use std::fmt;

use serde::Serialize;

/// Where a change stands in the queue of its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueuePlace {
    /// From 1.
    pub position: usize,
    /// What is being done with it.
    pub stage: QueueStage,
    /// How many changes its batch has, or 0 while it waits.
    pub batch_size: usize,
}

/// What is being done with a change in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum QueueStage {
    /// It waits for a batch.
    Waiting,
    /// Its batch is being gated.
    Gating,
    /// Its batch has failed, and parts of it are being gated.
    Bisecting,
    /// A batch failed with it, and it waits to be gated alone.
    Suspect,
}

impl fmt::Display for QueueStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for QueuePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.stage, self.batch_size) {
            (QueueStage::Waiting, _) => write!(f, "waiting, as number {}", self.position),
            (QueueStage::Suspect, _) => f.write_str("a batch failed with it, so it is gated alone"),
            (stage, 1) => write!(f, "{stage} alone"),
            (stage, size) => write!(f, "{stage} a batch of {size}"),
        }
    }
}

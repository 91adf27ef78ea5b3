//! How a mission takes turns with the others of one command.

use std::sync::Arc;
use std::time::Duration;

use px_review::Arrival;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::mission::project::Turn;

/// A landing that takes no longer keeps its slot, so that the next mission starts from it.
const QUICK_LANDING: Duration = Duration::from_secs(2);

/// The default is that of a command for one mission, which waits for no other.
#[derive(Default)]
pub(crate) struct Pacing {
    /// Held while it is on its way into the queue, with nothing slow to do.
    pub(crate) arrival: Option<Arrival>,
    pub(crate) slot: Slot,
    /// Kept from a conflict until it has landed, or gone back to its agent.
    pub(crate) turn: Option<Turn>,
}

/// A mission's share of `--jobs`. It needs none while it only waits.
#[derive(Default)]
pub(crate) struct Slot {
    /// `--jobs`, and its permits.
    all: Option<(usize, Arc<Semaphore>)>,
    permit: Option<OwnedSemaphorePermit>,
    /// Whether the mission came approved, so that no agent has worked in this slot.
    only_lands: bool,
}

impl Slot {
    pub(crate) fn new(jobs: usize, permit: OwnedSemaphorePermit, only_lands: bool) -> Self {
        Self { all: Some((jobs, Arc::clone(permit.semaphore()))), permit: Some(permit), only_lands }
    }

    pub(crate) fn jobs(&self) -> Option<usize> {
        self.all.as_ref().map(|(jobs, _)| *jobs)
    }

    pub(crate) fn release(&mut self) {
        self.permit = None;
    }

    pub(crate) async fn take(&mut self) {
        if let Some((_, all)) = self.all.as_ref().filter(|_| self.permit.is_none()) {
            self.permit = Arc::clone(all).acquire_owned().await.ok();
        }
    }

    /// Lets another mission start while this one is in the queue. With one job, each mission is to
    /// start from the one before, so there it does not.
    pub(crate) async fn release_in_queue(&mut self) {
        if !self.only_lands {
            tokio::time::sleep(QUICK_LANDING).await;
        }
        if self.only_lands || self.jobs() != Some(1) {
            self.release();
        }
    }
}

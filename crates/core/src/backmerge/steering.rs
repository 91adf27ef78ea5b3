//! How a person who attends a run pauses it, or breaks off the work on one commit.

use px_git::CommitId;
use tokio::sync::watch;

use super::Stage;
use crate::{Context, EventKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Skip,
    Retry,
}

/// The controls of a run, from [`Plan::steer`](super::Plan::steer). Any thread may use them.
#[derive(Clone, Debug, Default)]
pub struct Steering {
    paused: watch::Sender<bool>,
    order: watch::Sender<Option<(CommitId, Order)>>,
}

impl Steering {
    /// Holds the run before its next commit, or lets it go on.
    pub fn set_paused(&self, paused: bool) {
        self.paused.send_replace(paused);
    }

    /// Whether the run is held, or will be.
    pub fn is_paused(&self) -> bool {
        *self.paused.borrow()
    }

    /// Ends the work on `commit` and leaves it out, unless it has been decided in the meantime.
    pub fn skip(&self, commit: CommitId) {
        self.order.send_replace(Some((commit, Order::Skip)));
    }

    /// Ends the work on `commit` and starts it again, unless it has been decided in the meantime.
    pub fn retry(&self, commit: CommitId) {
        self.order.send_replace(Some((commit, Order::Retry)));
    }

    pub(super) async fn hold(&self, context: &Context) -> Result<()> {
        if self.is_paused() {
            context.emit(EventKind::Carry(Stage::Paused));
            let mut paused = self.paused.subscribe();
            context.cancel.run_until_cancelled(paused.wait_for(|paused| !paused)).await;
        }
        context.check_cancelled()
    }

    /// Waits for an order about `commit`, and takes it.
    pub(super) async fn order_for(&self, commit: CommitId) -> Order {
        let mut orders = self.order.subscribe();
        loop {
            let given = *orders.borrow_and_update();
            if let Some((_, order)) = given.filter(|(about, _)| *about == commit) {
                self.order.send_replace(None);
                return order;
            }
            // It fails only without a sender, and this is one.
            let _ = orders.changed().await;
        }
    }
}

//! The one activity that workers offer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use px_agents::{AgentName, CancellationToken, Observer};
use px_review::job::Need;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::{Notify, Semaphore};

use crate::attempt::{self, Sites, lock};
use crate::messages::{Receipt, Ticket};

pub(crate) const HEARTBEAT_EVERY: Duration = Duration::from_secs(1);

/// What a worker's activities share.
pub(crate) struct Desk {
    pub(crate) name: String,
    pub(crate) sites: Arc<Sites>,
    /// Temporal's slots are for one task queue, and a worker may still be finishing on its last.
    pub(crate) slots: Semaphore,
    /// The agents that were found to be logged out, and when.
    pub(crate) logged_out: Mutex<HashMap<AgentName, Instant>>,
    /// A step has ended, so what the worker can offer may have changed.
    pub(crate) ended: Notify,
    pub(crate) abort: CancellationToken,
    pub(crate) observer: Observer<String>,
}

pub(crate) struct Steps(pub(crate) Arc<Desk>);

/// Temporal keeps this text, so it says nothing of the step. The worker prints the cause.
#[derive(Debug, thiserror::Error)]
#[error("worker {0} could not finish it")]
struct Unfinished(String);

#[activities]
impl Steps {
    #[activity(name = "px.step")]
    pub(crate) async fn step(
        self: Arc<Self>,
        context: ActivityContext,
        ticket: Ticket,
    ) -> Result<Receipt, ActivityError> {
        let desk = &self.0;
        let attempt = context.info().attempt;
        let receipt =
            Arc::new(Mutex::new(Receipt { worker: desk.name.clone(), attempt, report: None }));
        let id = ticket.order.short();
        let say = |text: &str| desk.observer.emit(format!("step {id}: {text}"));
        let cancel = desk.abort.child_token();
        let work = async {
            let _slot = desk.slots.acquire().await;
            say(&format!("started, attempt {attempt}"));
            attempt::run(Arc::clone(&desk.sites), ticket, Arc::clone(&receipt), cancel.clone())
                .await
        };
        let beat = async {
            loop {
                let latest = lock(&receipt).clone();
                let _ = context.record_heartbeat(latest).await;
                tokio::time::sleep(HEARTBEAT_EVERY).await;
                if context.is_cancelled() {
                    cancel.cancel();
                }
            }
        };
        let ended = tokio::select! {
            ended = work => ended,
            never = beat => never,
        };
        match ended {
            Ok(Some((need, outcome))) => {
                if let (Need::Agent(agents), true) = (need, outcome.is_logged_out()) {
                    lock(&desk.logged_out)
                        .extend(agents.into_iter().map(|it| (it, Instant::now())));
                }
                desk.ended.notify_one();
                say("done");
                let receipt = lock(&receipt).clone();
                return Ok(receipt);
            }
            Ok(None) => say("stopped"),
            Err(error) => say(&error.to_string()),
        }
        Err(Unfinished(desk.name.clone()).into())
    }
}

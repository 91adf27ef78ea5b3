//! One order, from px's side: starting its activity, and following that to its end.

use std::time::{Duration, Instant};

use px_agents::digest;
use px_agents::{CancellationToken, Observer};
use px_git::CheckoutState;
use px_review::job::{Happening, Need};
use temporalio_client::errors::{ActivityResultError, StartActivityError};
use temporalio_client::tonic::Status;
use temporalio_client::{
    ActivityDescribeOptions, ActivityExecutionInfoLike, ActivityIdReusePolicy,
    ActivityStartOptions, ActivityTerminateOptions, Client, PendingActivityState, RetryPolicy,
};
use tokio::sync::watch;

use crate::activity::Steps;
use crate::blocking::blocking;
use crate::connection::{Endpoint, is_refusal};
use crate::messages::{Receipt, Report, StepRefs, Ticket};
use crate::roster::Roster;
use crate::{Error, Result};

/// A step whose worker is silent for this long goes to another.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

/// The worker holds a step to its own limits. Temporal needs one too.
const LONGEST_STEP: Duration = Duration::from_secs(7 * 24 * 3600);

/// A step that ends every worker that takes it must not go round for ever.
const MAX_ATTEMPTS: u32 = 10;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// How long a step waits in a task queue before px says so, and looks at the others.
const PATIENCE: Duration = Duration::from_secs(4);

/// How long a call may take when px only wants to be gone.
const PARTING_LIMIT: Duration = Duration::from_secs(3);

pub(crate) enum Ending {
    Done(Receipt),
    /// Its task queue has no worker for it, or the server has forgotten it.
    Stranded,
    Cancelled,
    GaveUp(String),
}

pub(crate) struct Submission<'a> {
    pub(crate) client: &'a Client,
    pub(crate) endpoint: &'a Endpoint,
    pub(crate) roster: &'a watch::Receiver<Roster>,
    pub(crate) refs: StepRefs,
    pub(crate) need: &'a Need,
    pub(crate) observer: &'a Observer<Happening>,
    pub(crate) shown: Shown,
}

/// What the user has been told.
#[derive(Default)]
pub(crate) struct Shown {
    attempt: u32,
    report: Option<px_git::CommitId>,
    log: u64,
    awaited: String,
}

/// `need` in words, after "a worker" or "a free worker".
pub(crate) fn wanted(need: &Need) -> String {
    match need {
        Need::Agent(names) if names.is_empty() => " with an agent".into(),
        Need::Agent(names) => {
            let names: Vec<_> = names.iter().map(|name| name.as_str()).collect();
            format!(" with the agent {}", names.join(" or "))
        }
        Need::Labels(labels) if !labels.is_empty() => {
            format!(" with the labels {}", labels.join(", "))
        }
        _ => String::new(),
    }
}

/// Stops the activity of `refs`, if it runs.
pub(crate) async fn terminate(client: &Client, refs: &StepRefs) {
    let handle = client.get_activity_handle(Steps::step, refs.order.to_string(), None);
    let _ =
        tokio::time::timeout(PARTING_LIMIT, handle.terminate(ActivityTerminateOptions::default()))
            .await;
}

impl Submission<'_> {
    /// Starts the activity, unless an earlier px has, and waits for it.
    pub(crate) async fn follow(&mut self, cancel: &CancellationToken) -> Result<Ending> {
        let followed = cancel.run_until_cancelled(async {
            self.start().await?;
            let mut waits_since = Instant::now();
            let handle =
                self.client.get_activity_handle(Steps::step, self.refs.order.to_string(), None);
            let mut result = Box::pin(handle.result());
            loop {
                match tokio::time::timeout(LOOK_EVERY, &mut result).await {
                    Ok(Ok(receipt)) => return Ok(Ending::Done(receipt)),
                    Ok(Err(ActivityResultError::NotFound(_))) => return Ok(Ending::Stranded),
                    Ok(Err(ActivityResultError::Rpc(status))) => {
                        self.wait_out(&status).await?;
                        result = Box::pin(handle.result());
                    }
                    Ok(Err(error)) => return Ok(Ending::GaveUp(error.to_string())),
                    Err(_) if self.is_stranded(&mut waits_since).await => {
                        return Ok(Ending::Stranded);
                    }
                    Err(_) => {}
                }
            }
        });
        followed.await.unwrap_or(Ok(Ending::Cancelled))
    }

    /// Fetches the report of `receipt`, and shows what is new in it.
    pub(crate) async fn report(&mut self, receipt: &Receipt) -> Result<(Report, CheckoutState)> {
        self.show_worker(receipt);
        let parcel = receipt.report.ok_or(Error::Malformed(self.refs.order))?;
        let refs = self.refs.clone();
        let attempt = receipt.attempt;
        let (report, state) = blocking(move || refs.get_report(attempt, parcel)).await?;
        self.shown.report = Some(parcel);
        for (number, happening) in &report.log {
            if *number > self.shown.log {
                self.shown.log = *number;
                self.observer.emit(happening.clone());
            }
        }
        Ok((report, state))
    }

    async fn start(&mut self) -> Result<()> {
        let ticket =
            Ticket { repository: digest(self.refs.repo.common_dir()), order: self.refs.order };
        let retries =
            RetryPolicy::builder().backoff_coefficient(1.0).maximum_attempts(MAX_ATTEMPTS).build();
        loop {
            let options = ActivityStartOptions::with_start_to_close_timeout(
                self.task_queue(),
                ticket.order.to_string(),
                LONGEST_STEP,
            )
            .heartbeat_timeout(HEARTBEAT_TIMEOUT)
            .retry_policy(retries.clone())
            .id_reuse_policy(ActivityIdReusePolicy::RejectDuplicate);
            match self.client.start_activity(Steps::step, ticket.clone(), options.build()).await {
                Ok(_) | Err(StartActivityError::AlreadyStarted { .. }) => return Ok(()),
                Err(StartActivityError::Rpc(status)) => self.wait_out(&status).await?,
                Err(error) => return Err(self.endpoint.failure(&error)),
            }
        }
    }

    /// That of some suitable worker, and of a free one if there is one.
    fn task_queue(&self) -> String {
        let roster = self.roster.borrow();
        let draw = |member: &&crate::roster::Member| {
            (member.is_free(), digest((self.refs.order, &member.card.name)))
        };
        roster
            .meeting(self.need)
            .max_by_key(draw)
            .map_or(&self.endpoint.queue, |it| &it.task_queue)
            .clone()
    }

    /// Shows the step's progress, and says whether it had better be ordered anew.
    async fn is_stranded(&mut self, waits_since: &mut Instant) -> bool {
        let handle =
            self.client.get_activity_handle(Steps::step, self.refs.order.to_string(), None);
        let options = ActivityDescribeOptions::builder().include_heartbeat_details(true).build();
        let Ok(Ok(activity)) = tokio::time::timeout(PATIENCE, handle.describe(options)).await
        else {
            return false;
        };
        if activity.run_state() != PendingActivityState::Scheduled {
            *waits_since = Instant::now();
            if let Ok(Some(receipt)) = activity.heartbeat_details::<Receipt>().await {
                self.show_worker(&receipt);
                if receipt.report.is_some() && receipt.report != self.shown.report {
                    // A later one may have replaced it, and is shown next time.
                    let _ = self.report(&receipt).await;
                }
            }
            return false;
        }
        let (own, others): (Vec<_>, Vec<_>) = self
            .roster
            .borrow()
            .meeting(self.need)
            .cloned()
            .partition(|it| it.task_queue == activity.task_queue());
        if waits_since.elapsed() < PATIENCE {
            return own.is_empty();
        }
        if own.is_empty() || others.iter().any(|member| member.is_free()) {
            return true;
        }
        self.show_awaited(format!("a free worker{}", wanted(self.need)));
        false
    }

    async fn wait_out(&mut self, status: &Status) -> Result<()> {
        if is_refusal(status) {
            return Err(self.endpoint.failure(status));
        }
        tracing::debug!(%status, "the server does not answer");
        self.show_awaited(format!("the Temporal server at {}", self.endpoint.server));
        tokio::time::sleep(LOOK_EVERY).await;
        Ok(())
    }

    fn show_worker(&mut self, receipt: &Receipt) {
        if receipt.attempt != self.shown.attempt {
            self.shown = Shown { attempt: receipt.attempt, ..Shown::default() };
            self.observer.emit(Happening::Taken(receipt.worker.clone()));
        }
    }

    fn show_awaited(&mut self, what: String) {
        if self.shown.awaited != what {
            self.shown.awaited.clone_from(&what);
            self.observer.emit(Happening::Waiting(what));
        }
    }
}

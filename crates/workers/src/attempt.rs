//! One worker's attempt at a step.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use px_agents::{CancellationToken, Host, Observer};
use px_git::{Checkout, CheckoutState, Repo};
use px_review::JobSite;
use px_review::job::{Happening, Need, Outcome};

use crate::Result;
use crate::blocking::blocking;
use crate::messages::{Order, Receipt, Report, StepRefs, Ticket};

/// How often the work and the output so far are pushed, if they have changed.
const SAVE_EVERY: Duration = Duration::from_secs(2);

/// How many lines of output wait for px. It has the rest in the transcript.
const LOG_LINES: usize = 2000;

const FINAL_PUSH_TRIES: u32 = 5;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker's clones.
pub(crate) struct Sites {
    pub(crate) host: Host,
    pub(crate) folder: PathBuf,
    pub(crate) exchange: String,
    pub(crate) open: Mutex<HashMap<u64, JobSite>>,
}

impl Sites {
    fn of(&self, ticket: &Ticket) -> Result<JobSite> {
        let mut open = lock(&self.open);
        if let Some(site) = open.get(&ticket.repository) {
            return Ok(site.clone());
        }
        let path = self.folder.join(format!("{:016x}.git", ticket.repository));
        let repo = Repo::open_or_make_bare(&path, ticket.order, self.host.env.vars())?;
        let site = JobSite::new(repo, self.host.clone());
        open.insert(ticket.repository, site.clone());
        Ok(site)
    }
}

#[derive(Default)]
struct Log {
    entries: VecDeque<(u64, Happening)>,
    count: u64,
}

impl Log {
    fn push(&mut self, happening: Happening) {
        self.count += 1;
        self.entries.push_back((self.count, happening));
        if self.entries.len() > LOG_LINES {
            let oldest = self.entries.iter().position(|(_, it)| it.is_output());
            self.entries.remove(oldest.unwrap_or(0));
        }
    }
}

/// What is shared between the job and whoever saves its work.
#[derive(Clone)]
struct Progress {
    refs: StepRefs,
    receipt: Arc<Mutex<Receipt>>,
    log: Arc<Mutex<Log>>,
    checkout: Arc<Mutex<Option<Checkout>>>,
}

impl Progress {
    fn push(&self, state: &CheckoutState, outcome: Option<Outcome>) -> Result<()> {
        let Receipt { worker, attempt, .. } = lock(&self.receipt).clone();
        let report = Report { worker, log: lock(&self.log).entries.clone().into(), outcome };
        let parcel = self.refs.put_report(attempt, &report, state)?;
        lock(&self.receipt).report = Some(parcel);
        Ok(())
    }

    /// `saved` is the state and the length of the log that were pushed last.
    fn save(&self, saved: (CheckoutState, u64)) -> (CheckoutState, u64) {
        let state = lock(&self.checkout).as_ref().and_then(|checkout| checkout.state().ok());
        let now = (state.unwrap_or_else(|| saved.0.clone()), lock(&self.log).count);
        if now == saved {
            return saved;
        }
        match self.push(&now.0, None) {
            Ok(()) => now,
            Err(error) => {
                tracing::warn!(%error, "the work so far is not saved");
                saved
            }
        }
    }
}

/// Does the step of `ticket`, and keeps `receipt` up to date. It gives what the job needed and what
/// came of it, or `None` if `cancel` stopped it.
pub(crate) async fn run(
    sites: Arc<Sites>,
    ticket: Ticket,
    receipt: Arc<Mutex<Receipt>>,
    cancel: CancellationToken,
) -> Result<Option<(Need, Outcome)>> {
    let attempt = lock(&receipt).attempt;
    let fetched = blocking(move || -> Result<_> {
        let site = sites.of(&ticket)?;
        let refs = StepRefs::new(site.repo(), &sites.exchange, ticket.order);
        let order = refs.get_order()?;
        // It tells the next fetch how much is here already.
        let _ = site.repo().hold("last-order", ticket.order);
        let earlier = if attempt > 1 { refs.last_report(attempt)? } else { None };
        Ok((site, refs, order, earlier))
    });
    let (site, refs, (Order { mut job, .. }, mut state), earlier) = fetched.await?;
    let need = job.need();
    match earlier {
        // That attempt was done, and only its word to the server was lost.
        Some((theirs, Report { outcome: Some(outcome), .. }, _)) => {
            *lock(&receipt) = theirs;
            return Ok(Some((need, outcome)));
        }
        Some((_, _, saved)) if job.writes() && saved != state => {
            job.mark_cut_off();
            state = saved;
        }
        _ => {}
    }

    let progress = Progress { refs, receipt, log: Arc::default(), checkout: Arc::default() };
    let mut saved = (state.clone(), 0);
    let Progress { log, checkout, .. } = progress.clone();
    let runtime = tokio::runtime::Handle::current();
    let mut performed = std::pin::pin!(blocking(move || {
        let observer = Observer::new(move |happening| lock(&log).push(happening));
        let watch = |now: Option<&Checkout>| *lock(&checkout) = now.cloned();
        runtime.block_on(site.perform(job, &state, &observer, &cancel, &watch))
    }));
    let (outcome, left) = loop {
        match tokio::time::timeout(SAVE_EVERY, &mut performed).await {
            Ok(ended) => break ended,
            Err(_) => {
                let progress = progress.clone();
                saved = blocking(move || progress.save(saved)).await;
            }
        }
    };
    blocking(move || {
        let mut tries = 1;
        while let Err(error) = progress.push(&left, outcome.clone()) {
            if tries == FINAL_PUSH_TRIES {
                return Err(error);
            }
            std::thread::sleep(SAVE_EVERY * tries);
            tries += 1;
        }
        if let Err(error) = progress.refs.clear_if_ended() {
            tracing::warn!(%error, "a late report may stay on the exchange");
        }
        Ok(outcome.map(|outcome| (need, outcome)))
    })
    .await
}

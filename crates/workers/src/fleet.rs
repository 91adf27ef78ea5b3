//! The workers, as one px sees them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use px_agents::{Clock, Host, Offer, Offers};
use px_git::{CheckoutState, Repo};
use px_review::job::{Finished, Happening, Job, JobKey, Need, Request, WorkerStatus, Workers};
use temporalio_client::Client;
use tokio::sync::watch;

use crate::attempt::lock;
use crate::blocking::blocking;
use crate::card::VERSION;
use crate::clearing::Clearing;
use crate::connection::Endpoint;
use crate::delivery::{Delivered, deliver};
use crate::journal::Entry;
use crate::messages::{self, Order, StepRefs};
use crate::roster::{ANNOUNCE_EVERY, Roster};
use crate::submission::{self, Ending, Shown, Submission, wanted};
use crate::{Error, Result};

const PAUSE: Duration = Duration::from_millis(250);

/// A connection to the workers that `agents.json` names.
pub struct Fleet {
    client: Client,
    endpoint: Endpoint,
    clock: Clock,
    roster: watch::Receiver<Roster>,
    /// The repositories whose abandoned orders this process has cleared away.
    swept: Mutex<HashSet<PathBuf>>,
    clearing: Clearing,
}

impl std::fmt::Debug for Fleet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fleet").field("server", &self.endpoint.server).finish_non_exhaustive()
    }
}

impl Fleet {
    /// Connects, and from then on keeps track of the workers, in a task of the current runtime.
    pub async fn connect(host: &Host) -> Result<Self> {
        let endpoint = Endpoint::of(host)?;
        let client = endpoint.connect(format!("px {VERSION}"), true).await?;
        let clock = host.clock.clone();
        let first = Roster::default().refreshed(&client, &endpoint, clock.now().timestamp()).await;
        let (sender, roster) = watch::channel(first.map_err(|status| endpoint.failure(&status))?);
        tokio::spawn(keep_track(sender, client.clone(), endpoint.clone(), clock.clone()));
        Ok(Self {
            client,
            endpoint,
            clock,
            roster,
            swept: Mutex::default(),
            clearing: Clearing::default(),
        })
    }

    /// The workers that are there.
    pub fn workers(&self) -> Vec<WorkerStatus> {
        self.roster.borrow().statuses()
    }

    /// Says whether a worker meets `need`. Only gates wait here: another agent may do for a turn.
    async fn is_met(&self, need: &Need, request: &Request<'_>) -> Result<bool> {
        let mut has_said = false;
        while self.roster.borrow().meeting(need).next().is_none() {
            if matches!(need, Need::Agent(_)) {
                return Ok(false);
            }
            let what = self.awaited(need)?;
            if !std::mem::replace(&mut has_said, true) {
                request.observer.emit(Happening::Waiting(what));
            }
            let paused = request.cancel.run_until_cancelled(tokio::time::sleep(PAUSE)).await;
            paused.ok_or(px_agents::Error::Cancelled)?;
        }
        Ok(true)
    }

    async fn submit(&self, request: Request<'_>) -> Result<Option<Finished>> {
        self.sweep(request.repo).await;
        let need = request.job.need();
        let mut entry = Entry::claim(request.repo, request.key)?;
        let begun = entry
            .order
            .and_then(|id| Some((id, messages::unpack::<Order>(request.repo, id).ok()?)));
        let (order, sent) = match begun {
            Some((id, (order, sent))) if order.job.need() == need => (id, sent),
            _ => {
                if entry.order.is_some() {
                    self.withdraw(request.repo, entry).await;
                    entry = Entry::claim(request.repo, request.key)?;
                }
                if !self.is_met(&need, &request).await? {
                    return Ok(None);
                }
                let sent = match need {
                    // Objects that are written in a checkout for reading stay there.
                    Need::Agent(_) if !request.job.writes() => request.checkout.staged_state()?,
                    _ => request.checkout.state()?,
                };
                let order = Order { at: self.clock.now().timestamp(), job: request.job.clone() };
                let order = messages::pack(request.repo, &order, &sent, &request.along)?;
                entry.record(order)?;
                (order, sent)
            }
        };
        let refs = StepRefs::new(request.repo, &self.endpoint.exchange, order);
        let own = refs.clone();
        blocking(move || own.put_order()).await?;

        let mut submission = Submission {
            client: &self.client,
            endpoint: &self.endpoint,
            roster: &self.roster,
            refs: refs.clone(),
            need: &need,
            observer: &request.observer,
            shown: Shown::default(),
        };
        let unfinished = match submission.follow(request.cancel).await? {
            Ending::Done(receipt) => {
                let finished = match submission.report(&receipt).await {
                    // The result stays there for the next run.
                    Err(error @ Error::Exchange(_)) if self.is_unreachable(&refs).await => {
                        return Err(error);
                    }
                    Err(error) => Err(error),
                    Ok((report, got)) => {
                        report.outcome.ok_or(Error::Malformed(order)).and_then(|outcome| {
                            let is_taken = take(&request, &sent, &got)?;
                            Ok(is_taken.then(|| Finished::new(receipt.worker, outcome, sent.files)))
                        })
                    }
                };
                self.clearing.start(refs, entry);
                return finished;
            }
            Ending::Stranded => Ok(None),
            Ending::Cancelled => Err(px_agents::Error::Cancelled.into()),
            Ending::GaveUp(why) => Err(Error::GaveUp(why)),
        };
        submission::terminate(&self.client, &refs).await;
        let own = refs.clone();
        if request.job.writes()
            && let Ok(Some((_, _, got))) = blocking(move || own.last_report(u32::MAX)).await
        {
            take(&request, &sent, &got)?;
        }
        self.clearing.start(refs, entry);
        unfinished
    }

    async fn is_unreachable(&self, refs: &StepRefs) -> bool {
        let refs = refs.clone();
        blocking(move || refs.last_report(0).is_err()).await
    }

    async fn withdraw(&self, repo: &Repo, entry: Entry) {
        let Some(order) = entry.order else { return };
        let refs = StepRefs::new(repo, &self.endpoint.exchange, order);
        submission::terminate(&self.client, &refs).await;
        self.clearing.start(refs, entry);
    }

    async fn sweep(&self, repo: &Repo) {
        if lock(&self.swept).insert(repo.common_dir().to_owned()) {
            for entry in Entry::abandoned(repo, self.clock.now().timestamp()) {
                self.withdraw(repo, entry).await;
            }
        }
    }
}

/// Says whether the worker's commits came along, or gives `None` if its work could not be taken.
fn take(request: &Request<'_>, sent: &CheckoutState, got: &CheckoutState) -> Result<bool> {
    if !request.job.writes() {
        return Ok(true);
    }
    Ok(match deliver(request.checkout, sent, got)? {
        Delivered::InCheckout => true,
        Delivered::SetAside(name) => {
            request.observer.emit(Happening::Warning(format!(
                "a worker's work conflicts with edits made meanwhile in {}; it is kept as {name}",
                request.checkout.path().display()
            )));
            false
        }
    })
}

async fn keep_track(
    roster: watch::Sender<Roster>,
    client: Client,
    endpoint: Endpoint,
    clock: Clock,
) {
    while !roster.is_closed() {
        tokio::time::sleep(ANNOUNCE_EVERY / 2).await;
        let known = roster.borrow().clone();
        let asked = known.refreshed(&client, &endpoint, clock.now().timestamp());
        match tokio::time::timeout(ANNOUNCE_EVERY * 5, asked).await {
            Ok(Ok(now)) => drop(roster.send_replace(now)),
            _ => roster.send_modify(Roster::hold_on),
        }
    }
}

impl Offers for Fleet {
    fn offers(&self) -> Vec<Offer> {
        self.roster.borrow().usable().flat_map(|member| member.card.agents.clone()).collect()
    }
}

#[async_trait]
impl Workers for Fleet {
    fn begun(&self, repo: &Repo, key: JobKey) -> Option<Job> {
        let order = Entry::claim(repo, key).ok()?.order?;
        Some(messages::unpack::<Order>(repo, order).ok()?.0.job)
    }

    fn awaited(&self, need: &Need) -> px_agents::Result<String> {
        self.roster.borrow().ensure_same_version(need)?;
        Ok(format!("a worker{}", wanted(need)))
    }

    async fn run(&self, request: Request<'_>) -> px_agents::Result<Option<Finished>> {
        Ok(self.submit(request).await?)
    }
}

//! What px and a worker send each other.
//!
//! A step's refs are in the folder `refs/px/steps/<the order's commit>/` of the exchange: `order`,
//! and one for each attempt, named by its number.

use jiff::Timestamp;
use px_git::{CheckoutState, CommitId, Exchange, Repo};
use px_review::job::{Happening, Job, Outcome};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The activity's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    /// Stands for the repository, so that a worker can keep a clone for it.
    pub(crate) repository: u64,
    pub(crate) order: CommitId,
}

/// The activity's heartbeat, and its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) worker: String,
    pub(crate) attempt: u32,
    /// The latest report.
    pub(crate) report: Option<CommitId>,
}

/// The note of the parcel that goes to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    /// It also makes each order a commit of its own.
    pub(crate) at: Timestamp,
    pub(crate) job: Job,
}

/// The note of a parcel that comes back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) worker: String,
    /// Each has its number, because old output is dropped.
    pub(crate) log: Vec<(u64, Happening)>,
    /// Absent while the job runs.
    pub(crate) outcome: Option<Outcome>,
}

/// The refs of one step.
#[derive(Clone, Debug)]
pub(crate) struct StepRefs {
    pub(crate) repo: Repo,
    pub(crate) order: CommitId,
    exchange: Exchange,
}

impl StepRefs {
    pub(crate) fn new(repo: &Repo, url: &str, order: CommitId) -> Self {
        Self { repo: repo.clone(), order, exchange: repo.exchange(url) }
    }

    fn name(&self, last: impl std::fmt::Display) -> String {
        format!("{}/{last}", self.order)
    }

    pub(crate) fn put_order(&self) -> Result<()> {
        self.exchange.put_first(&self.name("order"), self.order).map_err(Error::Exchange)
    }

    pub(crate) fn get_order(&self) -> Result<(Order, CheckoutState)> {
        self.exchange.get(&self.name("order")).map_err(Error::Exchange)?;
        unpack(&self.repo, self.order)
    }

    pub(crate) fn put_report(
        &self,
        attempt: u32,
        report: &Report,
        state: &CheckoutState,
    ) -> Result<CommitId> {
        let parcel = pack(&self.repo, report, state, &[self.order])?;
        self.exchange.put(&self.name(attempt), parcel).map_err(Error::Exchange)?;
        Ok(parcel)
    }

    /// It fails if `attempt` has since replaced `parcel` with a later one.
    pub(crate) fn get_report(
        &self,
        attempt: u32,
        parcel: CommitId,
    ) -> Result<(Report, CheckoutState)> {
        self.exchange.get_checked(&self.name(attempt)).map_err(Error::Exchange)?;
        unpack(&self.repo, parcel)
    }

    /// The latest report of the last attempt before `limit` that has made one.
    pub(crate) fn last_report(
        &self,
        limit: u32,
    ) -> Result<Option<(Receipt, Report, CheckoutState)>> {
        let listed = self.list()?.into_iter();
        let attempts =
            listed.filter_map(|(name, parcel)| Some((name.parse::<u32>().ok()?, parcel)));
        let Some((attempt, parcel)) = attempts.filter(|(number, _)| *number < limit).max() else {
            return Ok(None);
        };
        let (report, state) = self.get_report(attempt, parcel)?;
        let receipt = Receipt { worker: report.worker.clone(), attempt, report: Some(parcel) };
        Ok(Some((receipt, report, state)))
    }

    pub(crate) fn clear(&self) -> Result<()> {
        self.exchange.clear(&self.order.to_string()).map_err(Error::Exchange)
    }

    /// Deletes a report that came after px had cleared up.
    pub(crate) fn clear_if_ended(&self) -> Result<()> {
        if self.list()?.iter().any(|(name, _)| name == "order") { Ok(()) } else { self.clear() }
    }

    fn list(&self) -> Result<Vec<(String, CommitId)>> {
        self.exchange.list(&self.order.to_string()).map_err(Error::Exchange)
    }
}

pub(crate) fn pack(
    repo: &Repo,
    note: &impl Serialize,
    state: &CheckoutState,
    along: &[CommitId],
) -> Result<CommitId> {
    let note = serde_json::to_vec(note).map_err(|_| Error::Malformed(state.head))?;
    Ok(repo.pack(&note, state, along)?)
}

pub(crate) fn unpack<T: DeserializeOwned>(
    repo: &Repo,
    parcel: CommitId,
) -> Result<(T, CheckoutState)> {
    let (note, state) = repo.unpack(parcel)?.ok_or(Error::Malformed(parcel))?;
    Ok((serde_json::from_slice(&note).map_err(|_| Error::Malformed(parcel))?, state))
}

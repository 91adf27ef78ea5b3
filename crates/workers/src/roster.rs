//! The workers that are there, from the heartbeats that Temporal keeps of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use px_agents::text::printable;
use px_review::job::{Need, WorkerStatus};
use temporalio_client::tonic::{IntoRequest, Status};
use temporalio_client::{Client, grpc::WorkflowService};
use temporalio_common::protos::temporal::api::enums::v1::WorkerStatus as State;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkerRequest, ListWorkersRequest,
};

use crate::card::{Card, VERSION};
use crate::connection::Endpoint;
use crate::{Error, Result};

/// How often a worker tells the server that it is there.
pub(crate) const ANNOUNCE_EVERY: Duration = Duration::from_secs(2);

/// The server lists a dead worker for minutes. This also is how far two clocks may differ.
const SILENT_SECONDS: i64 = 15;

/// A server that has restarted knows no worker until each has announced itself again.
const REMEMBERED_FOR: Duration = Duration::from_secs(6);

const DESCRIBED_AT_ONCE: usize = 16;

/// One `px worker` process.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) card: Card,
    pub(crate) task_queue: String,
    pub(crate) busy: usize,
    is_draining: bool,
    seen: Instant,
}

impl Member {
    pub(crate) fn is_free(&self) -> bool {
        self.busy < self.card.jobs
    }
}

/// By name, machine and process.
#[derive(Clone, Debug, Default)]
pub(crate) struct Roster(BTreeMap<[String; 3], Member>);

impl Roster {
    /// Asks the server, and keeps what `self` knew a moment ago of workers that it does not name.
    pub(crate) async fn refreshed(
        mut self,
        client: &Client,
        endpoint: &Endpoint,
        now: Timestamp,
    ) -> Result<Self, Status> {
        let mut listed = Vec::new();
        let mut request =
            ListWorkersRequest { namespace: endpoint.namespace.clone(), ..Default::default() };
        loop {
            let page =
                client.clone().list_workers(request.clone().into_request()).await?.into_inner();
            listed.extend(page.workers);
            request.next_page_token = page.next_page_token;
            if request.next_page_token.is_empty() {
                break;
            }
        }
        let ours: Vec<_> = listed
            .into_iter()
            .filter_map(|worker| {
                let card: Card = serde_json::from_str(&worker.worker_identity).ok()?;
                (card.queue == endpoint.queue).then_some((card, worker))
            })
            .collect();
        let described = stream::iter(ours).map(|(card, worker)| {
            let mut client = client.clone();
            let request = DescribeWorkerRequest {
                namespace: endpoint.namespace.clone(),
                worker_instance_key: worker.worker_instance_key,
            };
            let key = [card.name.clone(), worker.host_name, worker.process_id];
            async move {
                // One that has left meanwhile is not found.
                let info = client
                    .describe_worker(request.into_request())
                    .await
                    .ok()
                    .and_then(|it| it.into_inner().worker_info);
                (key, card, info.and_then(|info| info.worker_heartbeat))
            }
        });
        let described: Vec<_> = described.buffer_unordered(DESCRIBED_AT_ONCE).collect().await;

        self.0.retain(|_, member| member.seen.elapsed() < REMEMBERED_FOR);
        let mut found = BTreeMap::<_, Member>::new();
        for (key, card, beat) in described {
            let Some(beat) = beat else { continue };
            self.0.remove(&key);
            let age = beat.heartbeat_time.map(|time| now.as_second().saturating_sub(time.seconds));
            if beat.status() == State::Shutdown || age.is_none_or(|age| age > SILENT_SECONDS) {
                continue;
            }
            let busy =
                beat.activity_task_slots_info.as_ref().map_or(0, |slots| slots.current_used_slots);
            let member = Member {
                card,
                is_draining: beat.status() != State::Running,
                task_queue: beat.task_queue,
                busy: busy.try_into().unwrap_or(0),
                seen: Instant::now(),
            };
            // One that has moved to another task queue may still be finishing on the last.
            let member = match found.remove(&key) {
                Some(other) if member.is_draining => {
                    Member { busy: other.busy + member.busy, ..other }
                }
                Some(other) => Member { busy: other.busy + member.busy, ..member },
                None => member,
            };
            found.insert(key, member);
        }
        self.0.extend(found);
        Ok(self)
    }

    /// While the server does not answer, no worker has been seen to leave.
    pub(crate) fn hold_on(&mut self) {
        self.0.values_mut().for_each(|member| member.seen = Instant::now());
    }

    /// Those that take steps from this px.
    pub(crate) fn usable(&self) -> impl Iterator<Item = &Member> {
        self.0.values().filter(|member| !member.is_draining && member.card.version == VERSION)
    }

    pub(crate) fn meeting<'a>(&'a self, need: &'a Need) -> impl Iterator<Item = &'a Member> {
        self.usable().filter(|member| member.card.meets(need))
    }

    /// Fails if only workers of another version meet `need`.
    pub(crate) fn ensure_same_version(&self, need: &Need) -> Result<()> {
        let mut others = self.0.values().filter(|it| it.card.version != VERSION && !it.is_draining);
        match others.find(|it| it.card.meets(need)).filter(|_| self.meeting(need).next().is_none())
        {
            Some(Member { card, .. }) => Err(Error::OtherVersion {
                worker: printable(&card.name),
                theirs: printable(&card.version),
                ours: VERSION,
            }),
            None => Ok(()),
        }
    }

    pub(crate) fn statuses(&self) -> Vec<WorkerStatus> {
        let status = |Member { card, busy, is_draining, .. }: &Member| {
            let Card { name, version, jobs, agents, labels, .. } = card.clone();
            let mut status = WorkerStatus::default();
            status.name = name;
            status.version = version;
            status.agents = agents;
            status.labels = labels;
            status.jobs = jobs;
            status.busy = *busy;
            status.draining = *is_draining;
            status
        };
        self.0.values().map(status).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(workers: &[(&str, &str, &str)]) -> Roster {
        let member = |(name, version, label): &(&str, &str, &str)| {
            let card = Card {
                name: (*name).into(),
                version: (*version).into(),
                labels: vec![(*label).into()],
                ..Card::default()
            };
            let member = Member {
                task_queue: card.task_queue(),
                card,
                busy: 0,
                is_draining: false,
                seen: Instant::now(),
            };
            ([*name, "", ""].map(String::from), member)
        };
        Roster(workers.iter().map(member).collect())
    }

    #[test]
    fn another_version_gets_no_step_and_is_named_when_no_one_else_will_do() {
        let roster = roster(&[("old", "0.0.9", "gpu"), ("new", VERSION, "linux")]);
        let gpu = Need::Labels(vec!["gpu".into()]);
        assert_eq!(roster.meeting(&gpu).count(), 0);
        let refusal = roster.ensure_same_version(&gpu).unwrap_err().to_string();
        assert_eq!(refusal, format!("worker old runs px 0.0.9, and this is px {VERSION}"));

        let any = Need::Labels(Vec::new());
        assert_eq!(roster.meeting(&any).map(|it| &it.card.name).collect::<Vec<_>>(), ["new"]);
        assert!(roster.ensure_same_version(&any).is_ok());
    }
}

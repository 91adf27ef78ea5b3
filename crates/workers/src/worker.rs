//! A worker: it takes steps until it is told to stop.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use px_agents::store::Lock;
use px_agents::{Absence, CancellationToken, Host, Launcher, Observer};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{PollerBehavior, RuntimeOptions};
use temporalio_sdk::{Runtime, Worker};
use tokio::sync::Semaphore;

use crate::activity::{Desk, HEARTBEAT_EVERY, Steps};
use crate::attempt::{Sites, lock};
use crate::card::{Card, VERSION};
use crate::connection::{API_KEY_VARIABLE, Endpoint};
use crate::roster::ANNOUNCE_EVERY;
use crate::{Error, Result};

/// No agent's program says whether it is logged in without a paid call, so it is tried again.
const LOGGED_OUT_FOR: Duration = Duration::from_secs(600);

/// How often the agents and their blocks are looked at.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// How a worker presents itself, and when it stops.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// Its name.
    pub name: String,
    /// How many steps it runs at once.
    pub jobs: usize,
    /// What gates may ask for. Its operating system and its processor are labels too.
    pub labels: Vec<String>,
    /// Has it take no new step, and end when those that it has are done.
    pub drain: CancellationToken,
    /// After `drain`, has it save those steps and leave them to other workers.
    pub abort: CancellationToken,
    /// Receives a line for each thing that it does.
    pub observer: Observer<String>,
}

impl WorkerOptions {
    /// A worker that runs one step at a time.
    pub fn new(name: String) -> Self {
        Self {
            name,
            jobs: 1,
            labels: Vec::new(),
            drain: CancellationToken::new(),
            abort: CancellationToken::new(),
            observer: Observer::default(),
        }
    }
}

/// Works for the queue in `agents.json` until it has drained. Steps get the environment of `host`.
pub async fn serve(mut host: Host, options: WorkerOptions) -> Result<()> {
    let WorkerOptions { name, jobs, mut labels, drain, abort, observer } = options;
    let is_word = |word: &&String| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|c| c.is_alphanumeric() || "._-=".contains(c))
    };
    if let Some(other) = labels.iter().chain([&name]).find(|word| !is_word(word)) {
        return Err(Error::Word(other.clone()));
    }
    labels.extend([std::env::consts::OS, std::env::consts::ARCH].map(String::from));
    labels.sort();
    labels.dedup();
    let jobs = jobs.clamp(1, Semaphore::MAX_PERMITS);
    let endpoint = Endpoint::of(&host)?;
    let folder = host.work_folder().join("workers").join(&name);
    let _lock =
        Lock::attempt(&folder.join("lock"))?.ok_or_else(|| Error::NameTaken(name.clone()))?;
    host.env = host.env.without(&[API_KEY_VARIABLE]).with("PX_WORKER", &name);

    let sites =
        Sites { host, folder, exchange: endpoint.exchange.clone(), open: Default::default() };
    let desk = Arc::new(Desk {
        name: name.clone(),
        sites: Arc::new(sites),
        slots: Semaphore::new(jobs),
        logged_out: Default::default(),
        ended: Default::default(),
        abort,
        observer,
    });
    let card = Card {
        name,
        version: VERSION.into(),
        queue: endpoint.queue.clone(),
        jobs,
        agents: Vec::new(),
        labels,
    };
    let options = RuntimeOptions::builder().heartbeat_interval(Some(ANNOUNCE_EVERY)).build();
    let options =
        options.map_err(|problem| Error::Server { server: endpoint.server.clone(), problem })?;
    let runtime = Runtime::from_current_tokio(options).map_err(|error| endpoint.failure(&error))?;
    let shift = Shift { endpoint, runtime, desk };
    shift.until(card, &drain).await
}

struct Shift {
    endpoint: Endpoint,
    runtime: Runtime,
    desk: Arc<Desk>,
}

impl Shift {
    /// Polls the task queue for what it offers, and moves to another when that changes.
    async fn until(&self, card: Card, drain: &CancellationToken) -> Result<()> {
        let say = |text: String| self.desk.observer.emit(text);
        let mut card = self.with_agents(card)?;
        let mut polling = drain.child_token();
        let mut running = FuturesUnordered::new();
        running.push(self.poll(card.clone(), self.worker(&card).await?, polling.clone()));
        let mut complaint = String::new();
        while !drain.is_cancelled() {
            tokio::select! {
                Some(ended) = running.next() => ended.unwrap_or_else(|error| say(error.to_string())),
                () = self.desk.ended.notified() => {}
                () = tokio::time::sleep(LOOK_EVERY) => {}
                () = drain.cancelled() => {}
            }
            let moved = async {
                let now = self.with_agents(card.clone())?;
                if now != card {
                    polling.cancel();
                    card = now;
                }
                if polling.is_cancelled() && !drain.is_cancelled() {
                    let worker = self.worker(&card).await?;
                    polling = drain.child_token();
                    running.push(self.poll(card.clone(), worker, polling.clone()));
                }
                Ok::<_, Error>(())
            };
            let problem = moved.await.err().map(|error| error.to_string()).unwrap_or_default();
            if problem != std::mem::replace(&mut complaint, problem.clone()) && !problem.is_empty()
            {
                say(problem);
            }
        }
        say("draining: no new step is taken. Another signal leaves the running ones to other workers".into());
        while let Some(ended) = running.next().await {
            ended?;
        }
        Ok(())
    }

    fn with_agents(&self, card: Card) -> Result<Card> {
        let mut agents =
            Launcher::new(self.desk.sites.host.clone(), CancellationToken::new())?.offers()?;
        let logged_out = lock(&self.desk.logged_out);
        for agent in &mut agents {
            let is_out =
                logged_out.get(&agent.name).is_some_and(|at| at.elapsed() < LOGGED_OUT_FOR);
            agent.out = agent.out.or(is_out.then_some(Absence::LoggedOut));
        }
        Ok(Card { agents, ..card })
    }

    async fn worker(&self, card: &Card) -> Result<Worker> {
        let client = self.endpoint.connect(card.identity()?, false).await?;
        let slots = || FixedSizeSlotSupplier::new(card.jobs);
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots())
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(2))
            .local_activity_task_slot_supplier(slots())
            .nexus_task_slot_supplier(slots());
        let options = temporalio_sdk::WorkerOptions::new(card.task_queue())
            .register_activities(Steps(Arc::clone(&self.desk)))
            .tuner(tuner.build())
            // Each open poll of a worker that is cut off may swallow a step for one time-out.
            .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
            .max_heartbeat_throttle_interval(HEARTBEAT_EVERY);
        Worker::new(&self.runtime, client, options.build())
            .map_err(|error| self.endpoint.failure(&error))
    }

    /// Takes steps until `polling` is cancelled, and finishes them. A failure cancels it.
    async fn poll(&self, card: Card, mut worker: Worker, polling: CancellationToken) -> Result<()> {
        let agents = card.agents.iter().map(|agent| match agent.out {
            Some(out) => format!("{} ({out})", agent.name),
            None => agent.name.to_string(),
        });
        let offered: Vec<_> = agents.chain(["gates".into()]).collect();
        self.desk.observer.emit(format!("worker {} offers: {}", card.name, offered.join(", ")));
        let _guard = polling.clone().drop_guard();
        let shut_down = worker.shutdown_handle();
        let stop = async {
            polling.cancelled().await;
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            ended = worker.run() => ended.map_err(|error| self.endpoint.failure(&error)),
            never = stop => never,
        }
    }
}

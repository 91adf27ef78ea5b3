//! A step in the form in which it goes to a worker, and what comes back.

use std::time::Duration;

use async_trait::async_trait;
use px_agents::sandbox::Tightening;
use px_agents::{
    Access, AgentName, CancellationToken, EventKind, Observer, Offer, Offers, TurnOrder, TurnReport,
};
use px_git::{Checkout, CommitId, Repo, RepoPath, TreeId};
use serde::{Deserialize, Serialize};

use super::CensusTerms;
use crate::model::{Census, Event, Gate, GateRun};

/// Other machines that run agents and gates.
#[async_trait]
pub trait Workers: Offers {
    /// The job with this key that a px which was killed has left with the workers.
    fn begun(&self, repo: &Repo, key: JobKey) -> Option<Job>;

    /// Fails if only workers of another version meet `need`. Otherwise it says what is awaited.
    fn awaited(&self, need: &Need) -> px_agents::Result<String>;

    /// Has a worker do the job, or goes on with the one that was begun under its key. What a job
    /// that writes has done is then in the checkout. It gives `None` if no worker could finish it.
    async fn run(&self, request: Request<'_>) -> px_agents::Result<Option<Finished>>;
}

/// It is the same when the same command asks for the same step again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobKey(pub(crate) u64);

impl std::fmt::Display for JobKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A job, and where it comes from.
#[non_exhaustive]
pub struct Request<'a> {
    /// The user's repository.
    pub repo: &'a Repo,
    /// The checkout that the worker is to have a copy of.
    pub checkout: &'a Checkout,
    /// What the job is known by.
    pub key: JobKey,
    /// The job.
    pub job: Job,
    /// Commits that the job names, which the worker needs too.
    pub along: Vec<CommitId>,
    /// Hears what happens on the worker.
    pub observer: Observer<Happening>,
    /// Stops the job.
    pub cancel: &'a CancellationToken,
}

/// What a worker must have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// One of these agents, or any if there is no name.
    Agent(Vec<AgentName>),
    /// All of these labels.
    Labels(Vec<String>),
}

/// An agent's turn, or some gates.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub(crate) work: Work,
    pub(crate) set_up: Option<Command>,
    pub(crate) sandbox: Tightening,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Work {
    /// `folder` is where the checkout is on the machine that asks.
    Turn { order: Box<TurnOrder>, folder: String },
    Gates {
        gates: Vec<Command>,
        runs_all: bool,
        is_fresh: bool,
        labels: Vec<String>,
        #[serde(default)]
        census: CensusTerms,
        #[serde(default)]
        trusted: Vec<TreeId>,
    },
}

impl Job {
    /// What a worker must have to do it.
    pub fn need(&self) -> Need {
        match &self.work {
            Work::Turn { order, .. } => Need::Agent(vec![order.agent.clone()]),
            Work::Gates { labels, .. } => Need::Labels(labels.clone()),
        }
    }

    /// Whether what it does to the checkout is kept.
    pub fn writes(&self) -> bool {
        matches!(&self.work, Work::Turn { order, .. } if order.access != Access::ReadOnly)
    }

    /// Says that it goes on from the work of a try that was cut off.
    pub fn mark_cut_off(&mut self) {
        if let Work::Turn { order, .. } = &mut self.work {
            order.mark_cut_off();
        }
    }
}

/// A gate with its time limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Command {
    name: String,
    command: String,
    time_limit: Duration,
}

impl From<&Gate> for Command {
    fn from(gate: &Gate) -> Self {
        Self { name: gate.name.clone(), command: gate.command.clone(), time_limit: gate.time_limit }
    }
}

impl From<Command> for Gate {
    fn from(Command { name, command, time_limit }: Command) -> Self {
        Self { name, command, time_limit }
    }
}

/// Something that happens to a job. Its text is untrusted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Happening {
    /// The worker of this name has taken it.
    Taken(String),
    /// It waits for this.
    Waiting(String),
    /// Something happened to its agent.
    Agent(EventKind),
    /// A gate or a set-up command starts.
    Command(String),
    /// That printed a line.
    Output(String),
    /// The user should look at this.
    Warning(String),
}

impl Happening {
    /// Whether it is only a program's output.
    pub fn is_output(&self) -> bool {
        matches!(
            self,
            Self::Output(_) | Self::Agent(EventKind::Text(_) | EventKind::ToolCall { .. })
        )
    }

    pub(crate) fn of(event: Event) -> Option<Self> {
        match event {
            Event::CommandStarted { command } => Some(Self::Command(command)),
            Event::CommandOutput(line) => Some(Self::Output(line)),
            Event::Warning(text) => Some(Self::Warning(text)),
            _ => None,
        }
    }
}

/// What a worker says came of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Outcome(pub(crate) Said);

impl Outcome {
    /// Whether its agent turned out not to be logged in.
    pub fn is_logged_out(&self) -> bool {
        matches!(&self.0, Said::Turn { report, .. } if report.is_logged_out())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Said {
    /// `discarded` are the paths that an agent wrote to although it was only to read.
    Turn {
        report: TurnReport,
        discarded: Vec<RepoPath>,
    },
    Gates {
        tree: TreeId,
        runs: Vec<Run>,
    },
    SetUpFailed {
        output: String,
    },
    Error {
        problem: String,
        hint: Option<String>,
    },
}

/// A gate's run, with what is left out of its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Run {
    run: GateRun,
    elapsed: Duration,
    output: String,
    is_whole: bool,
    #[serde(default)]
    census: Census,
}

impl From<GateRun> for Run {
    fn from(run: GateRun) -> Self {
        let census = Census::clone(&run.census);
        Self {
            elapsed: run.elapsed,
            output: run.output.clone(),
            is_whole: run.is_whole,
            census,
            run,
        }
    }
}

impl From<Run> for GateRun {
    fn from(Run { run, elapsed, output, is_whole, census }: Run) -> Self {
        Self {
            elapsed,
            output: px_agents::text::printable(&output),
            is_whole,
            census: census.into(),
            cached: false,
            ..run
        }
    }
}

/// A job that a worker has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    pub(crate) worker: String,
    pub(crate) outcome: Outcome,
    /// The files that it was given.
    pub(crate) files: TreeId,
}

impl Finished {
    /// `files` are those that `worker` was given.
    pub fn new(worker: String, outcome: Outcome, files: TreeId) -> Self {
        Self { worker, outcome, files }
    }
}

/// How one worker stands.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkerStatus {
    /// Its name.
    pub name: String,
    /// Its version of px.
    pub version: String,
    /// The agents that are installed there.
    pub agents: Vec<Offer>,
    /// What gates may ask for.
    pub labels: Vec<String>,
    /// How many steps it runs at once.
    pub jobs: usize,
    /// How many it is running.
    pub busy: usize,
    /// Whether it only finishes those.
    pub draining: bool,
}

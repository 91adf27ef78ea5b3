//! A workspace whose agents and gates run on workers. Its checkout here only holds their work.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use px_agents::digest;
use px_agents::{
    Access, AgentName, EventKind, Observer, Recorder, Remote, Reply, Task, TurnOrder, TurnReport,
};
use px_git::{Checkout, CommitId, Pick, RepoPath, TreeId};
use regex::Regex;

use super::job::{Command, Finished, Happening, Job, JobKey, Need, Request, Said, Work, Workers};
use super::local::LocalWorkspace;
use super::{CommitAttempt, Workspace};
use crate::model::{AgentStep, Error, Event, Gate, GateRun, Result};

/// A word that may be a commit's id.
static ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b[0-9a-f]{7,64}\b").expect("the pattern is valid"));

/// How many of the ids in a prompt are looked up.
const MAX_IDS: usize = 256;

const PAUSE: Duration = Duration::from_millis(250);

/// The workers of a loop, and what its gates ask of them.
#[derive(Clone)]
pub(crate) struct Delegation {
    pub(crate) workers: Arc<dyn Workers>,
    pub(crate) labels: Vec<String>,
}

pub(super) struct RemoteWorkspace<'a> {
    pub(super) local: LocalWorkspace<'a>,
    pub(super) delegation: &'a Delegation,
    pub(super) set_up: Option<&'a Gate>,
    pub(super) is_fresh: bool,
    pub(super) trusted: &'a [TreeId],
    /// What read-only agents wrote on workers. It never reaches the checkout here.
    pub(super) discarded: Mutex<BTreeSet<RepoPath>>,
}

/// What a worker said in place of a result.
#[derive(Debug, thiserror::Error)]
enum WorkerError {
    #[error("on worker {worker}: {problem}")]
    Failed { worker: String, problem: String },
    #[error("worker {0} gave a result that is not for the step that it was given")]
    WrongResult(String),
}

impl WorkerError {
    fn of(worker: String, said: Said) -> px_agents::Error {
        let (error, hint) = match said {
            Said::Error { problem, hint } => (Self::Failed { worker, problem }, hint),
            Said::SetUpFailed { output } => {
                let problem = format!("the set-up command failed: {output}");
                (
                    Self::Failed { worker, problem },
                    Some("mend the command, then run px again".into()),
                )
            }
            Said::Turn { .. } | Said::Gates { .. } => (Self::WrongResult(worker), None),
        };
        px_agents::Error::Workers { source: error.into(), hint }
    }
}

impl RemoteWorkspace<'_> {
    async fn request(
        &self,
        key: JobKey,
        work: Work,
        along: Vec<CommitId>,
        agent: Option<Observer<EventKind>>,
    ) -> px_agents::Result<Option<Finished>> {
        let LocalWorkspace { repo, checkout, boundary, cancel, .. } = &self.local;
        let sandbox = boundary.map(|it| it.sandbox.tightening().clone()).unwrap_or_default();
        let job = Job { work, set_up: self.set_up.map(Command::from), sandbox };
        let events = self.local.observer.clone();
        let observer = Observer::new(move |happening| match (happening, &agent) {
            (Happening::Taken(worker), Some(agent)) => agent.emit(EventKind::OnWorker { worker }),
            (Happening::Taken(worker), None) => events.emit(Event::GatesOnWorker { worker }),
            (Happening::Agent(kind), Some(agent)) => agent.emit(kind),
            (Happening::Agent(_), None) => {}
            (Happening::Waiting(what), _) => events.emit(Event::WaitingForWorker { what }),
            (Happening::Command(command), _) => events.emit(Event::CommandStarted { command }),
            (Happening::Output(line), _) => events.emit(Event::CommandOutput(line)),
            (Happening::Warning(text), _) => events.emit(Event::Warning(text)),
        });
        let request = Request { repo, checkout, key, job, along, observer, cancel };
        self.delegation.workers.run(request).await
    }

    async fn gates(&self, gates: &[Gate], runs_all: bool) -> Result<Vec<GateRun>> {
        let tree = self.local.checkout.snapshot()?;
        let commands: Vec<_> = gates.iter().map(|gate| &gate.command).collect();
        let labels = self.delegation.labels.clone();
        let set_up = self.set_up.map(|gate| &gate.command);
        let census = self.local.census.clone();
        let key =
            JobKey(digest((tree, &commands, runs_all, self.is_fresh, &labels, set_up, &census)));
        let gates_sent = gates.iter().map(Command::from).collect();
        let work = Work::Gates {
            gates: gates_sent,
            runs_all,
            is_fresh: self.is_fresh,
            labels,
            census,
            trusted: self.trusted.to_vec(),
        };
        let Finished { worker, outcome, files, .. } = loop {
            if let Some(finished) = self.request(key, work.clone(), Vec::new(), None).await? {
                break finished;
            }
        };
        let runs: Vec<GateRun> = match outcome.0 {
            Said::Gates { tree: gated, runs } if gated == tree && files == tree => {
                runs.into_iter().map(GateRun::from).collect()
            }
            Said::SetUpFailed { output } => {
                return Err(Error::Setup { command: set_up.cloned().unwrap_or_default(), output });
            }
            said => return Err(WorkerError::of(worker, said).into()),
        };
        // No gate may be left out, unless one before it has failed.
        let is_whole = runs.len() == gates.len()
            || (!runs_all
                && runs.len() < gates.len()
                && runs.last().is_some_and(|run| !run.passed));
        if !is_whole || runs.iter().zip(&commands).any(|(run, command)| run.command != **command) {
            return Err(WorkerError::of(worker, Said::Gates { tree, runs: Vec::new() }).into());
        }
        let named = |(run, gate): (GateRun, &Gate)| {
            let run = GateRun { name: gate.name.clone(), worker: Some(worker.clone()), ..run };
            self.local.observer.emit(Event::GateFinished(run.clone()));
            run
        };
        Ok(runs.into_iter().zip(gates).map(named).collect())
    }

    fn discarded(&self) -> MutexGuard<'_, BTreeSet<RepoPath>> {
        self.discarded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn turns(&self, files: Option<TreeId>) -> Turns<'_> {
        Turns { workspace: self, files, awaited: Mutex::default() }
    }
}

/// The turns of one task.
struct Turns<'a> {
    workspace: &'a RemoteWorkspace<'a>,
    /// The files that it judges. A task that writes has none: its work is merged into what is there.
    files: Option<TreeId>,
    /// What the user was last told is awaited.
    awaited: Mutex<String>,
}

impl Turns<'_> {
    /// It leaves out what differs when a command is run again: the folder, the ids of commits that
    /// were made anew, and the note that a step goes on.
    fn key(&self, task: &Task) -> JobKey {
        let folder = task.dir.to_string_lossy();
        let prompt = task.prompt.replace(include_str!("../../prompts/resume.md"), "");
        let prompt = prompt.replace(&*folder, "");
        let vars = task
            .vars
            .iter()
            .map(|(name, value)| (name, value.to_string_lossy().replace(&*folder, "")));
        let vars: Vec<_> = vars.collect();
        let prompt = ID.replace_all(prompt.trim_end(), "");
        JobKey(digest((task.step, &task.transcripts, self.files, prompt, vars)))
    }

    fn commits_in(&self, order: &TurnOrder) -> Vec<CommitId> {
        let texts = order.vars.iter().map(|(_, value)| value).chain([&order.prompt]);
        let ids = texts.flat_map(|text| ID.find_iter(text)).take(MAX_IDS);
        let repo = self.workspace.local.repo;
        let mut commits: Vec<_> = ids.filter_map(|id| repo.commit_with_id(id.as_str())).collect();
        commits.sort();
        commits.dedup();
        commits
    }
}

#[async_trait]
impl Remote for Turns<'_> {
    fn begun_by(&self, task: &Task) -> Option<AgentName> {
        let RemoteWorkspace { delegation, local, .. } = self.workspace;
        match delegation.workers.begun(local.repo, self.key(task))?.work {
            Work::Turn { order, .. } => Some(order.agent),
            Work::Gates { .. } => None,
        }
    }

    async fn wait_for(&self, agents: &[AgentName]) -> px_agents::Result<()> {
        let RemoteWorkspace { delegation, local, .. } = self.workspace;
        let what = delegation.workers.awaited(&Need::Agent(agents.to_vec()))?;
        let before = std::mem::replace(
            &mut *self.awaited.lock().unwrap_or_else(PoisonError::into_inner),
            what.clone(),
        );
        if before != what {
            local.observer.emit(Event::WaitingForWorker { what });
        }
        let paused = local.cancel.run_until_cancelled(tokio::time::sleep(PAUSE)).await;
        paused.ok_or(px_agents::Error::Cancelled)
    }

    async fn turn(
        &self,
        task: &Task,
        mut order: TurnOrder,
        observer: Observer<EventKind>,
    ) -> px_agents::Result<Option<TurnReport>> {
        // Its commits are the user's, as they would be here.
        if let Ok([name, email]) = self.workspace.local.repo.user().map(|it| it.name_and_email()) {
            for role in ["AUTHOR", "COMMITTER"] {
                order.vars.push((format!("GIT_{role}_NAME"), name.clone()));
                order.vars.push((format!("GIT_{role}_EMAIL"), email.clone()));
            }
        }
        let along = self.commits_in(&order);
        let work = Work::Turn { order: order.into(), folder: task.dir.to_string_lossy().into() };
        let finished = self.workspace.request(self.key(task), work, along, Some(observer)).await?;
        let Some(Finished { worker, outcome, .. }) = finished else { return Ok(None) };
        let Said::Turn { report, discarded } = outcome.0 else {
            return Err(WorkerError::of(worker, outcome.0));
        };
        self.workspace.discarded().extend(discarded);
        Ok(Some(report))
    }
}

#[async_trait]
impl Workspace for RemoteWorkspace<'_> {
    fn path(&self) -> &Path {
        self.local.path()
    }

    fn load(&self, files: &Pick) -> Result<()> {
        self.local.load(files)
    }

    async fn wait_for_agent(&self, task: &Task) -> Result<()> {
        let launcher = self.local.launcher.ok_or(Error::NoLauncher)?;
        Ok(launcher.wait_for_an_offer(&self.turns(None), task).await?)
    }

    async fn run_agent(&self, step: AgentStep, record: Recorder<'_>) -> Result<Reply> {
        let launcher = self.local.launcher.ok_or(Error::NoLauncher)?;
        let task = step.in_folder(self.path());
        let files = (task.access == Access::ReadOnly).then(|| self.local.checkout.staged());
        Ok(launcher.run_through(&self.turns(files.transpose()?), &task, record).await?)
    }

    async fn take_turn(&self, order: TurnOrder) -> Result<TurnReport> {
        self.local.take_turn(order).await
    }

    async fn run_gate(&self, gate: &Gate) -> Result<GateRun> {
        Ok(self.gates(std::slice::from_ref(gate), true).await?.swap_remove(0))
    }

    async fn run_gates(&self, gates: &[Gate], runs_all: bool) -> Result<Vec<GateRun>> {
        match gates.is_empty() {
            true => Ok(Vec::new()),
            false => self.gates(gates, runs_all).await,
        }
    }

    /// The worker has no other checkout of the user's.
    fn ensure_tests_its_own(&self, _: &Gate) -> Result<()> {
        Ok(())
    }

    fn checkout(&self) -> &Checkout {
        self.local.checkout()
    }

    fn track_edits(&self, name: &str, base: CommitId, loaded: TreeId) -> Result<()> {
        self.local.track_edits(name, base, loaded)
    }

    fn save_edits(&self, name: &str) -> Result<TreeId> {
        self.local.save_edits(name)
    }

    fn written_since(&self, tree: TreeId) -> Result<Vec<RepoPath>> {
        let here = self.local.written_since(tree)?.into_iter().collect();
        Ok(self.discarded().union(&here).cloned().collect())
    }

    async fn run_set_up(&self, command: &Gate) -> Result<Duration> {
        self.local.run_set_up(command).await
    }

    async fn commit_with_hooks(&self, message: &str) -> Result<CommitAttempt> {
        self.local.commit_with_hooks(message).await
    }
}

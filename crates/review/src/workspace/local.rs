//! A workspace on this machine.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use px_agents::process::{Ending, Finished, Process, TAIL_BYTES};
use px_agents::sandbox::{Confinement, Denial};
use px_agents::store::FileError;
use px_agents::{
    Agent, CancellationToken, Clock, Environment, Launcher, Observer, Recorder, Reply, Task,
    TurnOrder, TurnReport,
};
use px_git::{Checkout, CommitId, Pick, Repo, RepoPath, TreeId};

use super::census::{CensusTaker, CensusTerms};
use super::confined::{ConfinedStep, Runs};
use super::other_checkouts::OtherCheckouts;
use super::ports::Ports;
use super::{Boundary, CommitAttempt, Lease, Purpose, Workspace, builds, cargo_config, saved_work};
use crate::model::{AgentStep, Error, Event, Gate, GateRun, Result};

/// Commits with the git in `$0`. Git writes the message's file once `pre-commit` has passed, so that
/// shows which hook refused.
const COMMIT: &str = r#"exec 2>&1
file=$("$0" rev-parse --git-path COMMIT_EDITMSG) && rm -f "$file"
"$0" commit --quiet --no-gpg-sign --allow-empty --cleanup=whitespace --file=- && exit
if [ -e "$file" ]; then exit 3; else exit 1; fi"#;
const MESSAGE_REFUSED: Ending = Ending::Exited(3);

pub(super) struct LocalWorkspace<'a> {
    pub(super) checkout: Checkout,
    /// Absent where the checkout is someone's own, and so outlasts px.
    pub(super) lease: Option<Lease>,
    pub(super) launcher: Option<&'a Launcher>,
    pub(super) env: &'a Environment,
    pub(super) cancel: &'a CancellationToken,
    pub(super) observer: &'a Observer<Event>,
    /// The user's repository. A checkout for reading has another.
    pub(super) repo: &'a Repo,
    pub(super) boundary: Option<&'a Boundary>,
    pub(super) locks: PathBuf,
    pub(super) clock: &'a Clock,
    pub(super) census: &'a CensusTerms,
}

impl LocalWorkspace<'_> {
    /// Awaits `run` within the boundary. It is given the variables that the step is to have.
    async fn confined<T, F: Future<Output = Result<T>>>(
        &self,
        runs: Runs,
        run: impl FnOnce(Option<Confinement>, Vec<(String, OsString)>) -> F,
    ) -> Result<T> {
        let Self { repo, checkout, clock, observer, .. } = self;
        let begin = |boundary| ConfinedStep::begin(boundary, repo, checkout, runs, clock, observer);
        let step = self.boundary.map(begin).transpose()?;
        let mut confinement = step.as_ref().map(|step| step.confinement.clone());
        let ports = Ports::take(&self.locks);
        let of_ports = ports.iter().flat_map(Ports::vars);
        let mut vars: Vec<_> = of_ports.map(|(name, value)| (name.into(), value.into())).collect();
        // The user's own checkout keeps the build folder that the user gave it.
        if let Some(folder) = checkout
            .is_untrusted()
            .then(|| cargo_config::own_build_folder(checkout, self.env))
            .flatten()
        {
            std::fs::create_dir_all(&folder).map_err(FileError::io(&folder))?;
            vars.extend(
                cargo_config::BUILD_VARIABLES.map(|name| (name.into(), folder.clone().into())),
            );
            confinement.iter_mut().for_each(|confinement| confinement.own.push(folder.clone()));
        }
        builds::note_seen(repo, checkout);
        let making = checkout.is_untrusted().then(|| checkout.making());
        let outcome = run(confinement, vars).await;
        drop(making);
        step.map_or(Ok(()), ConfinedStep::end)?;
        builds::note_seen(repo, checkout);
        outcome
    }

    async fn execute(
        &self,
        gate: &Gate,
        runs: Runs,
        others: &OtherCheckouts,
        mut census: Option<&mut CensusTaker>,
    ) -> Result<Finished> {
        let run = async |mut confinement: Option<Confinement>, vars: Vec<_>| {
            let vars = vars.into_iter().chain(others.vars.iter().cloned());
            let mut env = vars.fold(self.env.clone(), |env, (name, value)| env.with(name, value));
            if let Some(census) = &census {
                env = census.ask(env, self.census);
                confinement.iter_mut().for_each(|it| it.own.push(census.folder.clone()));
            }
            let mut temp = None;
            match confinement.as_mut().filter(|it| it.mechanism.is_some()) {
                Some(confinement) => confinement.stand_ins.extend(others.stand_ins.clone()),
                None => {
                    let folder = self.env.temp_dir();
                    let made = tempfile::Builder::new().prefix("px-").tempdir_in(folder);
                    env = env
                        .with("TMPDIR", temp.insert(made.map_err(FileError::io(folder))?).path());
                }
            }
            let is_shown = |line: &str| census.as_mut().is_none_or(|census| census.hear(line));
            gate.execute(self.path(), &env, confinement, self.cancel, self.observer, is_shown).await
        };
        self.confined(runs, run).await
    }

    /// Runs `process` on the user's terminal, confined as a step of `agent` is.
    pub(super) async fn attend(&self, mut process: Process, agent: Option<&Agent>) -> Result<()> {
        let run = |confinement: Option<Confinement>, vars: Vec<_>| async move {
            process.confinement = confinement.map(|mut confinement| match agent {
                Some(agent) => agent.needing(confinement),
                None => {
                    confinement.readable.append(&mut confinement.for_agents);
                    confinement
                }
            });
            process.env =
                vars.into_iter().fold(process.env, |env, (name, value)| env.with(name, value));
            let program = process.program.clone();
            Ok(process.run_on_terminal().await.map_err(FileError::io(&program))?)
        };
        self.confined(Runs::Agent, run).await.map(drop)
    }

    /// A gate's command, and the scripts that it runs.
    fn text_of(&self, gate: &Gate) -> Result<String> {
        let repo = self.checkout.repo();
        let tree = repo.tree_of(self.checkout.head()?)?;
        let mut text = gate.command.clone();
        for script in gate.scripts(repo, tree)? {
            let content =
                repo.entry(tree, &script)?.map(|it| repo.bounded_content(it)).transpose()?;
            text.extend(["\n", &String::from_utf8_lossy(&content.unwrap_or_default())]);
        }
        Ok(text)
    }

    fn other_checkouts(&self, gate: &Gate) -> Result<OtherCheckouts> {
        let Some(boundary) = self.boundary else { return Ok(OtherCheckouts::default()) };
        let text = self.text_of(gate)?;
        let others = OtherCheckouts::of(self.repo, self.path(), &boundary.users, &text, self.env)?;
        let warn = |text| self.observer.emit(Event::Warning(text));
        match others.open_way {
            Some((code, way)) if boundary.sandbox.confinement(warn)?.mechanism.is_none() => {
                Err(Error::TestsOtherCheckout { command: gate.command.clone(), code, way })
            }
            _ => Ok(others),
        }
    }
}

#[async_trait]
impl Workspace for LocalWorkspace<'_> {
    fn path(&self) -> &Path {
        self.checkout.path()
    }

    fn load(&self, files: &Pick) -> Result<()> {
        match files {
            Pick::Clean(tree) => self.checkout.discard_and_load(*tree)?,
            Pick::Conflict(conflict) => self.checkout.discard_and_load_conflict(conflict)?,
        }
        if self.lease.as_ref().is_some_and(Lease::is_prepared) {
            // A submodule in conflict cannot be checked out. The change keeps its commit regardless.
            if let Err(error) = self.checkout.update_submodules() {
                tracing::debug!(%error, "the submodules stay as they were");
            }
        }
        Ok(())
    }

    async fn run_agent(&self, step: AgentStep, record: Recorder<'_>) -> Result<Reply> {
        let launcher = self.launcher.ok_or(Error::NoLauncher)?;
        let mut task = step.in_folder(self.path());
        // An agent's own runs of the tests should see its work too. Its programs stay the user's.
        let others =
            |it: &Boundary| OtherCheckouts::of(self.repo, self.path(), &it.users, "", self.env);
        let others = self.boundary.map(others).transpose()?.unwrap_or_default();
        task.vars.extend(others.vars.into_iter().filter(|(name, _)| name != "PATH"));
        let run = |confinement, vars| async move {
            task.confinement = confinement;
            task.vars.extend(vars);
            Ok(launcher.run_recording(&task, record).await?)
        };
        self.confined(Runs::Agent, run).await
    }

    async fn take_turn(&self, order: TurnOrder) -> Result<TurnReport> {
        let launcher = self.launcher.ok_or(Error::NoLauncher)?;
        let mut task = Task::new(order.step, self.path(), String::new());
        let run = |confinement, vars| async move {
            task.confinement = confinement;
            task.vars = vars;
            Ok(launcher.take_turn(order, task).await?)
        };
        self.confined(Runs::Agent, run).await
    }

    async fn run_gate(&self, gate: &Gate) -> Result<GateRun> {
        let others = self.other_checkouts(gate)?;
        let is_gating = self.lease.as_ref().is_some_and(|it| it.purpose() == Purpose::Gating);
        let taker = is_gating.then(|| CensusTaker::begin(&self.checkout, self.census));
        let mut taker = taker.transpose()?;
        let mut finished = match self.execute(gate, Runs::Gate, &others, taker.as_mut()).await {
            Err(Error::Agent(px_agents::Error::Denied { denial: Denial::Read(code), .. }))
                if others.stand_ins.keys().any(|hidden| code.starts_with(hidden)) =>
            {
                let way = others.open_way.map_or("a path that leads there".into(), |(_, way)| way);
                return Err(Error::TestsOtherCheckout { command: gate.command.clone(), code, way });
            }
            finished => finished?,
        };
        let (census, output) = taker.map(CensusTaker::finish).unwrap_or_default();
        let is_whole = finished.stdout.len() < TAIL_BYTES;
        finished.stdout = output.unwrap_or(finished.stdout);
        let run = GateRun { is_whole, ..gate.report(&finished) }.with_census(census);
        self.observer.emit(Event::GateFinished(run.clone()));
        Ok(run)
    }

    fn ensure_tests_its_own(&self, gate: &Gate) -> Result<()> {
        self.other_checkouts(gate).map(drop)
    }

    fn checkout(&self) -> &Checkout {
        &self.checkout
    }

    async fn run_set_up(&self, command: &Gate) -> Result<Duration> {
        let finished = self.execute(command, Runs::Other, &OtherCheckouts::default(), None).await?;
        command.ensure_set_up(&finished).map(|()| finished.elapsed)
    }

    fn track_edits(&self, name: &str, base: CommitId, loaded: TreeId) -> Result<()> {
        saved_work::begin(&self.checkout, name, base, loaded)
    }

    fn save_edits(&self, name: &str) -> Result<TreeId> {
        saved_work::save(&self.checkout, name)
    }

    fn written_since(&self, tree: TreeId) -> Result<Vec<RepoPath>> {
        let changes = self.checkout.repo().changes(tree, self.checkout.snapshot()?)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    async fn commit_with_hooks(&self, message: &str) -> Result<CommitAttempt> {
        let git = self.env.find_program("git", self.path()).ok_or(px_git::Error::GitMissing)?;
        let mut process =
            Process::new(px_os::SHELL, self.path(), self.env).args(["-c", COMMIT]).args([git]);
        process.input = message.into();
        let run = |confinement, vars: Vec<_>| async move {
            process.confinement = confinement;
            process.env =
                vars.into_iter().fold(process.env, |env, (name, value)| env.with(name, value));
            Ok(process.run(self.cancel, |_| {}).await.map_err(FileError::io(self.path()))?)
        };
        match self.confined(Runs::Other, run).await? {
            Finished { ending: Ending::Cancelled, .. } => Err(px_agents::Error::Cancelled.into()),
            Finished { denial: Some(denial), .. } => {
                Err(px_agents::Error::Denied { who: "a commit hook".into(), denial }.into())
            }
            Finished { ending: MESSAGE_REFUSED, stdout, .. } => {
                Ok(CommitAttempt::MessageRefused(stdout))
            }
            Finished { ending, stdout, .. } if !ending.is_success() => {
                Ok(CommitAttempt::FilesRefused(stdout))
            }
            _ => Ok(CommitAttempt::Made(self.checkout.head()?)),
        }
    }
}

//! A workspace on this machine.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use px_agents::process::{Ending, Finished, Process};
use px_agents::sandbox::Confinement;
use px_agents::store::FileError;
use px_agents::{CancellationToken, Clock, Environment, Launcher, Observer, Recorder, Reply};
use px_git::{Checkout, CommitId, Pick, Repo, RepoPath, TreeId};

use super::confined::{ConfinedStep, Runs};
use super::{Boundary, Lease, Workspace, saved_work};
use crate::{AgentStep, Error, Event, Gate, GateRun, Result};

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
    pub(super) caches: PathBuf,
    pub(super) clock: &'a Clock,
}

impl LocalWorkspace<'_> {
    /// Awaits `run` within the boundary. Also says whether the commits that it made were kept.
    async fn confined<T, F: Future<Output = Result<T>>>(
        &self,
        runs: Runs,
        run: impl FnOnce(Option<Confinement>) -> F,
    ) -> Result<(T, bool)> {
        let Self { repo, checkout, caches, clock, observer, .. } = self;
        let begin =
            |boundary| ConfinedStep::begin(boundary, repo, checkout, caches, runs, clock, observer);
        let step = self.boundary.map(begin).transpose()?;
        let outcome = run(step.as_ref().map(|step| step.confinement.clone())).await;
        let has_commits = step.map_or(Ok(true), ConfinedStep::end)?;
        Ok((outcome?, has_commits))
    }

    async fn execute(&self, gate: &Gate, runs: Runs) -> Result<Finished> {
        let run = |confinement| {
            gate.execute(self.path(), self.env, confinement, self.cancel, self.observer)
        };
        Ok(self.confined(runs, run).await?.0)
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
        let run = |confinement| async move {
            task.confinement = confinement;
            Ok(launcher.run_recording(&task, record).await?)
        };
        let (mut reply, has_commits) = self.confined(Runs::Agent, run).await?;
        reply.commits &= has_commits;
        Ok(reply)
    }

    async fn run_gate(&self, gate: &Gate) -> Result<GateRun> {
        Ok(gate.report(&self.execute(gate, Runs::Gate).await?, self.observer))
    }

    async fn run_set_up(&self, command: &Gate) -> Result<()> {
        command.ensure_set_up(&self.execute(command, Runs::Other).await?)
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

    async fn commit_with_hooks(&self, message: &str) -> Result<CommitId> {
        let git = self.env.find_program("git", self.path()).ok_or(px_git::Error::GitMissing)?;
        let words = "commit --quiet --no-gpg-sign --cleanup=whitespace --file=-";
        let mut process = Process::new(git, self.path(), self.env).args(words.split(' '));
        process.input = message.into();
        let run = |confinement| async move {
            process.confinement = confinement;
            Ok(process.run(self.cancel, |_| {}).await.map_err(FileError::io(self.path()))?)
        };
        match self.confined(Runs::Other, run).await?.0 {
            Finished { ending: Ending::Cancelled, .. } => Err(px_agents::Error::Cancelled.into()),
            Finished { denial: Some(denial), .. } => {
                Err(px_agents::Error::Denied { who: "a commit hook".into(), denial }.into())
            }
            Finished { ending, stdout, stderr, .. } if !ending.is_success() => {
                let said =
                    [stderr, stdout, ending.to_string()].into_iter().find(|it| !it.is_empty());
                let output = said.unwrap_or_default().trim().to_owned();
                Err(px_git::Error::Git { command: words.into(), output }.into())
            }
            _ => Ok(self.checkout.head()?),
        }
    }
}

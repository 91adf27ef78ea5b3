//! A workspace on this machine.

use std::path::Path;

use async_trait::async_trait;
use px_agents::{CancellationToken, Environment, Launcher, Observer, Recorder, Reply};
use px_git::{Checkout, CommitId, Pick, RepoPath, TreeId};

use super::{Lease, Workspace, saved_work};
use crate::{AgentStep, Error, Event, Gate, GateRun, Result};

pub(super) struct LocalWorkspace<'a> {
    pub(super) checkout: Checkout,
    /// Absent where the checkout is someone's own, and so outlasts px.
    pub(super) lease: Option<Lease>,
    pub(super) launcher: Option<&'a Launcher>,
    pub(super) env: &'a Environment,
    pub(super) cancel: &'a CancellationToken,
    pub(super) observer: &'a Observer<Event>,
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
        Ok(launcher.run_recording(&step.in_folder(self.path()), record).await?)
    }

    async fn run_gate(&self, gate: &Gate) -> Result<GateRun> {
        gate.run(self.path(), self.env, self.cancel, self.observer).await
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

    fn commit_with_hooks(&self, message: &str) -> Result<CommitId> {
        Ok(self.checkout.commit_with_hooks(message)?)
    }
}

//! Getting a workspace for each kind of work.

use px_agents::{CancellationToken, Clock, Environment, Launcher, Observer};
use px_git::{Checkout, CommitId, Repo};

use super::local::LocalWorkspace;
use super::{Boundary, Lease, Preparation, Purpose, Scratch, Workspace};
use crate::{Error, Event, Result};

#[derive(Clone)]
pub(crate) struct Workspaces {
    pub(crate) repo: Repo,
    pub(crate) scratch: Scratch,
    pub(crate) launcher: Option<Launcher>,
    /// The environment of gates and set-up commands.
    pub(crate) env: Environment,
    pub(crate) cancel: CancellationToken,
    pub(crate) observer: Observer<Event>,
    pub(crate) preparation: Preparation,
    /// Whether gates get a new checkout each time, in place of one with warm build caches.
    pub(crate) fresh_for_gates: bool,
    pub(crate) boundary: Option<Boundary>,
    pub(crate) clock: Clock,
}

impl Workspaces {
    pub(crate) fn launcher(&self) -> Result<&Launcher> {
        self.launcher.as_ref().ok_or(Error::NoLauncher)
    }

    pub(crate) fn ensure_not_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(px_agents::Error::Cancelled.into()) } else { Ok(()) }
    }

    /// A throwaway checkout of `commit` with a repository of its own.
    pub(crate) fn for_reading(&self, commit: CommitId) -> Result<Box<dyn Workspace + '_>> {
        Ok(self.leased(self.scratch.lease(Purpose::Reading, commit)?))
    }

    /// A throwaway checkout of `commit` that is ready to build in.
    pub(crate) async fn for_building(&self, commit: CommitId) -> Result<Box<dyn Workspace + '_>> {
        Ok(self.leased(self.prepared_lease(Purpose::Building, commit).await?))
    }

    /// Like [`Self::for_building`], in a checkout that is never given to an agent.
    pub(crate) async fn for_gates(&self, commit: CommitId) -> Result<Box<dyn Workspace + '_>> {
        if self.fresh_for_gates {
            self.scratch.discard_idle(Purpose::Gating);
        }
        Ok(self.leased(self.prepared_lease(Purpose::Gating, commit).await?))
    }

    /// A checkout that is someone's own, as it stands.
    pub(crate) fn existing(&self, checkout: &Checkout) -> Box<dyn Workspace + '_> {
        self.local(checkout.clone(), None, Purpose::Building)
    }

    pub(crate) async fn prepare(&self, checkout: &Checkout) -> Result<()> {
        self.preparation.apply_in(&*self.existing(checkout), checkout).await
    }

    pub(crate) async fn prepared_lease(&self, purpose: Purpose, commit: CommitId) -> Result<Lease> {
        let mut lease = self.scratch.lease(purpose, commit)?;
        if lease.is_prepared() {
            lease.checkout().update_submodules()?;
        } else {
            let workspace = self.local(lease.checkout().clone(), None, purpose);
            self.preparation.apply_in(&*workspace, lease.checkout()).await?;
            if self.preparation.command.is_some() {
                lease.checkout().discard_and_detach(commit)?;
            }
            lease.mark_prepared();
        }
        Ok(lease)
    }

    fn leased(&self, lease: Lease) -> Box<dyn Workspace + '_> {
        let purpose = lease.purpose();
        self.local(lease.checkout().clone(), Some(lease), purpose)
    }

    fn local(
        &self,
        checkout: Checkout,
        lease: Option<Lease>,
        purpose: Purpose,
    ) -> Box<dyn Workspace + '_> {
        Box::new(LocalWorkspace {
            checkout,
            lease,
            launcher: self.launcher.as_ref(),
            env: &self.env,
            cancel: &self.cancel,
            observer: &self.observer,
            repo: &self.repo,
            boundary: self.boundary.as_ref(),
            caches: self.scratch.caches_for(purpose),
            clock: &self.clock,
        })
    }
}

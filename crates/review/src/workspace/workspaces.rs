//! Getting a workspace for each kind of work.

use std::sync::{Arc, Mutex};

use px_agents::process::Process;
use px_agents::sandbox::secrets::Secret;
use px_agents::{Agent, CancellationToken, Clock, Environment, Launcher, Observer};
use px_git::{Checkout, CommitId, Repo, TreeId};

use super::local::LocalWorkspace;
use super::preparation::Site;
use super::remote::RemoteWorkspace;
use super::{
    Boundary, CensusTerms, Delegation, Lease, Preparation, Purpose, Renewal, Scratch, Workspace,
};
use crate::model::{Error, Event, Result};

/// How far back in the history of a base its trees are looked for.
const TRUSTED_COMMITS: usize = 50;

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
    /// Whether a gate that has passed on a tree need not run on it again.
    pub(crate) reuses_passes: bool,
    pub(crate) boundary: Option<Boundary>,
    pub(crate) clock: Clock,
    /// Set where agents and gates run on workers.
    pub(crate) delegation: Option<Delegation>,
    pub(crate) census: CensusTerms,
    /// The trees that the user has accepted. Gates may start from what was built for those.
    pub(crate) trusted: Arc<[TreeId]>,
}

impl Workspaces {
    pub(crate) fn launcher(&self) -> Result<&Launcher> {
        self.launcher.as_ref().ok_or(Error::NoLauncher)
    }

    /// For what must happen on this machine: the user's hooks, a person's edits, generated files.
    pub(crate) fn here(&self) -> Self {
        Self { delegation: None, ..self.clone() }
    }

    /// For the gates of `base`, and of changes to it.
    pub(crate) fn building_on(&self, base: CommitId) -> Self {
        let parent = |commit: &px_git::Commit| self.repo.commit(*commit.parents.first()?).ok();
        let history = std::iter::successors(self.repo.commit(base).ok(), parent);
        Self { trusted: history.take(TRUSTED_COMMITS).map(|it| it.tree).collect(), ..self.clone() }
    }

    pub(crate) fn operator_s_secrets(&self) -> Vec<Secret> {
        self.boundary.iter().flat_map(|it| it.sandbox.secrets()).collect()
    }

    pub(crate) fn ensure_not_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(px_agents::Error::Cancelled.into()) } else { Ok(()) }
    }

    /// A throwaway checkout of `commit` with a repository of its own.
    pub(crate) fn for_reading(&self, commit: CommitId) -> Result<Box<dyn Workspace + '_>> {
        Ok(self.leased(self.scratch.lease(Purpose::Reading, commit)?))
    }

    /// Like [`Self::for_reading`], and ready to build in if it can be made so.
    pub(crate) async fn for_reviewing(
        &self,
        base: CommitId,
        commit: CommitId,
    ) -> Result<Box<dyn Workspace + '_>> {
        if self.preparation.is_empty() || self.delegation.is_some() {
            return self.for_reading(commit);
        }
        // As in the author's worktree, so that it can have a copy of what was made there.
        let mut lease = self.scratch.lease(Purpose::Reading, base)?;
        let mut prepared = self.renew(&mut lease, Renewal::ForSettings).await;
        lease.checkout().discard_and_detach(commit)?;
        if prepared.is_ok() {
            prepared = self.renew(&mut lease, Renewal::ForFiles).await;
        }
        if let Err(error) = prepared {
            self.ensure_not_cancelled()?;
            lease.checkout().discard_and_detach(commit)?;
            self.observer
                .emit(Event::Warning(format!("the reviewer's checkout is not set up: {error}")));
        }
        Ok(self.leased(lease))
    }

    /// A throwaway checkout of `commit` that is ready to build in.
    pub(crate) async fn for_building(&self, commit: CommitId) -> Result<Box<dyn Workspace + '_>> {
        Ok(self.leased(self.prepared_lease(Purpose::Building, commit).await?))
    }

    /// Like [`Self::for_building`], and prepared on this machine even where steps run on workers.
    pub(crate) async fn for_a_person(&self, commit: CommitId) -> Result<Box<dyn Workspace + '_>> {
        Ok(self.leased(self.here().prepared_lease(Purpose::Building, commit).await?))
    }

    /// A checkout of `commit` that is not prepared, and that nothing will use afterwards.
    pub(crate) fn for_fetching(&self, commit: CommitId) -> Result<Lease> {
        let mut lease = self.scratch.lease(Purpose::Gating, commit)?;
        lease.spoil();
        Ok(lease)
    }

    /// A checkout that is someone's own, as it stands.
    pub(crate) fn existing(&self, checkout: &Checkout) -> Box<dyn Workspace + '_> {
        self.around(checkout.clone(), None)
    }

    /// Prepares `checkout` unless it is ready, and says whether it had to.
    pub(crate) async fn prepare(
        &self,
        checkout: &Checkout,
        purpose: Purpose,
        renewal: Renewal,
    ) -> Result<bool> {
        // A worker prepares its own.
        if self.delegation.is_some() || !self.preparation.is_due(checkout, renewal)? {
            return Ok(false);
        }
        let is_users = |boundary: &Boundary| {
            let heads = checkout.head().ok().zip(self.repo.checkout(&boundary.users).head().ok());
            heads.is_some_and(|(own, users)| self.repo.is_ancestor(own, users).unwrap_or(false))
        };
        let must_be_new = purpose == Purpose::Gating && self.fresh_for_gates;
        let site = Site {
            workspace: &*self.around(checkout.clone(), None),
            checkout,
            products: (!must_be_new).then(|| self.scratch.products()),
            is_users: self.preparation.command.is_some()
                && self.boundary.as_ref().is_some_and(is_users),
            home: self.boundary.as_ref().map(|it| it.sandbox.home(checkout.path())),
            observer: &self.observer,
        };
        self.preparation.apply_in(site).await.map(|()| true)
    }

    pub(crate) async fn prepared_lease(&self, purpose: Purpose, commit: CommitId) -> Result<Lease> {
        let mut lease = self.scratch.lease(purpose, commit)?;
        if lease.is_prepared() {
            lease.checkout().update_submodules()?;
        }
        self.renew(&mut lease, Renewal::ForFiles).await?;
        Ok(lease)
    }

    /// Says whether it had to be prepared.
    pub(super) async fn renew(&self, lease: &mut Lease, renewal: Renewal) -> Result<bool> {
        let commit = lease.checkout().head()?;
        let was_due = self.prepare(lease.checkout(), lease.purpose(), renewal).await?;
        if was_due {
            if self.preparation.command.is_some() {
                lease.checkout().discard_and_detach(commit)?;
            }
            lease.mark_prepared()?;
        }
        Ok(was_due)
    }

    pub(crate) fn leased(&self, lease: Lease) -> Box<dyn Workspace + '_> {
        self.around(lease.checkout().clone(), Some(lease))
    }

    /// Runs `process` in someone's own `checkout`, on the user's terminal.
    pub(crate) async fn attend(
        &self,
        checkout: &Checkout,
        process: Process,
        agent: Option<&Agent>,
    ) -> Result<()> {
        self.local(checkout.clone(), None).attend(process, agent).await
    }

    fn local(&self, checkout: Checkout, lease: Option<Lease>) -> LocalWorkspace<'_> {
        LocalWorkspace {
            checkout,
            lease,
            launcher: self.launcher.as_ref(),
            env: &self.env,
            cancel: &self.cancel,
            observer: &self.observer,
            repo: &self.repo,
            boundary: self.boundary.as_ref(),
            locks: self.scratch.locks(),
            clock: &self.clock,
            census: &self.census,
        }
    }

    fn around(&self, checkout: Checkout, lease: Option<Lease>) -> Box<dyn Workspace + '_> {
        let local = self.local(checkout, lease);
        let Some(delegation) = &self.delegation else { return Box::new(local) };
        let set_up = self.preparation.command.as_ref();
        let is_fresh = self.fresh_for_gates;
        Box::new(RemoteWorkspace {
            local,
            delegation,
            set_up,
            is_fresh,
            trusted: &self.trusted,
            discarded: Mutex::default(),
        })
    }
}

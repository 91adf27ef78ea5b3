//! What happens around every process that runs a candidate's code or a model's commands.

use std::path::PathBuf;

use px_agents::sandbox::{Confinement, Mechanism, secrets};
use px_agents::{Clock, Observer, Sandbox};
use px_git::{Checkout, PRIVATE_REPO_VARIABLE, PrivateRepo, Repo, SeenBy};

use super::watch::Watch;
use crate::model::{Error, Event, Result};

/// The sandbox of a loop, and the user's own checkout.
#[derive(Clone)]
pub(crate) struct Boundary {
    pub(crate) sandbox: Sandbox,
    pub(crate) users: PathBuf,
}

/// What a step runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runs {
    Agent,
    Gate,
    /// A set-up command or a hook.
    Other,
}

/// One step, from before its process starts until after that has ended. Dropping it takes the
/// checkout back too.
pub(super) struct ConfinedStep<'a> {
    pub(super) confinement: Confinement,
    private_repo: Option<PrivateRepo>,
    watch: Watch,
    clock: &'a Clock,
    observer: &'a Observer<Event>,
}

impl<'a> ConfinedStep<'a> {
    pub(super) fn begin(
        boundary: &Boundary,
        repo: &Repo,
        checkout: &Checkout,
        runs: Runs,
        clock: &'a Clock,
        observer: &'a Observer<Event>,
    ) -> Result<Self> {
        let mut confinement =
            boundary.sandbox.confinement(|text| observer.emit(Event::Warning(text)))?;
        let is_off = confinement.mechanism.is_none();
        // It takes a `git status` before and after, so it is left out where it can show nothing.
        let watch = Watch::begin(repo, (is_off && runs == Runs::Agent).then_some(&boundary.users))?;
        if runs != Runs::Gate {
            confinement = confinement.not_for_a_gate();
        }
        let mut private_repo = None;
        if !is_off {
            if !checkout.can_have_private_repo() {
                return Err(Error::NotItsOwnCheckout(checkout.path().to_owned()));
            }
            confinement.protected.extend(repo.controlling_paths()?);
            // Only bubblewrap can show a step another file than the user sees.
            let can_mount = matches!(confinement.mechanism, Some(Mechanism::Bubblewrap(_)));
            let seen_by = if can_mount { SeenBy::Step } else { SeenBy::Everyone };
            let private_repo = private_repo.insert(checkout.make_private_repo(
                seen_by,
                without_secret,
                &clock.now(),
            )?);
            confinement
                .stand_ins
                .extend(private_repo.pointers()?.into_iter().filter(|_| can_mount));
            confinement.users_checkout = Some(boundary.users.clone());
            confinement.own = private_repo.git_dirs()?;
            confinement.readable = private_repo.shared_paths()?;
            confinement.for_agents.extend(private_repo.paths_for_px());
            confinement
                .home_files
                .push((".gitconfig".into(), private_repo.settings.global.clone().into()));
            let private = confinement.own.first().cloned();
            confinement.vars.extend(private.map(|dir| (PRIVATE_REPO_VARIABLE, dir.into())));
        }
        Ok(Self { confinement, private_repo, watch, clock, observer })
    }

    pub(super) fn end(mut self) -> Result<()> {
        self.take_back()?;
        let changes = self.watch.unexplained()?;
        if !changes.is_empty() {
            self.warn(format!("while an agent or a gate ran, {}", changes.join(", and ")));
        }
        self.watch.stray_edits().into_iter().for_each(|text| self.warn(text));
        Ok(())
    }

    fn take_back(&mut self) -> Result<()> {
        let Some(private_repo) = self.private_repo.take() else { return Ok(()) };
        let returned = private_repo.end(&self.clock.now())?;
        for name in returned.set_aside {
            self.warn(format!("work that a step left outside its branch is kept as {name}"));
        }
        if let Some(error) = &returned.commits_lost {
            self.warn(format!("a step's files are kept, but not its commits: {error}"));
        }
        Ok(())
    }

    fn warn(&self, text: String) {
        self.observer.emit(Event::Warning(text));
    }
}

fn without_secret(name: &str, value: &str) -> Option<(String, String)> {
    // The middle of a name is a branch's, a remote's or an address.
    let ends = [name.split('.').next(), name.rsplit('.').next()];
    let is_secret = ends.into_iter().flatten().any(secrets::is_secret_name);
    let harmless = |text| secrets::without_logins(text).into_owned();
    (!is_secret).then(|| (harmless(name), harmless(value)))
}

impl Drop for ConfinedStep<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.take_back() {
            tracing::warn!(%error, "a checkout keeps its private repository until it is used again");
        }
    }
}

//! What happens around every process that runs a candidate's code or a model's commands.

use std::path::{Path, PathBuf};

use px_agents::sandbox::{Confinement, Level};
use px_agents::{Clock, Observer, Sandbox};
use px_git::{Checkout, LOAN_VARIABLE, Loan, Repo};

use super::watch::Watch;
use crate::{Error, Event, Result};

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
    loan: Option<Loan>,
    watch: Watch,
    clock: &'a Clock,
    observer: &'a Observer<Event>,
}

impl<'a> ConfinedStep<'a> {
    /// `caches` names the build caches that it gets under `strict`.
    pub(super) fn begin(
        boundary: &Boundary,
        repo: &Repo,
        checkout: &Checkout,
        caches: &Path,
        runs: Runs,
        clock: &'a Clock,
        observer: &'a Observer<Event>,
    ) -> Result<Self> {
        let mut confinement =
            boundary.sandbox.confinement(|text| observer.emit(Event::Warning(text)))?;
        let is_open = confinement.mechanism.is_none();
        let is_off = confinement.settings.level == Level::Off;
        // It takes a `git status` before and after, so it is left out where it can show nothing.
        let may_stray = is_open && (!is_off || runs == Runs::Agent);
        let watch = Watch::begin(repo, may_stray.then_some(&boundary.users))?;
        if runs != Runs::Gate {
            confinement = confinement.without_limits();
        }
        let mut loan = None;
        if !is_off {
            if !checkout.can_be_lent() {
                return Err(Error::NotItsOwnCheckout(checkout.path().to_owned()));
            }
            confinement.protected.extend(repo.controlling_paths()?);
            confinement.caches.push(caches);
            confinement.own = loan.insert(checkout.lend(&clock.now())?).git_dirs()?;
            let private = confinement.own.first().cloned();
            confinement.vars.extend(private.map(|dir| (LOAN_VARIABLE, dir.into())));
            confinement.vars.extend(is_open.then(|| ("GIT_REFLOG_ACTION", (&watch.mark).into())));
        }
        Ok(Self { confinement, loan, watch, clock, observer })
    }

    /// Says whether the commits that the step made, if any, are in the repository.
    pub(super) fn end(mut self) -> Result<bool> {
        let has_commits = self.take_back()?;
        let changes = self.watch.unexplained()?;
        if !changes.is_empty() {
            let Confinement { settings, mechanism, .. } = &self.confinement;
            if mechanism.is_none() && settings.level != Level::Off {
                return Err(Error::Tampered(changes));
            }
            self.warn(format!("while an agent or a gate ran, {}", changes.join(", and ")));
        }
        self.watch.stray_edits().into_iter().for_each(|text| self.warn(text));
        Ok(has_commits)
    }

    fn take_back(&mut self) -> Result<bool> {
        let Some(loan) = self.loan.take() else { return Ok(true) };
        let returned = loan.end(&self.clock.now())?;
        for name in returned.set_aside {
            self.warn(format!("work that a step left outside its branch is kept as {name}"));
        }
        if let Some(error) = &returned.commits_lost {
            self.warn(format!("a step's files are kept, but not its commits: {error}"));
        }
        Ok(returned.commits_lost.is_none())
    }

    fn warn(&self, text: String) {
        self.observer.emit(Event::Warning(text));
    }
}

impl Drop for ConfinedStep<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.take_back() {
            tracing::warn!(%error, "a checkout stays lent until it is used again");
        }
    }
}

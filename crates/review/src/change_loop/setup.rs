//! What a loop works with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use px_agents::{CancellationToken, Environment, Host, Launcher, Observer, Sandbox};
use px_git::Repo;

use crate::attempt::Rounds;
use crate::model::{Check, Event};
use crate::workspace::job::Workers;
use crate::workspace::{Boundary, CensusTerms, Delegation, Preparation, Scratch, Workspaces};

/// What a [`ChangeLoop`](crate::ChangeLoop) works with.
#[non_exhaustive]
pub struct Setup {
    /// Starts its agents. Without one, it runs only checks and gates.
    pub launcher: Option<Launcher>,
    /// Its throwaway checkouts, which several loops may share.
    pub scratch: Option<Scratch>,
    /// The environment of gates and set-up commands.
    pub env: Environment,
    /// Gets its events.
    pub observer: Observer<Event>,
    /// What every candidate must pass, whatever its policy.
    pub checks: Vec<Arc<dyn Check>>,
    /// How a new checkout is made ready before anything is built in it.
    pub preparation: Preparation,
    /// The JUnit reports that gates write, as globs.
    pub junit: Vec<String>,
    /// Whether gates get a new checkout each time, with nothing built in it.
    pub fresh_checkouts: bool,
    /// Whether gates are left out on a tree that has passed them all, with the same preparation.
    pub reuses_passes: bool,
    /// The machines that run its agents and gates, and the labels that one needs for a gate. The
    /// launcher is to choose [`among`](Launcher::among) the same workers.
    pub workers: Option<(Arc<dyn Workers>, Vec<String>)>,
    repo: Repo,
    host: Host,
    cancel: CancellationToken,
    boundary: Option<Boundary>,
}

impl Setup {
    /// For a loop in `repo`, whose steps are confined as the `agents.json` of `host` says.
    pub fn new(repo: Repo, host: Host, cancel: CancellationToken) -> Self {
        Self {
            launcher: None,
            scratch: None,
            env: host.env.clone(),
            observer: Observer::default(),
            checks: Vec::new(),
            preparation: Preparation::default(),
            junit: Vec::new(),
            fresh_checkouts: false,
            reuses_passes: false,
            workers: None,
            boundary: None,
            repo,
            host,
            cancel,
        }
    }

    /// Confines agents, gates, set-up commands and commit hooks by `sandbox`. `users` is the user's
    /// own checkout.
    #[must_use]
    pub fn confined_by(mut self, sandbox: Sandbox, users: &Path) -> Self {
        self.boundary = Some(Boundary { sandbox, users: users.to_owned() });
        self
    }

    pub(super) fn into_rounds(self) -> Rounds {
        let repo = &self.repo;
        let host = &self.host;
        let boundary = self.boundary.unwrap_or_else(|| Boundary {
            sandbox: Sandbox::of(host).in_repository(repo.common_dir()),
            users: main_checkout(repo),
        });
        let workspaces = Workspaces {
            scratch: self.scratch.unwrap_or_else(|| Scratch::new(repo, &host.work_folder())),
            clock: host.clock.clone(),
            boundary: Some(boundary),
            delegation: self.workers.map(|(workers, labels)| Delegation { workers, labels }),
            repo: self.repo,
            env: self.env,
            cancel: self.cancel,
            launcher: self.launcher,
            observer: self.observer,
            preparation: self.preparation,
            fresh_for_gates: self.fresh_checkouts,
            reuses_passes: self.reuses_passes,
            census: CensusTerms { junit: self.junit, only_listens: false },
            trusted: Arc::default(),
        };
        Rounds { workspaces, checks: self.checks }
    }
}

fn main_checkout(repo: &Repo) -> PathBuf {
    let main = repo.worktrees().unwrap_or_default().into_iter().find(|it| it.is_main);
    main.map_or_else(|| repo.common_dir().to_owned(), |main| main.path)
}

//! Where each step's confinement comes from.

mod probe;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::sandbox::{Allowed, CONFINED, Confinement, Home, Level, Settings, Tightening, secrets};
use crate::{Error, Host, Result, store};

/// In px's folder: what `px allow` has stored, for the git folder of each repository.
const ALLOWED: &str = "allowed.json";

/// The operator's sandbox, for the steps of one repository.
#[derive(Clone, Debug)]
pub struct Sandbox {
    host: Host,
    repository: String,
    tightening: Tightening,
    protected: Vec<PathBuf>,
    for_agents: Vec<PathBuf>,
}

/// The part of `agents.json` that gates need too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    sandbox: Settings,
}

impl Sandbox {
    /// The one that `agents.json` asks for.
    pub fn of(host: &Host) -> Self {
        Self {
            host: host.clone(),
            repository: String::new(),
            tightening: Tightening::default(),
            protected: Vec::new(),
            for_agents: Vec::new(),
        }
    }

    /// Adds what the operator has allowed the repository with this git folder.
    #[must_use]
    pub fn in_repository(mut self, git_dir: &Path) -> Self {
        self.repository = git_dir.to_string_lossy().into_owned();
        self
    }

    /// Allows the repository `more` from now on. Gives all that it is allowed, and the file.
    pub fn allow(&self, more: Allowed) -> Result<(Allowed, PathBuf)> {
        let file = self.host.home.join(ALLOWED);
        let _lock = store::Lock::wait(&self.host.home.join("locks/allowed"))?;
        let mut all: BTreeMap<String, Allowed> = store::read_json(&file)?.unwrap_or_default();
        let own = all.entry(self.repository.clone()).or_default();
        let before = own.clone();
        own.extend(more);
        let own = own.clone();
        if own != before {
            store::write_json(&file, &all)?;
        }
        Ok((own, file))
    }

    /// Applies a repository's own settings.
    #[must_use]
    pub fn tightened_by(mut self, tightening: Tightening) -> Self {
        self.tightening = tightening;
        self
    }

    /// What the repository has asked for.
    pub fn tightening(&self) -> &Tightening {
        &self.tightening
    }

    /// Keeps `paths` closed even inside a folder that is opened to steps.
    #[must_use]
    pub fn protecting(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.protected.extend(paths);
        self
    }

    /// Lets agents read `paths` too.
    #[must_use]
    pub fn showing_agents(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.for_agents.extend(paths);
        self
    }

    /// The operator's secrets.
    pub fn secrets(&self) -> Vec<secrets::Secret> {
        secrets::of_operator(&self.host.env)
    }

    /// The home folder of the steps in the checkout `dir`.
    pub fn home(&self, dir: &Path) -> Home {
        Home::of(&self.host.work_folder(), dir)
    }

    /// The settings in force. `warn` hears where the repository asks for more than they allow.
    pub fn settings(&self, warn: impl Fn(String)) -> Result<Settings> {
        let file: Option<File> = store::read_json(&self.host.home.join("agents.json"))?;
        let mut settings = file.unwrap_or_default().sandbox;
        let allowed = store::read_json::<BTreeMap<String, Allowed>>(&self.host.home.join(ALLOWED))?;
        settings
            .allowed
            .extend(allowed.and_then(|mut all| all.remove(&self.repository)).unwrap_or_default());
        for key in settings.tighten(&self.tightening) {
            warn(format!(
                "adapters.sandbox.{key} asks for more than agents.json allows; a repository can \
                 only tighten the sandbox"
            ));
        }
        Ok(settings)
    }

    /// The confinement of a step that starts now. `warn` gets each warning once for a host.
    pub fn confinement(&self, warn: impl Fn(String)) -> Result<Confinement> {
        let host = &self.host;
        let warn = |text: String| {
            if host.is_first_warning(&text) {
                warn(text);
            }
        };
        let mut settings = self.settings(warn)?;
        // This px was started by a step, whose confinement holds for all that it starts.
        if host.env.get(CONFINED).is_some() {
            settings.level = Level::Off;
        }
        let mechanism = probe::find(host, &settings).map_err(|why| Error::NoSandbox { why })?;
        let mut confinement =
            Confinement::new(settings, mechanism, host.env.clone(), host.work_folder());
        confinement.protected.extend(self.protected.iter().chain([&host.home]).cloned());
        confinement.for_agents.clone_from(&self.for_agents);
        Ok(confinement)
    }
}

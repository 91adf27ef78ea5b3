//! Where each step's confinement comes from.

mod probe;

use std::path::PathBuf;

use serde::Deserialize;

use crate::sandbox::{CONFINED, Confinement, Level, Settings, Tightening};
use crate::{Error, Host, Result, store};

/// The operator's sandbox, for the steps of one repository.
#[derive(Clone, Debug)]
pub struct Sandbox {
    host: Host,
    tightening: Tightening,
    protected: Vec<PathBuf>,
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
        Self { host: host.clone(), tightening: Tightening::default(), protected: Vec::new() }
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

    /// Keeps steps from changing or making `paths` too.
    #[must_use]
    pub fn protecting(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.protected.extend(paths);
        self
    }

    /// The settings in force. `warn` hears where the repository asks for more than they allow.
    pub fn settings(&self, warn: impl Fn(String)) -> Result<Settings> {
        let file: Option<File> = store::read_json(&self.host.home.join("agents.json"))?;
        let mut settings = file.unwrap_or_default().sandbox;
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
        let mechanism = match (settings.level, probe::find(host, &settings)) {
            (Level::Strict, Err(why)) => return Err(Error::NoSandbox { why }),
            (_, Err(why)) => {
                warn(format!(
                    "agents and gates run unconfined: {why}. px only checks afterwards what they \
                     did to the repository"
                ));
                None
            }
            (_, Ok(mechanism)) => mechanism,
        };
        let mut confinement = Confinement::new(settings, mechanism, &host.home, &host.env);
        confinement.protected.clone_from(&self.protected);
        confinement.protected.push(host.work_folder());
        confinement.caches = host.work_folder().join("caches");
        Ok(confinement)
    }
}

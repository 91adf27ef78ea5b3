//! How one step is confined.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{HostPattern, Level, Mechanism, ProgramNeeds, Settings, places};
use crate::Environment;

/// How one step is confined.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Confinement {
    /// The operator's settings, as the repository has tightened them.
    pub settings: Settings,
    /// What enforces them. Without one, only what the step starts is ended with it.
    pub mechanism: Option<Mechanism>,
    /// What it may not change, beyond px's folder and the user's start-up files and programs.
    pub protected: Vec<PathBuf>,
    /// What it may not read, each with what it finds there instead where the mechanism allows.
    pub stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// What is its own to write to, beyond the folder that it starts in.
    pub own: Vec<PathBuf>,
    /// The folder for its build caches under `strict`.
    pub caches: PathBuf,
    /// Variables to set for it.
    pub vars: Vec<(&'static str, OsString)>,
    /// px's folder, and the credentials that px's own environment names.
    pub(super) home: PathBuf,
    pub(super) credentials: Vec<PathBuf>,
    pub(crate) program: Option<&'static ProgramNeeds>,
    /// For a read-only step of a program that px holds to reading, in place of its own sandbox.
    pub(crate) is_read_only: bool,
}

impl Confinement {
    /// `home` and `env` are px's own.
    pub(crate) fn new(
        settings: Settings,
        mechanism: Option<Mechanism>,
        home: &Path,
        env: &Environment,
    ) -> Self {
        Self {
            settings,
            mechanism,
            protected: Vec::new(),
            stand_ins: BTreeMap::new(),
            own: Vec::new(),
            caches: home.join("caches"),
            vars: Vec::new(),
            home: home.to_owned(),
            credentials: places::find(places::CREDENTIALS, env),
            program: None,
            is_read_only: false,
        }
    }

    /// The same, without the limits that are for gates.
    #[must_use]
    pub fn without_limits(mut self) -> Self {
        self.settings.gate_memory_mb = None;
        self.settings.gate_processes = None;
        self
    }

    pub(super) fn is_strict(&self) -> bool {
        self.settings.level == Level::Strict
    }

    pub(super) fn hosts(&self, env: &Environment) -> Vec<HostPattern> {
        let provider = self.program.map(|program| program.hosts(env)).unwrap_or_default();
        [self.settings.hosts.clone(), provider].concat()
    }
}

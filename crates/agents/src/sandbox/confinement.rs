//! How one step is confined.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::{Level, Mechanism, ProgramNeeds, Settings};
use crate::Environment;

/// How one step is confined.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Confinement {
    /// The operator's settings, as the repository has tightened them.
    pub settings: Settings,
    /// What enforces them. The level `off` has none, and only ends what the step starts.
    pub mechanism: Option<Mechanism>,
    /// What stays closed even inside a folder that is opened to it, beyond px's own folder.
    pub protected: Vec<PathBuf>,
    /// What it may not read, each with what it finds there instead where the mechanism allows.
    pub stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// What is its own to write to, beyond the folder that it starts in.
    pub own: Vec<PathBuf>,
    /// What it needs to read, beyond the system and the toolchains.
    pub readable: Vec<PathBuf>,
    /// What it needs to read if it is an agent, which may run px.
    pub for_agents: Vec<PathBuf>,
    /// Files for its home folder under `strict`, each with its content.
    pub home_files: Vec<(PathBuf, Vec<u8>)>,
    /// The user's own checkout. A lock file that git ignores is only there.
    pub users_checkout: Option<PathBuf>,
    /// Variables to set for it.
    pub vars: Vec<(&'static str, OsString)>,
    /// px's own variables. A step's are held back only where they are the same.
    pub(super) users: Environment,
    pub(super) work_folder: PathBuf,
    pub(super) is_gate: bool,
    pub(crate) program: Option<&'static ProgramNeeds>,
    /// For a read-only step of a program that px holds to reading, in place of its own sandbox.
    pub(crate) is_read_only: bool,
}

impl Confinement {
    pub(crate) fn new(
        settings: Settings,
        mechanism: Option<Mechanism>,
        users: Environment,
        work_folder: PathBuf,
    ) -> Self {
        Self {
            settings,
            mechanism,
            protected: vec![work_folder.clone()],
            stand_ins: BTreeMap::new(),
            own: Vec::new(),
            readable: Vec::new(),
            for_agents: Vec::new(),
            home_files: Vec::new(),
            users_checkout: None,
            vars: Vec::new(),
            users,
            work_folder,
            is_gate: true,
            program: None,
            is_read_only: false,
        }
    }

    /// The same, for an agent, a set-up command or a hook. It has none of a gate's limits.
    #[must_use]
    pub fn not_for_a_gate(mut self) -> Self {
        self.is_gate = false;
        self.settings.gate_memory_mb = None;
        self.settings.gate_processes = None;
        self
    }

    pub(super) fn is_strict(&self) -> bool {
        self.settings.level == Level::Strict
    }
}

//! What a frontend tells the libraries about the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::ZonedDateTime;
use px_os::sandbox::Mechanism;

use crate::in_process::Embedded;
use crate::{AgentName, Environment, InProcessAgent, Meter};

/// The time, in the operator's zone.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> ZonedDateTime + Send + Sync>);

impl Clock {
    /// A clock that asks `now`.
    pub fn new(now: impl Fn() -> ZonedDateTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    /// The machine's clock and time zone.
    pub fn system() -> Self {
        Self::new(ZonedDateTime::now)
    }

    /// The time now.
    pub fn now(&self) -> ZonedDateTime {
        (self.0)()
    }
}

impl std::fmt::Debug for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Clock")
    }
}

/// The environment, the clock and the operator's folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Host {
    /// The variables.
    pub env: Environment,
    /// The time.
    pub clock: Clock,
    /// The folder with `agents.json`, the blocklist and the statistics.
    pub home: PathBuf,
    /// Counts what agents cost, and holds them to a budget.
    pub meter: Meter,
    pub(crate) agents: Vec<(AgentName, Embedded)>,
    learned: Arc<Mutex<Learned>>,
}

/// What has been found out about the machine, and what the user has been told of it.
#[derive(Debug, Default)]
struct Learned {
    mechanisms: BTreeMap<String, Result<Mechanism, String>>,
    warnings: BTreeSet<String>,
}

impl Host {
    /// A host whose folder is `PARALLIX_HOME`, or else the platform's default. A relative one is
    /// taken from `cwd`. Without `HOME` there is no default, and so no host.
    pub fn new(env: Environment, clock: Clock, cwd: &Path) -> Option<Self> {
        let default = match std::env::consts::OS {
            "linux" => ".local/state/parallix",
            "macos" => "Library/Application Support/parallix",
            _ => ".parallix",
        };
        let home = match env.get("PARALLIX_HOME") {
            Some(home) => cwd.join(home),
            None => cwd.join(env.get("HOME")?).join(default),
        };
        Some(Self {
            env,
            clock,
            home,
            meter: Meter::default(),
            agents: Vec::new(),
            learned: Arc::default(),
        })
    }

    /// The folder for throwaway checkouts and build caches: [`Self::home`], unless its path has a
    /// space, as it does on macOS. Many build tools fail on one.
    pub fn work_folder(&self) -> PathBuf {
        let has_space = |path: &Path| path.to_string_lossy().contains(char::is_whitespace);
        let users = self.env.get("HOME").map(Path::new).filter(|it| !has_space(it));
        match users.filter(|_| has_space(&self.home)) {
            Some(users) => users.join(".parallix-work"),
            None => self.home.clone(),
        }
    }

    /// The host of this very process. It is the one function here that reads its environment.
    pub fn of_this_process() -> Option<Self> {
        Self::new(std::env::vars_os().collect(), Clock::system(), &std::env::current_dir().ok()?)
    }

    /// Adds an agent of the caller's own, in place of any other of that name. Such agents are
    /// tried first, in the order added, wherever `agents.json` sets no pool.
    #[must_use]
    pub fn with_agent(mut self, name: &str, agent: impl InProcessAgent + 'static) -> Self {
        self.agents.push((name.into(), Embedded(Arc::new(agent))));
        self
    }

    /// Calls `find` only the first time that this `question` is asked.
    pub(crate) fn mechanism(
        &self,
        question: String,
        find: impl FnOnce() -> Result<Mechanism, String>,
    ) -> Result<Mechanism, String> {
        let mut learned = self.learned.lock().unwrap_or_else(PoisonError::into_inner);
        learned.mechanisms.entry(question).or_insert_with(find).clone()
    }

    pub(crate) fn is_first_warning(&self, text: &str) -> bool {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner).warnings.insert(text.into())
    }
}

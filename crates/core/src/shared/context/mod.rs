//! What a frontend hands to the engine.

mod event;
mod question;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::ZonedDateTime;
use px_agents::{CancellationToken, Environment, Host, Observer};
use px_git::Repo;
use px_review::Check;
use px_review::job::Workers;

pub use self::event::{Event, EventKind, Level};
pub use self::question::{Asker, Choice, Question};
use crate::Result;
use crate::shared::model::Slug;

/// px's own credentials, which no agent or gate needs.
const SECRETS: &[&str] = &["FORGEJO_TOKEN", "FORGEJO_TOKEN_FILE"];

/// Those of `gh` and `glab`. Some projects' tests need one, so they go only where no one watches.
const FORGE_TOKENS: &[&str] = &[
    "CI_JOB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GITLAB_TOKEN",
    "OAUTH_TOKEN",
];

type SettingsFile = (&'static str, Vec<u8>);

/// The settings and channels of one command.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context {
    /// The environment, the clock and the operator's folder.
    pub host: Host,
    /// The folder that the command applies to.
    pub cwd: PathBuf,
    /// Stops the work at the next safe point, and ends any running agent or gate.
    pub cancel: CancellationToken,
    /// Receives the events.
    pub observer: Observer<Event>,
    /// Answers the engine's questions. Without one, none is asked.
    pub asker: Option<Arc<dyn Asker>>,
    /// Whether to sleep until a reset when every agent is out, instead of stopping.
    pub wait: bool,
    /// Whether to run a gate even on a tree that has passed it.
    pub no_cache: bool,
    /// The caller's own checks, which every candidate of every workflow must pass too.
    pub checks: Vec<Arc<dyn Check>>,
    /// Where agents and gates run, if not on this machine. See [`workers::connect`](crate::workers::connect).
    pub workers: Option<Arc<dyn Workers>>,
    /// Other repositories of the same command, which no agent or gate may change.
    pub(crate) protected: Vec<PathBuf>,
    /// Whether the work was asked for on a forge, with no person at the terminal.
    pub(crate) is_unattended: bool,
    /// The settings files that have been warned about, each with its content.
    settings_read: Arc<Mutex<HashSet<SettingsFile>>>,
}

impl Context {
    /// A context that reports to no one and asks nothing.
    pub fn new(host: Host, cwd: &Path) -> Self {
        Self {
            host,
            cwd: cwd.to_owned(),
            cancel: CancellationToken::new(),
            observer: Observer::default(),
            asker: None,
            wait: false,
            no_cache: false,
            checks: Vec::new(),
            workers: None,
            protected: Vec::new(),
            is_unattended: false,
            settings_read: Arc::default(),
        }
    }

    /// A person's answer, or `None` where there is no one to ask. Ending the input interrupts.
    pub async fn ask(&self, question: &Question) -> Result<Option<String>> {
        let Some(asker) = &self.asker else { return Ok(None) };
        let answer = self.cancel.run_until_cancelled(asker.answer(question)).await.flatten();
        Ok(Some(answer.ok_or(px_agents::Error::Cancelled)?.trim().to_owned()))
    }

    /// A person's choice among those that `question` offers, or its default where there is no one.
    pub(crate) async fn choose(&self, question: &Question) -> Result<Choice> {
        loop {
            match question.choice(&self.ask(question).await?.unwrap_or_default()) {
                Some(Choice::Quit) => return Err(px_agents::Error::Cancelled.into()),
                Some(choice) => return Ok(choice),
                None => {}
            }
        }
    }

    /// The repository that the command applies to.
    pub fn repo(&self) -> Result<Repo> {
        self.open_repo(&self.cwd)
    }

    /// The same context, with every event marked as belonging to a mission.
    pub(crate) fn for_mission(&self, slug: &Slug) -> Self {
        let slug = slug.clone();
        let observer =
            self.observer.wrap(move |event| Event { mission: Some(slug.clone()), ..event });
        Self { observer, ..self.clone() }
    }

    /// Whether an agent that px started has started this process.
    pub(crate) fn is_an_agent_s(&self) -> bool {
        self.host.env.get("PX_AGENT").is_some()
    }

    pub(crate) fn now(&self) -> ZonedDateTime {
        self.host.clock.now()
    }

    pub(crate) fn emit(&self, kind: EventKind) {
        self.observer.emit(kind.into());
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        self.emit(EventKind::Note(text.into()));
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        self.emit(EventKind::Warning(text.into()));
    }

    /// Runs `check` on a settings file of one `kind`, unless this content has passed it before.
    pub(crate) fn check_once<E>(
        &self,
        kind: &'static str,
        bytes: &[u8],
        check: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let mut passed = self.settings_read.lock().unwrap_or_else(PoisonError::into_inner);
        let file = (kind, bytes.to_vec());
        if !passed.contains(&file) {
            check()?;
            passed.insert(file);
        }
        Ok(())
    }

    /// Gives a warning, unless this process has.
    pub(crate) fn warn_once(&self, text: &str) {
        let warn = || {
            self.warn(text);
            Ok::<_, std::convert::Infallible>(())
        };
        let Ok(()) = self.check_once("warning", text.as_bytes(), warn);
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        match self.cancel.is_cancelled() {
            true => Err(px_agents::Error::Cancelled.into()),
            false => Ok(()),
        }
    }

    pub(crate) fn open_repo(&self, path: &Path) -> Result<Repo> {
        Ok(Repo::open(path, self.host.env.clone().without(SECRETS).vars())?)
    }

    /// The environment of agents and gates.
    pub(crate) fn child_env(&self) -> Environment {
        let env = self.host.env.clone().without(px_git::REPOSITORY_VARIABLES).without(SECRETS);
        let env = if self.is_unattended { env.without(FORGE_TOKENS) } else { env };
        // px ends all that they start, and a maintenance run that is cut short leaves a lock that
        // stops every later one. `GIT_CONFIG_KEY_0` would not do: Codex hides names with `KEY`.
        let inherited = env.text("GIT_CONFIG_PARAMETERS").unwrap_or_default();
        let settings = format!("{inherited} 'maintenance.auto=false'");
        env.with("GIT_CONFIG_PARAMETERS", settings.trim_start())
    }

    pub(crate) fn agent_observer(&self) -> Observer<px_agents::Event> {
        self.observer.wrap(|event| EventKind::Agent(event).into())
    }

    pub(crate) fn loop_observer(&self) -> Observer<px_review::Event> {
        self.observer.wrap(|event| match event {
            px_review::Event::Warning(text) => EventKind::Warning(text).into(),
            event => EventKind::Loop(event).into(),
        })
    }
}

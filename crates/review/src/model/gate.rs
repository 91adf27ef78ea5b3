//! The project's own commands, run on a candidate.

use std::path::Path;
use std::time::Duration;

use px_agents::process::{Activity, Ending, Finished, Lines, Process};
use px_agents::sandbox::Confinement;
use px_agents::store::FileError;
use px_agents::{CancellationToken, Environment, Observer, text};
use px_git::{Repo, RepoPath, TreeId};
use serde::Serialize;

use super::error::{Error, Result};
use super::event::Event;
use super::gate_run::GateRun;

/// How many lines of a command's output become events.
const MAX_SHOWN_LINES: usize = 50_000;
/// How many are searched for tests.
const MAX_READ_LINES: usize = 2_000_000;

/// A shell command that must succeed in the candidate's checkout. It always comes from the
/// user's side, never from the candidate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gate {
    /// What it is called in messages.
    pub name: String,
    /// The command.
    pub command: String,
    /// How long it may run.
    #[serde(skip)]
    pub time_limit: Duration,
}

impl Gate {
    /// The time limit where none is set, in seconds.
    pub const DEFAULT_SECONDS: u64 = 3600;

    /// A gate with the default time limit.
    pub fn new(name: impl Into<String>, command: impl Into<String>) -> Self {
        let time_limit = Duration::from_secs(Self::DEFAULT_SECONDS);
        Self { name: name.into(), command: command.into(), time_limit }
    }

    /// Sets the time limit.
    #[must_use]
    pub fn within(mut self, seconds: u64) -> Self {
        self.time_limit = Duration::from_secs(seconds);
        self
    }

    /// Each command once, in the order in which they first come.
    pub(crate) fn union<'a>(gates: impl Iterator<Item = &'a Self>) -> Vec<Self> {
        let mut seen = std::collections::HashSet::new();
        gates.filter(|gate| seen.insert(&gate.command)).cloned().collect()
    }

    pub(crate) fn ensure_set_up(&self, finished: &Finished) -> Result<()> {
        if finished.ending.is_success() {
            return Ok(());
        }
        let output = format!("{}\n{}", finished.ending, text::ending(&finished.stdout, 1000));
        Err(Error::Setup { command: self.command.clone(), output })
    }

    pub(crate) fn report(&self, finished: &Finished) -> GateRun {
        GateRun {
            name: self.name.clone(),
            command: self.command.clone(),
            passed: finished.ending.is_success(),
            ending: finished.ending.to_string(),
            flaky: false,
            cached: false,
            worker: None,
            elapsed: finished.elapsed,
            output: text::printable(&finished.stdout),
            is_whole: finished.stdout.len() < px_agents::process::TAIL_BYTES,
            census: Default::default(),
        }
    }

    /// `is_shown` gets each line that it prints.
    pub(crate) async fn execute(
        &self,
        dir: &Path,
        env: &Environment,
        confinement: Option<Confinement>,
        cancel: &CancellationToken,
        observer: &Observer<Event>,
        mut is_shown: impl FnMut(&str) -> bool + Send,
    ) -> Result<Finished> {
        observer.emit(Event::CommandStarted { command: self.command.clone() });
        let mut process = Process::shell(&self.command, dir, env);
        process.time_limit = Some(self.time_limit);
        process.confinement = confinement;
        let mut lines = Lines::new(4 << 10);
        let mut count = 0;
        let finished = process.run(cancel, |activity| match activity {
            Activity::Stdout(bytes) | Activity::Stderr(bytes) if count < MAX_READ_LINES => {
                lines.push(bytes, |line| {
                    count += 1;
                    let line = String::from_utf8_lossy(line);
                    if is_shown(&line) && count <= MAX_SHOWN_LINES {
                        let start = &line[..line.floor_char_boundary(1000)];
                        observer.emit(Event::CommandOutput(start.to_owned()));
                    }
                });
            }
            _ => {}
        });
        let finished = finished.await.map_err(FileError::io(dir))?;
        match finished {
            Finished { ending: Ending::Cancelled, .. } => Err(px_agents::Error::Cancelled.into()),
            Finished { denial: Some(denial), .. } => {
                Err(px_agents::Error::Denied { who: format!("`{}`", self.command), denial }.into())
            }
            _ => Ok(finished),
        }
    }

    /// The files of `tree` that the command runs as programs, such as `./verify.sh`. Whoever can
    /// change them can change the gate.
    pub fn scripts(&self, repo: &Repo, tree: TreeId) -> Result<Vec<RepoPath>> {
        let mut scripts = Vec::new();
        for part in self.command.split([';', '&', '|', '(', '\n']) {
            let words = shlex::split(part).unwrap_or_default();
            let is_prefix = |word: &&String| {
                word.contains('=')
                    || word.starts_with('-')
                    || ["sh", "bash", "zsh", "env", "exec", "source", "."].contains(&word.as_str())
            };
            if let Some(program) = words.iter().find(|word| !is_prefix(word)) {
                let path = RepoPath::from(program.as_str());
                scripts.extend(repo.entry(tree, &path)?.map(|_| path));
            }
        }
        Ok(scripts)
    }
}

//! One agent that px can start.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::ZonedDateTime;
use regex::Regex;

use crate::adapter::{Adapter, Reader, Transcript};
use crate::in_process::Embedded;
use crate::process::{Ending, Process};
use crate::sandbox::{self, Confinement};
use crate::{
    AgentName, CancellationToken, Conversation, Diagnosis, Family, Host, Offer, limit, text,
};

/// A built-in agent, or one that the operator defined.
#[derive(Clone)]
pub struct Agent {
    pub(crate) name: AgentName,
    pub(crate) aliases: Vec<AgentName>,
    pub(crate) family: Family,
    pub(crate) adapter: &'static dyn Adapter,
    pub(crate) program: String,
    pub(crate) args: Vec<String>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) embedded: Option<Embedded>,
    /// Set where steps run on workers, and one of them has it.
    pub(crate) offer: Option<Offer>,
    pub(crate) full_access: bool,
    /// Whether it can be held to a model on this machine, and the one that it is held to.
    pub(crate) runs_locally: bool,
    pub(crate) local_model: Option<String>,
    pub(crate) limit_patterns: Vec<Regex>,
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("name", &self.name).field("path", &self.path).finish()
    }
}

impl Agent {
    /// Its name.
    pub fn name(&self) -> &AgentName {
        &self.name
    }

    /// Its name, and the others that it answers to.
    pub(crate) fn names(&self) -> impl Iterator<Item = &AgentName> {
        std::iter::once(&self.name).chain(&self.aliases)
    }

    /// Its family.
    pub fn family(&self) -> &Family {
        &self.family
    }

    /// The program that runs it.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// Whether it can be started.
    pub fn is_installed(&self) -> bool {
        self.path.is_some() || self.embedded.is_some() || self.offer.is_some()
    }

    /// Where that program is, if it is installed.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The program and the arguments that open `conversation` for a person, where that can be done.
    pub fn session(&self, conversation: &Conversation) -> Option<(&Path, Vec<String>)> {
        self.path().zip(self.adapter.reopen(conversation.id.as_deref()?))
    }

    /// What a built-in agent's program says to `--version`. The operator's own commands are not
    /// asked: they may take any start as work to do.
    pub async fn version(&self, host: &Host) -> Option<String> {
        let path = self.path().filter(|_| self.adapter.streams_json())?;
        let mut process = Process::new(path, Path::new("/"), &host.env).args(["--version"]);
        process.time_limit = Some(Duration::from_secs(15));
        let finished = process.run(&CancellationToken::new(), |_| {}).await.ok()?;
        finished.ending.is_success().then(|| text::headline(&finished.stdout, 60))
    }

    /// The oldest version that is known to work, if `version` is older than that.
    pub fn needs_newer_than(&self, version: &str) -> Option<&'static str> {
        let numbers = |text: &str| {
            let word = text.split_whitespace().find(|word| word.starts_with(char::is_numeric))?;
            Some(word.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>())
        };
        let oldest = self.adapter.oldest()?;
        (numbers(version)? < numbers(oldest)?).then_some(oldest)
    }

    /// What px makes of a finished run of this agent.
    pub fn diagnose(
        &self,
        exit_code: i32,
        mut stdout: impl std::io::BufRead,
        mut stderr: impl std::io::BufRead,
        now: &ZonedDateTime,
    ) -> std::io::Result<Diagnosis> {
        let mut reader = Reader::new(self.adapter);
        for (stream, is_stdout) in
            [(&mut stdout as &mut dyn std::io::BufRead, true), (&mut stderr, false)]
        {
            loop {
                let bytes = stream.fill_buf()?;
                let length = bytes.len();
                if is_stdout {
                    reader.stdout(bytes)
                } else {
                    reader.stderr(bytes)
                };
                if length == 0 {
                    break;
                }
                stream.consume(length);
            }
        }
        Ok(self.diagnose_run(Ending::Exited(exit_code), &reader.finish(), now))
    }

    /// `confinement`, with what its program needs and the files that its command names.
    pub fn needing(&self, mut confinement: Confinement) -> Confinement {
        // One in the Agent Client Protocol is often a known program.
        let known = || sandbox::needs_of(Path::new(&self.program).file_name()?.to_str()?);
        confinement.program =
            self.adapter.needs().or_else(|| known().filter(|_| self.adapter.speaks_acp()));
        let files = self.args.iter().map(Path::new).filter(|it| it.is_absolute() && it.is_file());
        confinement.readable.extend(files.map(Path::to_owned));
        confinement.readable.append(&mut confinement.for_agents);
        confinement
    }

    pub(crate) fn diagnose_run(
        &self,
        ending: Ending,
        transcript: &Transcript,
        now: &ZonedDateTime,
    ) -> Diagnosis {
        limit::diagnose(self.adapter, &self.limit_patterns, ending, transcript, now)
    }
}

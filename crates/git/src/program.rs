//! The one place that starts the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use crate::staging::Staged;
use crate::{Error, Result};

/// Variables that point git at one repository, whatever folder it starts in. A hook inherits
/// them, so they must be removed before git, an agent or a gate runs in another checkout.
pub const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Failures that pass: editors run `git status` in the background and hold the index for a moment,
/// and git trips over a worktree that another process is adding or removing.
/// `git gc` locks each ref to pack it, and removes folders of objects that are empty.
const PASSING: [&str; 5] = [
    ".lock': File exists",
    "cannot lock references",
    "/commondir",
    ".git/worktrees",
    "temporary file: No such",
];
/// Git streams a file above the threshold, which is `LARGE_FILE_BYTES`, and calls it binary.
const FRUGAL: [&str; 3] =
    ["core.bigFileThreshold=8m", "core.packedGitWindowSize=16m", "core.packedGitLimit=48m"];
pub(crate) const NO_HOOKS: &str = "core.hooksPath=/dev/null";
const RETRIES: u32 = 30;
const PAUSE: Duration = Duration::from_millis(100);

/// The user's git, with the environment that it runs in.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    program: PathBuf,
    env: Arc<Vec<(OsString, OsString)>>,
    /// The objects that git cannot see yet, and the git folder that they belong in.
    staged: Option<(Arc<Staged>, PathBuf)>,
}

impl Git {
    pub(crate) fn find(env: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self> {
        let env = env
            .into_iter()
            .filter(|(name, _)| !REPOSITORY_VARIABLES.iter().any(|removed| name == removed))
            .collect();
        let mut git = Self { program: PathBuf::new(), env: Arc::new(env), staged: None };
        git.program =
            which::which_in("git", git.var("PATH"), "/").map_err(|_| Error::GitMissing)?;
        Ok(git)
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        Arc::make_mut(&mut self.env).push((name.into(), value.into()));
        self
    }

    /// The same git, which has `staged` written to `git_dir` before each call.
    pub(crate) fn seeing(self, staged: &Arc<Staged>, git_dir: &Path) -> Self {
        Self { staged: Some((Arc::clone(staged), git_dir.into())), ..self }
    }

    pub(crate) fn write_staged(&self) -> Result<()> {
        let Some((staged, git_dir)) = &self.staged else { return Ok(()) };
        staged.write_out(|words, pack| {
            let git = Self { staged: None, ..self.clone() };
            git.call(git_dir, words).env("GIT_DIR", git_dir).input(pack).run().map(drop)
        })
    }

    pub(crate) fn env(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.env.iter().cloned()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.program
    }

    pub(crate) fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_os_str())
    }

    /// Prepares `git <words>` in `dir`. `words` is split at spaces, so it holds no user's text.
    pub(crate) fn call(&self, dir: &Path, words: &'static str) -> Call {
        self.call_with(dir, &[], words)
    }

    /// Like [`Self::call`], with `settings` of the form `key=value`.
    pub(crate) fn call_with(&self, dir: &Path, settings: &[OsString], words: &'static str) -> Call {
        let settings = [&FRUGAL.map(OsString::from), settings].concat();
        let mut call = self.call_in_foreground_with(dir, &settings, words);
        call.command.env("LANGUAGE", "en").env("GIT_OPTIONAL_LOCKS", "0");
        // In a group of its own, git outlives a signal to px and leaves no half-made change.
        px_os::detach(&mut call.command);
        call
    }

    /// Like [`Self::call`], for a command that may ask for a passphrase on the terminal.
    pub(crate) fn call_in_foreground(&self, dir: &Path, words: &'static str) -> Call {
        self.call_in_foreground_with(dir, &[], words)
    }

    pub(crate) fn call_in_foreground_with(
        &self,
        dir: &Path,
        settings: &[OsString],
        words: &'static str,
    ) -> Call {
        let mut command = px_os::command(&self.program, dir, self.env());
        if settings.iter().any(|setting| setting == NO_HOOKS) {
            // A relative entry would find a program in the checkout, as a hook would.
            let folders = std::env::split_paths(self.var("PATH").unwrap_or_default());
            let path = std::env::join_paths(folders.filter(|folder| folder.is_absolute()));
            command.env("PATH", path.unwrap_or_default());
        }
        command.args(settings.iter().flat_map(|setting| ["-c".as_ref(), setting.as_os_str()]));
        command.args(words.split(' '));
        Call { git: self.clone(), command, words, input: None, lock: None }
    }
}

/// One invocation of git.
pub(crate) struct Call {
    git: Git,
    command: Command,
    words: &'static str,
    input: Option<Vec<u8>>,
    lock: Option<Arc<File>>,
}

impl Call {
    pub(crate) fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Has git keep the lock on `file` for as long as it runs, even if px is killed meanwhile.
    pub(crate) fn sharing_lock(mut self, file: &Arc<File>) -> Self {
        self.lock = Some(Arc::clone(file));
        self
    }

    /// Runs git, whatever its exit code.
    pub(crate) fn output(&mut self) -> Result<Output> {
        let stdin = match (&self.input, &self.lock) {
            (Some(_), _) => Stdio::piped(),
            (None, Some(lock)) => lock.try_clone().map_err(Error::io(self.dir()))?.into(),
            (None, None) => Stdio::null(),
        };
        self.output_between(stdin, Stdio::piped())
    }

    /// Runs git, which must have an input, with `reader` reading what it prints.
    pub(crate) fn pipe_into(self, reader: Self) -> Result<()> {
        let (read_end, write_end) = std::io::pipe().map_err(Error::io(self.dir()))?;
        // Each call holds its end of the pipe until it is dropped.
        let run = |mut call: Self, stdin, stdout| match call.output_between(stdin, stdout)? {
            output if output.status.success() => Ok(()),
            output => Err(call.failure(&output)),
        };
        std::thread::scope(|scope| {
            let reading = scope.spawn(|| run(reader, read_end.into(), Stdio::null()));
            let written = run(self, Stdio::piped(), write_end.into());
            written.and(reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Runs git while `talk` writes to it and reads from it. Where git fails, that is the error.
    pub(crate) fn converse<T>(
        mut self,
        talk: impl FnOnce(&mut dyn Write, &mut dyn BufRead) -> std::io::Result<T>,
    ) -> Result<T> {
        let dir = self.dir();
        self.git.write_staged()?;
        tracing::trace!(?dir, "git {}", self.words);
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().map_err(Error::io(&dir))?;
        let outcome = match (child.stdin.take(), child.stdout.as_mut()) {
            (Some(mut stdin), Some(stdout)) => talk(&mut stdin, &mut BufReader::new(stdout)),
            _ => Err(std::io::ErrorKind::BrokenPipe.into()),
        };
        let output = child.wait_with_output().map_err(Error::io(&dir))?;
        if output.status.success() {
            outcome.map_err(Error::io(dir))
        } else {
            Err(self.failure(&output))
        }
    }

    fn dir(&self) -> PathBuf {
        self.command.get_current_dir().map(Path::to_owned).unwrap_or_default()
    }

    fn output_between(&mut self, stdin: Stdio, stdout: Stdio) -> Result<Output> {
        let dir = self.dir();
        self.git.write_staged()?;
        tracing::trace!(?dir, "git {}", self.words);
        self.command.stdin(stdin).stdout(stdout).stderr(Stdio::piped());
        let mut child = self.command.spawn().map_err(Error::io(&dir))?;
        std::thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (child.stdin.take(), &self.input) {
                // A git that stops reading reports why through its exit code.
                scope.spawn(move || stdin.write_all(input).ok());
            }
            child.wait_with_output().map_err(Error::io(&dir))
        })
    }

    /// Runs git, and gives its output if it succeeds.
    pub(crate) fn run(mut self) -> Result<Vec<u8>> {
        let mut retries = 0;
        loop {
            let output = self.output()?;
            if output.status.success() {
                return Ok(output.stdout);
            }
            let said = String::from_utf8_lossy(&output.stderr);
            if !PASSING.iter().any(|sign| said.contains(sign)) || retries == RETRIES {
                return Err(self.failure(&output));
            }
            retries += 1;
            std::thread::sleep(PAUSE);
        }
    }

    /// Runs git, and gives its output as trimmed text.
    pub(crate) fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim().to_owned())
    }

    pub(crate) fn failure(&self, output: &Output) -> Error {
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        let output = match String::from_utf8_lossy(said).trim() {
            "" => output.status.to_string(),
            said => said.to_owned(),
        };
        Error::Git { command: self.words.to_owned(), output }
    }
}

/// The fields of git's `-z` output.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// A path that git printed.
pub(crate) fn path_from(bytes: &[u8]) -> PathBuf {
    px_os::path(bytes).into()
}

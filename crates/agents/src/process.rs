//! Supervised child processes: their own process group, streamed output, bounded memory, limits.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use px_os::ProcessGroup;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

pub use crate::output::Lines;
use crate::output::Tail;
use crate::sandbox::{Confinement, Denial, Enclosure, Settings};
use crate::{CancellationToken, Environment, text};

/// How much of the end of each stream is kept.
pub const TAIL_BYTES: usize = 64 << 10;
/// How long a process has to end by itself after it is asked to.
const GRACE: Duration = Duration::from_secs(3);
/// How long to keep reading a pipe that a process outside the group holds open.
const DRAIN: Duration = Duration::from_secs(1);
/// How long after a child px may hear of a signal that was sent to both.
const SIGNAL_DELAY: Duration = Duration::from_secs(1);
/// The same, for a child that may have caught the signal and failed in its own way.
const HANDLED_SIGNAL_DELAY: Duration = Duration::from_millis(25);
/// How often a process is held against its limits on memory and processes.
const LOAD_INTERVAL: Duration = Duration::from_millis(100);
/// Stands in for "never" without overflowing an [`Instant`].
const FOREVER: Duration = Duration::from_secs(10 * 365 * 86400);

/// A program to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Process {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// The folder that it starts in.
    pub dir: PathBuf,
    /// All of its environment.
    pub env: Environment,
    /// What it can read from stdin, which is then closed.
    pub input: Vec<u8>,
    /// How long it may run.
    pub time_limit: Option<Duration>,
    /// How long it may go without printing anything.
    pub silence_limit: Option<Duration>,
    /// When to report that it has printed nothing yet, and how often after that.
    pub watchdog: Option<(Duration, Duration)>,
    /// How it is confined. With one of any level, all that it starts ends with it.
    pub confinement: Option<Confinement>,
}

/// What a running process does.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Activity<'a> {
    /// It printed to stdout.
    Stdout(&'a [u8]),
    /// It printed to stderr.
    Stderr(&'a [u8]),
    /// It has printed nothing yet.
    NoOutputYet {
        /// Its process id.
        pid: u32,
        /// How long it has run.
        elapsed: Duration,
    },
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// By itself, with this code.
    Exited(i32),
    /// By this signal, which px did not send.
    Signalled(i32),
    /// It ran past this time limit.
    TimedOut(Duration),
    /// It printed nothing for this long.
    Silent(Duration),
    /// The caller cancelled it.
    Cancelled,
    /// It used more than this many MiB of memory.
    OutOfMemory(u64),
    /// It had more than this many processes.
    TooManyProcesses(u64),
}

impl Ending {
    /// Whether it exited with 0.
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status
            .code()
            .map_or(Self::Signalled(px_os::ending_signal(status).unwrap_or_default()), Self::Exited)
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exit code {code}"),
            Self::Signalled(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut(limit) => {
                write!(f, "stopped at the time limit of {}", text::duration(limit))
            }
            Self::Silent(limit) => write!(f, "stopped after {} of silence", text::duration(limit)),
            Self::Cancelled => f.write_str("interrupted"),
            Self::OutOfMemory(limit) => write!(f, "stopped at the limit of {limit} MiB of memory"),
            Self::TooManyProcesses(limit) => write!(f, "stopped at the limit of {limit} processes"),
        }
    }
}

/// A process that has ended, along with all that it started in its group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// How.
    pub ending: Ending,
    /// The last [`TAIL_BYTES`] of stdout.
    pub stdout: String,
    /// The last [`TAIL_BYTES`] of stderr.
    pub stderr: String,
    /// How long it ran.
    pub elapsed: Duration,
    /// What its sandbox refused it, if it failed on that.
    pub denial: Option<Denial>,
}

impl Process {
    /// `program` with no arguments, no input and no limits.
    pub fn new(program: impl Into<PathBuf>, dir: &Path, env: &Environment) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            dir: dir.to_owned(),
            env: env.clone().with("PWD", dir),
            input: Vec::new(),
            time_limit: None,
            silence_limit: None,
            watchdog: None,
            confinement: None,
        }
    }

    /// A shell command, with its stderr joined to its stdout so that their order is kept.
    pub fn shell(command: &str, dir: &Path, env: &Environment) -> Self {
        Self::new(px_os::SHELL, dir, env).args(["-c", &format!("exec 2>&1; {command}")])
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Runs it to its end. Dropping the future ends the whole group too.
    pub async fn run(
        self,
        cancel: &CancellationToken,
        observe: impl FnMut(Activity<'_>) + Send,
    ) -> std::io::Result<Finished> {
        let (_, nothing_more) = mpsc::unbounded_channel();
        self.run_with_input(nothing_more, cancel, observe).await
    }

    /// Like [`Self::run`], with stdin open for whatever comes through `more`.
    pub(crate) async fn run_with_input(
        mut self,
        mut more: mpsc::UnboundedReceiver<Vec<u8>>,
        cancel: &CancellationToken,
        mut observe: impl FnMut(Activity<'_>) + Send,
    ) -> std::io::Result<Finished> {
        let mut enclosure = self.enclose().await?;
        let mut group = ProcessGroup::new()?;
        let mut line = self.line(enclosure.as_ref());
        if self.confinement.is_some() {
            line = ProcessGroup::held_back(line);
            self.input.insert(0, b'\n');
        }
        let mut child = self.spawn(&line, enclosure.as_ref(), &mut group, |command, group| {
            group.admit(command);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        })?;
        let pid = child.id().unwrap_or_default();
        // Arguments and variables stay out of the log: they may hold credentials.
        tracing::debug!(pid, program = ?self.program, dir = ?self.dir, "process started");
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(std::io::ErrorKind::BrokenPipe.into());
        };
        // The program need not read its input, so a broken pipe is no error.
        let input = self.input;
        let mut feed = Box::pin(async move {
            let _ = stdin.write_all(&input).await;
            while let Some(bytes) = more.recv().await {
                let _ = stdin.write_all(&bytes).await;
            }
            drop(stdin);
            std::future::pending::<()>().await;
        });
        let mut pipes = Pipes { stdout: Pipe::new(stdout), stderr: Pipe::new(stderr) };

        let started = Instant::now();
        let limit = |limit: Option<Duration>| limit.unwrap_or(FOREVER).min(FOREVER);
        let time_limit = limit(self.time_limit);
        let silence_limit = limit(self.silence_limit);
        let mut last_output = None;
        let mut next_notice = started + limit(self.watchdog.map(|(first, _)| first));
        let limits = self.confinement.map(|confinement| confinement.settings).unwrap_or_default();
        let has_limits = limits.gate_memory_mb.or(limits.gate_processes).is_some();
        let mut next_look = started;
        let mut logins = Box::pin(Enclosure::follow_logins(&mut enclosure));
        let ending = loop {
            let silence_ends = last_output.unwrap_or(started) + silence_limit;
            tokio::select! {
                status = child.wait() => break Ending::from(status?),
                () = pipes.read(&mut observe), if pipes.any_open() => {
                    last_output = Some(Instant::now());
                }
                () = &mut feed => {}
                _ = &mut logins => {}
                () = cancel.cancelled() => break Ending::Cancelled,
                () = sleep_until(started + time_limit) => break Ending::TimedOut(time_limit),
                () = sleep_until(silence_ends) => break Ending::Silent(silence_limit),
                () = sleep_until(next_look), if has_limits => match exceeded(&limits, &group) {
                    Some(ending) => break ending,
                    None => next_look = Instant::now() + LOAD_INTERVAL,
                },
                () = sleep_until(next_notice), if last_output.is_none() => {
                    observe(Activity::NoOutputYet { pid, elapsed: started.elapsed() });
                    next_notice = Instant::now() + limit(self.watchdog.map(|(_, every)| every));
                }
            }
        };

        if matches!(ending, Ending::TimedOut(_) | Ending::Silent(_) | Ending::Cancelled) {
            group.terminate();
            // bubblewrap ends at once. The program inside it has ended when its output does.
            let ended = async { tokio::join!(child.wait(), pipes.drain(&mut observe)).0 };
            let _ = timeout(GRACE, ended).await;
        }
        drop(group);
        drop(logins);
        let _ = timeout(DRAIN, pipes.drain(&mut observe)).await;
        let elapsed = started.elapsed();
        let ending = unless_cancelled(ending, cancel).await;
        tracing::debug!(pid, %ending, ?elapsed, "process ended");
        let stdout = pipes.stdout.tail.text();
        let stderr = pipes.stderr.tail.text();
        let has_failed =
            matches!(ending, Ending::Exited(1..) | Ending::Signalled(_) | Ending::Silent(_));
        let denial = enclosure
            .filter(|_| has_failed)
            .and_then(|it| it.denial(&format!("{stdout}\n{stderr}")));
        Ok(Finished { ending, stdout, stderr, elapsed, denial })
    }

    /// Runs it to its end on the user's terminal, with no limits.
    pub async fn run_on_terminal(mut self) -> std::io::Result<Ending> {
        let mut enclosure = self.enclose().await?;
        let mut group = ProcessGroup::new()?;
        let line = self.line(enclosure.as_ref());
        let mut child = self.spawn(&line, enclosure.as_ref(), &mut group, |_, _| {})?;
        tokio::select! {
            status = child.wait() => Ok(status?.into()),
            never = Enclosure::follow_logins(&mut enclosure) => never,
        }
    }

    async fn enclose(&mut self) -> std::io::Result<Option<Enclosure>> {
        let Some(confinement) = &self.confinement else { return Ok(None) };
        Enclosure::new(confinement, &self.line(None), &self.dir, &mut self.env).await
    }

    fn line(&self, enclosure: Option<&Enclosure>) -> Vec<OsString> {
        let prefix = enclosure.map(|it| it.confined.prefix()).unwrap_or_default();
        [prefix, &[self.program.clone().into()], &self.args].concat()
    }

    fn spawn(
        &self,
        line: &[OsString],
        enclosure: Option<&Enclosure>,
        group: &mut ProcessGroup,
        connect: impl FnOnce(&mut Command, &ProcessGroup),
    ) -> std::io::Result<Child> {
        let dir = enclosure.map_or(&*self.dir, |it| it.confined.start_in(&self.dir));
        let mut command = px_os::command(&line[0], dir, self.env.vars());
        connect(command.args(&line[1..]), group);
        let runtime = tokio::runtime::Handle::current();
        let spawn = |command| {
            let _entered = runtime.enter();
            tokio::process::Command::from(command).kill_on_drop(true).spawn()
        };
        let child = match enclosure {
            Some(enclosure) => enclosure.confined.spawn(command, spawn)?,
            None => spawn(command)?,
        };
        if let Some(pid) = child.id().filter(|_| self.confinement.is_some()) {
            group.follow(pid);
        }
        Ok(child)
    }
}

fn exceeded(limits: &Settings, group: &ProcessGroup) -> Option<Ending> {
    let load = group.load();
    let memory = limits.gate_memory_mb.filter(|limit| load.memory >> 20 > *limit);
    let processes = limits.gate_processes.filter(|limit| load.processes > *limit);
    memory.map(Ending::OutOfMemory).or(processes.map(Ending::TooManyProcesses))
}

/// A signal that is sent to px and its children together may end a child before px hears of it.
/// That is an interruption, and no failure of the child's.
async fn unless_cancelled(ending: Ending, cancel: &CancellationToken) -> Ending {
    let patience = match ending {
        Ending::Signalled(signal) if px_os::is_stop_signal(signal) => SIGNAL_DELAY,
        // A shell reports the signal that ended its command in this way.
        Ending::Exited(code) if px_os::is_stop_signal(code - 128) => SIGNAL_DELAY,
        Ending::Exited(1..) | Ending::Signalled(_) => HANDLED_SIGNAL_DELAY,
        _ => return ending,
    };
    timeout(patience, cancel.cancelled()).await.map_or(ending, |()| Ending::Cancelled)
}

struct Pipes {
    stdout: Pipe<tokio::process::ChildStdout>,
    stderr: Pipe<tokio::process::ChildStderr>,
}

impl Pipes {
    fn any_open(&self) -> bool {
        self.stdout.open || self.stderr.open
    }

    async fn drain(&mut self, observe: &mut (impl FnMut(Activity<'_>) + Send)) {
        while self.any_open() {
            self.read(observe).await;
        }
    }

    async fn read(&mut self, observe: &mut (impl FnMut(Activity<'_>) + Send)) {
        let stdout_open = self.stdout.open;
        let stderr_open = self.stderr.open;
        tokio::select! {
            bytes = self.stdout.read(), if stdout_open => observe(Activity::Stdout(bytes)),
            bytes = self.stderr.read(), if stderr_open => observe(Activity::Stderr(bytes)),
            else => {}
        }
    }
}

struct Pipe<R> {
    reader: R,
    open: bool,
    buffer: Vec<u8>,
    tail: Tail,
}

impl<R: AsyncReadExt + Unpin> Pipe<R> {
    fn new(reader: R) -> Self {
        Self { reader, open: true, buffer: vec![0; 64 << 10], tail: Tail::new(TAIL_BYTES) }
    }

    async fn read(&mut self) -> &[u8] {
        let length = self.reader.read(&mut self.buffer).await.unwrap_or(0);
        self.open = length > 0;
        self.tail.push(&self.buffer[..length]);
        &self.buffer[..length]
    }
}

//! Supervised child processes: their own process group, streamed output, bounded memory, limits.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use px_os::ProcessGroup;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, sleep_until, timeout};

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
        mut observe: impl FnMut(Activity<'_>) + Send,
    ) -> std::io::Result<Finished> {
        let group = ProcessGroup::new()?;
        let mut command = px_os::command(&self.program, &self.dir, self.env.vars());
        group.admit(&mut command);
        let mut child = tokio::process::Command::from(command)
            .args(&self.args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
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
        let ending = loop {
            let silence_ends = last_output.unwrap_or(started) + silence_limit;
            tokio::select! {
                status = child.wait() => break Ending::from(status?),
                () = pipes.read(&mut observe), if pipes.any_open() => {
                    last_output = Some(Instant::now());
                }
                () = &mut feed => {}
                () = cancel.cancelled() => break Ending::Cancelled,
                () = sleep_until(started + time_limit) => break Ending::TimedOut(time_limit),
                () = sleep_until(silence_ends) => break Ending::Silent(silence_limit),
                () = sleep_until(next_notice), if last_output.is_none() => {
                    observe(Activity::NoOutputYet { pid, elapsed: started.elapsed() });
                    next_notice = Instant::now() + limit(self.watchdog.map(|(_, every)| every));
                }
            }
        };

        if !matches!(ending, Ending::Exited(_) | Ending::Signalled(_)) {
            group.terminate();
            let _ = timeout(GRACE, child.wait()).await;
        }
        drop(group);
        let deadline = sleep(DRAIN);
        tokio::pin!(deadline);
        while pipes.any_open() {
            tokio::select! {
                () = pipes.read(&mut observe) => {}
                () = &mut deadline => break,
            }
        }
        let elapsed = started.elapsed();
        let ending = unless_cancelled(ending, cancel).await;
        tracing::debug!(pid, %ending, ?elapsed, "process ended");
        Ok(Finished {
            ending,
            stdout: pipes.stdout.tail.text(),
            stderr: pipes.stderr.tail.text(),
            elapsed,
        })
    }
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

/// The last bytes of a stream.
#[derive(Clone, Debug)]
pub(crate) struct Tail {
    bytes: Vec<u8>,
    limit: usize,
}

impl Tail {
    pub(crate) fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), limit }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 2 * self.limit {
            self.bytes.drain(..self.bytes.len() - self.limit);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes[self.bytes.len().saturating_sub(self.limit)..]).into()
    }
}

/// Cuts a stream into lines, and a line that is longer than its limit into pieces.
#[derive(Debug)]
pub struct Lines {
    pending: Vec<u8>,
    limit: usize,
}

impl Lines {
    /// Holds at most about `limit` bytes of an unfinished line.
    pub fn new(limit: usize) -> Self {
        Self { pending: Vec::new(), limit }
    }

    /// Calls `line` for each line that `bytes` completes. Empty `bytes` end the stream.
    pub fn push(&mut self, bytes: &[u8], mut line: impl FnMut(&[u8])) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.pending.extend_from_slice(&bytes[start..end]);
            line(&self.pending);
            self.pending.clear();
            start = end + 1;
        }
        self.pending.extend_from_slice(&bytes[start..]);
        if self.pending.len() > self.limit || (bytes.is_empty() && !self.pending.is_empty()) {
            line(&self.pending);
            self.pending.clear();
        }
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn lines_are_the_same_however_the_stream_is_cut(text in "[a日\r\n]{0,60}", size in 1..9_usize) {
            let mut lines = Lines::new(1000);
            let mut found = Vec::new();
            for bytes in text.as_bytes().chunks(size).chain([&[][..]]) {
                lines.push(bytes, |line| found.push(String::from_utf8(line.to_vec()).unwrap()));
            }
            prop_assert_eq!(found, text.split_terminator('\n').collect::<Vec<_>>());
        }
    }
}

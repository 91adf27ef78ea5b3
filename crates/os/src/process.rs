//! The one place where a process is made, and how processes end.

use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};

use rustix::process::Signal;

/// The shell that runs gates.
pub const SHELL: &str = "/bin/sh";

/// Prepares `program` to start in `dir`, with `env` as all of its environment.
pub fn command(
    program: impl AsRef<OsStr>,
    dir: &Path,
    env: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
) -> Command {
    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    let mut command = Command::new(program);
    command.current_dir(dir).env_clear().envs(env);
    command
}

/// Keeps `command` from the signals that are sent to this process's group, such as Ctrl-C.
pub fn detach(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// The signal that ended a process.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Whether `signal` is one of those that ask px to stop.
pub fn is_stop_signal(signal: i32) -> bool {
    [Signal::INT, Signal::TERM, Signal::HUP].iter().any(|stop| stop.as_raw() == signal)
}

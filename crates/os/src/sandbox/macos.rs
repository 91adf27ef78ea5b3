//! Starting a confined process on macOS. This has not been run there.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};

use super::{Mechanism, Rules, seatbelt};

/// Only Linux needs a relay.
pub fn serve_as_relay() -> Option<ExitCode> {
    None
}

/// One confined run. Keep it until the process has ended.
#[derive(Debug)]
pub struct Confined {
    prefix: Vec<OsString>,
}

impl Confined {
    /// Prepares a run.
    pub fn new(
        mechanism: &Mechanism,
        rules: &Rules,
        _dir: &Path,
        _temp: &Path,
    ) -> io::Result<Self> {
        if *mechanism != Mechanism::Seatbelt {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut netstat = crate::command("/usr/sbin/netstat", "/".as_ref(), [("LC_ALL", "C")]);
        let sockets = netstat.args(["-an", "-p", "tcp"]).output()?.stdout;
        let prefix = seatbelt::command_line(rules, &String::from_utf8_lossy(&sockets));
        Ok(Self { prefix })
    }

    /// What goes before the program in its command line.
    pub fn prefix(&self) -> &[OsString] {
        &self.prefix
    }

    /// Where to start that command line for a run in `dir`.
    pub fn start_in<'a>(&self, dir: &'a Path) -> &'a Path {
        dir
    }

    /// Has `spawn` start `command`, which is that command line.
    pub fn spawn<T: Send>(
        &self,
        command: Command,
        spawn: impl FnOnce(Command) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        spawn(command)
    }
}

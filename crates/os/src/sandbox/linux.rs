//! Starting a confined process on Linux.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

use super::relay::{self, Relay};
use super::syscalls::{self, Sockets};
use super::{Access, Mechanism, Rules, bubblewrap, connections, landlock, notifications};

static SERVES_AS_RELAY: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, and exit with the code if there is one. Without it, bubblewrap
/// cannot be used to restrict the network.
pub fn serve_as_relay() -> Option<ExitCode> {
    SERVES_AS_RELAY.store(true, Ordering::Relaxed);
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|first| first == relay::FLAG)?;
    let code = relay::run_inside(args).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "px cannot start the confined program: {error}");
        127
    });
    Some(code.into())
}

/// One confined run. Keep it until the process has ended.
#[derive(Debug)]
pub struct Confined {
    prefix: Vec<OsString>,
    landlock: Option<Rules>,
    relay: Option<Relay>,
}

impl Confined {
    /// Prepares a run in `dir`. `temp` is a folder for px's own files.
    pub fn new(mechanism: &Mechanism, rules: &Rules, dir: &Path, temp: &Path) -> io::Result<Self> {
        let program = match mechanism {
            Mechanism::Bubblewrap(program) => program,
            Mechanism::Landlock => {
                return Ok(Self { prefix: Vec::new(), landlock: Some(rules.clone()), relay: None });
            }
            Mechanism::Seatbelt => return Err(io::ErrorKind::Unsupported.into()),
        };
        let mut prefix = vec![program.into()];
        let Some(ports) = &rules.ports else {
            prefix.extend(bubblewrap::arguments(rules, dir).into_iter().chain(["--".into()]));
            return Ok(Self { prefix, landlock: None, relay: None });
        };
        if !SERVES_AS_RELAY.load(Ordering::Relaxed) {
            return Err(io::Error::other("this program does not serve as a relay"));
        }
        let relay = Relay::start(ports, temp)?;
        let mut rules = rules.clone();
        let this_program = std::env::current_exe()?;
        [relay.folder(), &this_program].iter().for_each(|it| rules.paths.allow(it, Access::Read));
        prefix.extend(bubblewrap::arguments(&rules, dir));
        let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
        prefix.extend(["--".into(), this_program.into(), relay::FLAG.into()]);
        prefix.extend([relay.folder().into(), ports.join(",").into()]);
        Ok(Self { prefix, landlock: None, relay: Some(relay) })
    }

    /// What goes before the program in its command line.
    pub fn prefix(&self) -> &[OsString] {
        &self.prefix
    }

    /// Where to start that command line for a run in `dir`. What runs before the confinement
    /// must not find a library there.
    pub fn start_in<'a>(&self, dir: &'a Path) -> &'a Path {
        if self.prefix.is_empty() { dir } else { Path::new("/") }
    }

    /// Has `spawn` start `command`, which is that command line.
    pub fn spawn<T: Send>(
        &self,
        mut command: Command,
        spawn: impl FnOnce(Command) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let cut_off = self.landlock.as_ref().filter(|rules| rules.ports.is_some());
        let sockets = match (cut_off, &self.relay) {
            (Some(_), _) => Sockets::Connecting,
            (None, Some(_)) => Sockets::Contained,
            (None, None) => Sockets::Any,
        };
        if cut_off.is_some() {
            notifications::keep_orphans(&mut command);
        }
        let (hand_over, listener) = std::sync::mpsc::channel();
        // Restrictions belong to a thread and pass to its children, so px's other threads stay free.
        let restricted = move || {
            self.landlock.iter().try_for_each(landlock::restrict_thread)?;
            syscalls::restrict_thread(sockets)?;
            if cut_off.is_some() {
                let _ = hand_over.send(syscalls::hand_over_connections()?);
            }
            spawn(command)
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, restricted)?;
            if let Some((rules, listener)) = cut_off.zip(listener.recv().ok()) {
                connections::serve(listener, rules.clone())?;
            }
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

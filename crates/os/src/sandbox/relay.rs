//! Carrying chosen loopback ports into a network namespace, through Unix sockets.
//!
//! px listens on the sockets outside. Inside, its own program runs once more: it listens on the
//! ports, and starts the confined program.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::net::{Shutdown, shutdown};
use tempfile::TempDir;

/// The first argument of the program inside. A folder, its ports and a command line follow.
pub(super) const FLAG: &str = "--px-relay";

/// The end that is outside. It stops when dropped.
#[derive(Debug)]
pub(super) struct Relay {
    folder: TempDir,
    listeners: Vec<UnixListener>,
}

impl Relay {
    /// `temp` must be a folder that the confined program cannot write to.
    pub(super) fn start(ports: &[u16], temp: &Path) -> io::Result<Self> {
        let mut relay = Self { folder: tempfile::tempdir_in(temp)?, listeners: Vec::new() };
        let folder = File::open(relay.folder.path())?;
        for &port in ports {
            let listener = UnixListener::bind(socket(&folder, port))?;
            relay.listeners.push(listener.try_clone()?);
            let connect = move || TcpStream::connect(("localhost", port));
            std::thread::spawn(move || serve(listener.incoming(), connect));
        }
        Ok(relay)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for listener in &self.listeners {
            let _ = shutdown(listener, Shutdown::Both);
        }
    }
}

/// The end that is inside. Gives the program's exit code, as a shell would.
pub(super) fn run_inside(mut args: impl Iterator<Item = OsString>) -> io::Result<u8> {
    let mut next = || args.next().ok_or(io::ErrorKind::InvalidInput);
    let folder = Arc::new(File::open(next()?)?);
    for port in next()?.to_string_lossy().split(',').filter_map(|port| port.parse().ok()) {
        // A port below 1024 cannot be had, and stays reachable through the proxy.
        let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)) else { continue };
        let folder = Arc::clone(&folder);
        let connect = move || UnixStream::connect(socket(&folder, port));
        std::thread::spawn(move || serve(listener.incoming(), connect));
    }
    let status = crate::command(next()?, ".".as_ref(), std::env::vars_os()).args(args).status()?;
    let signalled = 128 + crate::ending_signal(status).unwrap_or_default();
    Ok(status.code().unwrap_or(signalled) as u8)
}

/// A socket's address holds only about 100 bytes, and the folder's own path may be longer.
fn socket(folder: &File, port: u16) -> PathBuf {
    format!("/proc/self/fd/{}/{port}", folder.as_raw_fd()).into()
}

fn serve<A, B>(clients: impl Iterator<Item = io::Result<A>>, connect: impl Fn() -> io::Result<B>)
where
    A: AsFd + Send + Sync + 'static,
    B: AsFd + Send + Sync + 'static,
    for<'a> &'a A: Read + Write,
    for<'a> &'a B: Read + Write,
{
    for client in clients.map_while(Result::ok) {
        let Ok(server) = connect() else { continue };
        let ends = Arc::new((client, server));
        let same = Arc::clone(&ends);
        let _ = std::thread::Builder::new().spawn(move || pass(&ends.0, &ends.1));
        let _ = std::thread::Builder::new().spawn(move || pass(&same.1, &same.0));
    }
}

fn pass(mut from: impl Read, mut to: impl Write + AsFd) {
    let _ = io::copy(&mut from, &mut to);
    let _ = shutdown(to, Shutdown::Write);
}

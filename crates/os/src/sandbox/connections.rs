//! Making the connections of a process that shares the user's network.
//!
//! Landlock knows ports, but neither addresses nor who listens there. So each `connect` comes here.
//! px connects from its own copy of the address, which the process cannot change after the check.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::notifications::{Answer, Call, Listener};
use super::{Access, Rules};

const MAX_ADDRESS_BYTES: u64 = 128;
/// How long a port is taken to stay with its listener. Asking the kernel takes milliseconds.
const PORT_KNOWN_FOR: Duration = Duration::from_millis(250);
/// How `/proc/net` marks a listener, for TCP and for Unix sockets.
const TCP_LISTENS: &str = "0A";
const UNIX_LISTENS: &str = "00010000";

struct Connections {
    listener: Listener,
    rules: Rules,
    /// The inodes of the sockets on which the process has listened.
    own_sockets: Mutex<HashSet<u64>>,
    own_ports: Mutex<HashMap<u16, Instant>>,
}

/// Answers the calls of `listener` until its last process has ended.
pub(super) fn serve(listener: Listener, rules: Rules) -> std::io::Result<()> {
    let own_sockets = Mutex::default();
    let all = Arc::new(Connections { listener, rules, own_sockets, own_ports: Mutex::default() });
    let answer_all = move || {
        while let Some(call) = all.listener.next() {
            let call = Arc::new(call);
            let work = (Arc::clone(&all), Arc::clone(&call));
            // A connection may have to wait for its server.
            if std::thread::Builder::new().spawn(move || work.0.answer(&work.1)).is_err() {
                all.listener.answer(&call, Answer::Fail(Errno::AGAIN));
            }
        }
    };
    std::thread::Builder::new().spawn(answer_all).map(drop)
}

impl Connections {
    fn answer(&self, call: &Call) {
        let answer = match call.number {
            libc::SYS_connect => self.connect(call).map(|()| Answer::Return(0)),
            libc::SYS_listen => Ok(self.note_listener(call)),
            libc::SYS_socket => self.silent_socket(call).map(Answer::Return),
            // It wants to close its memory, from which px reads addresses.
            _ => Ok(Answer::Return(0)),
        };
        self.listener.answer(call, answer.unwrap_or_else(Answer::Fail));
    }

    fn note_listener(&self, call: &Call) -> Answer {
        let socket = of_caller(call, format!("fd/{}", descriptor(call))).metadata();
        let mut own = self.own_sockets.lock().unwrap_or_else(PoisonError::into_inner);
        own.extend(socket.map(|socket| socket.ino()));
        Answer::Proceed
    }

    /// A datagram socket that cannot send. Java does not start without one.
    fn silent_socket(&self, call: &Call) -> Result<RawFd, Errno> {
        let family = AddressFamily::from_raw(call.args[0] as u16);
        let flags = SocketFlags::from_bits_retain(call.args[1] as u32);
        let own_flags = (flags & SocketFlags::NONBLOCK) | SocketFlags::CLOEXEC;
        let socket = net::socket_with(family, SocketType::DGRAM, own_flags, None)?;
        // It reports that the socket is not connected, and holds all the same.
        let _ = net::shutdown(&socket, net::Shutdown::Write);
        self.listener.give(call, socket.as_fd(), None, flags.contains(SocketFlags::CLOEXEC))
    }

    fn connect(&self, call: &Call) -> Result<(), Errno> {
        let mut bytes = vec![0; u64::from(call.args[2] as u32).min(MAX_ADDRESS_BYTES) as usize];
        let memory = File::open(of_caller(call, "mem")).map_err(|_| Errno::ACCESS)?;
        memory.read_exact_at(&mut bytes, call.args[1]).map_err(|_| Errno::FAULT)?;
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
        let (address, _held) = match (u16::from_ne_bytes(*family).into(), rest) {
            (libc::AF_UNIX, [0, name @ ..]) => (self.own_abstract_socket(name)?, None),
            (libc::AF_UNIX, path) => {
                let (address, file) = self.own_socket_file(call, path)?;
                (address, Some(file))
            }
            (family, rest) => (self.open_port(family, rest)?, None),
        };
        let socket = borrow_socket(call);
        self.listener.ensure_waiting(call)?;
        match socket {
            Some(socket) => net::connect(socket, &address),
            None => self.replace_socket(call, &address),
        }
    }

    fn open_port(&self, family: i32, address: &[u8]) -> Result<SocketAddrAny, Errno> {
        let (port, rest) = address.split_first_chunk().ok_or(Errno::INVAL)?;
        let port = u16::from_be_bytes(*port);
        let host = match family {
            libc::AF_INET => rest.first_chunk::<4>().map(|host| IpAddr::from(*host)),
            libc::AF_INET6 => {
                rest.get(4..).and_then(<[u8]>::first_chunk::<16>).map(|host| IpAddr::from(*host))
            }
            _ => None,
        };
        let is_here = |host: &IpAddr| {
            host.to_canonical().is_loopback() || host.to_canonical().is_unspecified()
        };
        let host = host.filter(is_here).ok_or(Errno::NETUNREACH)?;
        let is_listed = self.rules.ports.iter().flatten().any(|listed| *listed == port);
        let is_open = is_listed || self.is_own_port(port);
        is_open.then(|| SocketAddr::new(host, port).into()).ok_or(Errno::CONNREFUSED)
    }

    fn is_own_port(&self, port: u16) -> bool {
        let mut known = self.own_ports.lock().unwrap_or_else(PoisonError::into_inner);
        if known.get(&port).is_some_and(|since| since.elapsed() < PORT_KNOWN_FOR) {
            return true;
        }
        let ending = format!(":{port:04X}");
        // The kernel lists the listeners first.
        let listeners = |kind| table(kind).take_while(|row| column(row, 3) == TCP_LISTENS);
        let rows = listeners("tcp").chain(listeners("tcp6"));
        let is_own = self.are_own(rows.filter(|row| column(row, 1).ends_with(&ending)), 9);
        known.extend(is_own.then(|| (port, Instant::now())));
        is_own
    }

    fn own_abstract_socket(&self, name: &[u8]) -> Result<SocketAddrAny, Errno> {
        let shown = format!(" @{}", String::from_utf8_lossy(name).replace('\0', "@"));
        let rows = table("unix").filter(|row| column(row, 3) == UNIX_LISTENS);
        // A line break would let another socket's row pass for this one's.
        if name.contains(&b'\n') || !self.are_own(rows.filter(|row| row.ends_with(&shown)), 6) {
            return Err(Errno::CONNREFUSED);
        }
        Ok(SocketAddrUnix::new_abstract_name(name)?.into())
    }

    /// Whether there are any `rows`, and all have one of its own sockets in the column `inode`.
    fn are_own(&self, rows: impl Iterator<Item = String>, inode: usize) -> bool {
        let inodes: Vec<_> = rows.map(|row| column(&row, inode).parse().unwrap_or(0)).collect();
        let own = self.own_sockets.lock().unwrap_or_else(PoisonError::into_inner);
        !inodes.is_empty() && inodes.iter().all(|inode| own.contains(inode))
    }

    /// A socket in a place that it can write to. The address leads there while the file is open.
    fn own_socket_file(&self, call: &Call, path: &[u8]) -> Result<(SocketAddrAny, OwnedFd), Errno> {
        let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
        let path = of_caller(call, "cwd").join(crate::path(path));
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let held = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        if !held.read_link().is_ok_and(|real| self.rules.paths.access(&real) == Access::Write) {
            return Err(Errno::ACCESS);
        }
        Ok((SocketAddrUnix::new(held)?.into(), file))
    }

    /// Puts a connected socket in the place of the caller's, whose options are lost.
    fn replace_socket(&self, call: &Call, address: &SocketAddrAny) -> Result<(), Errno> {
        let place = descriptor(call);
        let mut kind = [0; 32];
        let theirs = of_caller(call, format!("fd/{place}"));
        rustix::fs::getxattr(theirs, "system.sockprotoname", &mut kind[..])?;
        if !kind.starts_with(b"TCP") && !kind.starts_with(b"UNIX") {
            return Err(Errno::ACCESS);
        }
        let flags = field(&of_caller(call, format!("fdinfo/{place}")), "flags:", 8);
        let flags = OFlags::from_bits_retain(flags.ok_or(Errno::BADF)?);
        let family = address.address_family();
        let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        net::connect(&socket, address)?;
        rustix::io::ioctl_fionbio(&socket, flags.contains(OFlags::NONBLOCK))?;
        let closes_on_exec = flags.contains(OFlags::CLOEXEC);
        self.listener.give(call, socket.as_fd(), Some(place), closes_on_exec).map(drop)
    }
}

/// The caller's own socket. Docker does not let a process take one.
fn borrow_socket(call: &Call) -> Option<OwnedFd> {
    let process = Pid::from_raw(field(&of_caller(call, "status"), "Tgid:", 10)? as i32)?;
    let process = pidfd_open(process, PidfdFlags::empty()).ok()?;
    pidfd_getfd(process, descriptor(call), PidfdGetfdFlags::empty()).ok()
}

fn descriptor(call: &Call) -> RawFd {
    call.args[0] as RawFd
}

fn of_caller(call: &Call, file: impl AsRef<Path>) -> PathBuf {
    Path::new("/proc").join(call.thread.to_string()).join(file)
}

fn field(file: &Path, name: &str, radix: u32) -> Option<u32> {
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    u32::from_str_radix(text.lines().find_map(|line| line.strip_prefix(name))?.trim(), radix).ok()
}

/// The rows of a table in `/proc/net`.
fn table(name: &str) -> impl Iterator<Item = String> + use<> {
    let file = File::open(Path::new("/proc/net").join(name)).into_iter();
    let lines = file.flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines.skip(1).map(|line| String::from_utf8_lossy(&line).into_owned())
}

fn column(row: &str, number: usize) -> &str {
    row.split_whitespace().nth(number).unwrap_or_default()
}

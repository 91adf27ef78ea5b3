//! The system calls that would lead around the rules.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::notifications::Listener;

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;
/// On x86-64, the bit that gives a call a second number.
const X32: i64 = 0x4000_0000;
/// The second numbers of `sendmsg` and `sendmmsg`, which differ from their first.
const X32_SENDS: [i64; 2] = [518, 538];

type Calls = BTreeMap<i64, Vec<SeccompRule>>;

/// Which sockets a process may make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sockets {
    Any,
    /// Those that its own namespaces hold in.
    Contained,
    /// Those that reach nothing without `connect`.
    Connecting,
}

/// Filters the calls of this thread, and of all that it starts.
pub(super) fn restrict_thread(sockets: Sockets) -> io::Result<()> {
    // A filter kills programs of another word size, so there is none without a need.
    if sockets == Sockets::Any && !can_type_on_terminal() {
        return Ok(());
    }
    let program = filter(refused(sockets), SeccompAction::Errno(libc::EACCES as u32))?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

/// Has the calls that `connections` answers wait for px, in this thread and all that it starts.
pub(super) fn hand_over_connections() -> io::Result<Listener> {
    // The library lacks that action, so one that it has is replaced.
    let mut program = filter(handed_over(), SeccompAction::Trace(0))?;
    let returns = (libc::BPF_RET | libc::BPF_K) as u16;
    let traces =
        |it: &&mut seccompiler::sock_filter| it.code == returns && it.k == libc::SECCOMP_RET_TRACE;
    program.iter_mut().filter(traces).for_each(|it| it.k = libc::SECCOMP_RET_USER_NOTIF);
    Listener::install(&program)
}

/// Whether a child could put a command in the input of the user's shell.
fn can_type_on_terminal() -> bool {
    let is_off = std::fs::read("/proc/sys/dev/tty/legacy_tiocsti").is_ok_and(|is| is == b"0\n");
    !is_off && std::fs::File::open("/dev/tty").is_ok()
}

fn refused(sockets: Sockets) -> Result<Calls, BackendError> {
    let mut refused = Calls::new();
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| rule([(1, Eq, request as i32)]));
    refused.insert(libc::SYS_ioctl, typing.into_iter().collect::<Result<Vec<_>, _>>()?);
    if sockets == Sockets::Any {
        return Ok(refused);
    }
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let mut kinds = vec![rule(families.map(|family| (0, Ne, family)))?];
    if sockets == Sockets::Connecting {
        let of_type = |kind| (1, MaskedEq(SOCKET_TYPE), kind);
        let protocols = [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP].map(|it| (2, Ne, it));
        for family in [libc::AF_INET, libc::AF_INET6] {
            kinds.push(rule([(0, Eq, family)].into_iter().chain(protocols.clone()))?);
            for kind in [libc::SOCK_RAW, libc::SOCK_SEQPACKET, libc::SOCK_DCCP] {
                kinds.push(rule([(0, Eq, family), of_type(kind)])?);
            }
        }
        // Either makes a Unix socket for datagrams, each of which names its own address.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            let datagrams = rule([(0, Eq, libc::AF_UNIX), of_type(kind)])?;
            kinds.push(datagrams.clone());
            refused.entry(libc::SYS_socketpair).or_default().push(datagrams);
        }
        // This flag connects without `connect`.
        let fast = libc::MSG_FASTOPEN;
        let sends = [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)];
        for (call, flags) in sends {
            refused.insert(call, vec![rule([(flags, MaskedEq(fast as u64), fast)])?]);
        }
    }
    refused.insert(libc::SYS_socket, kinds);
    // A ring makes sockets with no system call.
    refused.insert(libc::SYS_io_uring_setup, Vec::new());
    if cfg!(target_arch = "x86_64") {
        let calls = refused.keys().copied().chain([libc::SYS_connect]).chain(X32_SENDS);
        let calls: Vec<_> = calls.map(|call| (call | X32, Vec::new())).collect();
        refused.extend(calls);
    }
    Ok(refused)
}

fn handed_over() -> Result<Calls, BackendError> {
    let datagrams = |family| rule([(0, Eq, family), (1, MaskedEq(SOCKET_TYPE), libc::SOCK_DGRAM)]);
    Ok(Calls::from([
        (libc::SYS_connect, Vec::new()),
        (libc::SYS_listen, Vec::new()),
        (libc::SYS_socket, vec![datagrams(libc::AF_INET)?, datagrams(libc::AF_INET6)?]),
        (libc::SYS_prctl, vec![rule([(0, Eq, libc::PR_SET_DUMPABLE), (1, Eq, 0)])?]),
    ]))
}

/// A filter that meets `calls` with `action`, and allows all others.
fn filter(calls: Result<Calls, BackendError>, action: SeccompAction) -> io::Result<BpfProgram> {
    let machine = std::env::consts::ARCH.try_into();
    let build = || SeccompFilter::new(calls?, SeccompAction::Allow, action, machine?)?.try_into();
    build().map_err(io::Error::other::<BackendError>)
}

/// Matches a call of which each numbered argument compares with its value in that way.
fn rule(
    all: impl IntoIterator<Item = (u8, SeccompCmpOp, i32)>,
) -> Result<SeccompRule, BackendError> {
    let conditions = all.into_iter().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

//! The system calls that would lead around the rules.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;
/// On x86-64, the bit that gives a call a second number.
const X32: i64 = 0x4000_0000;

/// Which sockets a process may make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sockets {
    Any,
    /// Those that a network namespace holds in. Unix sockets reach the user's daemons.
    Internet,
    /// The one kind that Landlock's ports cover.
    Tcp,
}

/// Filters the calls of this thread, and of all that it starts.
pub(super) fn restrict_thread(sockets: Sockets) -> io::Result<()> {
    // A filter kills programs of another word size, so there is none without a need.
    if sockets == Sockets::Any && !can_type_on_terminal() {
        return Ok(());
    }
    let program = filter(sockets).map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

/// Whether a child could put a command in the input of the user's shell.
fn can_type_on_terminal() -> bool {
    let is_off = std::fs::read("/proc/sys/dev/tty/legacy_tiocsti").is_ok_and(|is| is == b"0\n");
    !is_off && std::fs::File::open("/dev/tty").is_ok()
}

fn filter(sockets: Sockets) -> Result<BpfProgram, BackendError> {
    let mut refused = BTreeMap::new();
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| rule([(1, Eq, request as i32)]));
    refused.insert(libc::SYS_ioctl, typing.into_iter().collect::<Result<Vec<_>, _>>()?);
    if sockets != Sockets::Any {
        let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        let mut kinds = vec![rule(families.map(|family| (0, Ne, family)))?];
        if sockets == Sockets::Tcp {
            let internet = || (0, Ne, libc::AF_NETLINK);
            kinds.push(rule([internet(), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)])?);
            for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW, libc::SOCK_SEQPACKET, libc::SOCK_DCCP] {
                kinds.push(rule([internet(), (1, MaskedEq(SOCKET_TYPE), kind)])?);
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
            let calls = [libc::SYS_socket, libc::SYS_io_uring_setup];
            refused.extend(calls.map(|call| (call | X32, Vec::new())));
        }
    }
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    let machine = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, machine)?.try_into()
}

/// Matches a call of which each numbered argument compares with its value in that way.
fn rule<const N: usize>(all: [(u8, SeccompCmpOp, i32); N]) -> Result<SeccompRule, BackendError> {
    let conditions = all.into_iter().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

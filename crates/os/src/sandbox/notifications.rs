//! The kernel's interface for answering a process's system calls. No safe library covers it.

#![expect(unsafe_code, reason = "these calls have no safe wrapper")]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{getpid, set_child_subreaper};

/// Where the calls arrive that a filter hands over.
pub(super) struct Listener(OwnedFd);

/// A system call that waits for its answer.
pub(super) struct Call {
    id: u64,
    pub(super) thread: u32,
    pub(super) number: i64,
    pub(super) args: [u64; 6],
}

pub(super) enum Answer {
    /// The kernel makes the call. Its arguments may have changed, so nothing may depend on them.
    Proceed,
    Return(i32),
    Fail(Errno),
}

impl Listener {
    /// Puts `filter` on this thread, and on all that it starts.
    pub(super) fn install(filter: &[seccompiler::sock_filter]) -> io::Result<Self> {
        rustix::thread::set_no_new_privs(true)?;
        let len = filter.len().try_into().map_err(io::Error::other)?;
        let program = libc::sock_fprog { len, filter: filter.as_ptr().cast_mut().cast() };
        // A signal must not restart a call that px has begun to make.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: the kernel only reads `program` and its `len` instructions, which have C's layout.
        match unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: it is a new descriptor, which nothing else owns.
            file => Ok(Self(unsafe { OwnedFd::from_raw_fd(file as RawFd) })),
        }
    }

    /// The next call, unless every process with the filter has ended.
    pub(super) fn next(&self) -> Option<Call> {
        loop {
            let mut ready = [PollFd::new(&self.0, PollFlags::IN)];
            match poll(&mut ready, None) {
                Err(Errno::INTR) => continue,
                Ok(_) if ready[0].revents().contains(PollFlags::IN) => {}
                _ => return None,
            }
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // SAFETY: this request takes that type.
            if unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }.is_ok() {
                let libc::seccomp_notif { id, pid, data, .. } = call;
                return Some(Call { id, thread: pid, number: data.nr.into(), args: data.args });
            }
        }
    }

    /// Fails if the caller is gone, so that its id may have passed to another process.
    pub(super) fn ensure_waiting(&self, call: &Call) -> Result<(), Errno> {
        // SAFETY: this request takes a call's id.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id }) }.map(drop)
    }

    /// Gives the caller a copy of `file`, as the descriptor `place` or else as a new one.
    pub(super) fn give(
        &self,
        call: &Call,
        file: BorrowedFd<'_>,
        place: Option<RawFd>,
        closes_on_exec: bool,
    ) -> Result<RawFd, Errno> {
        let mut order = libc::seccomp_notif_addfd {
            id: call.id,
            flags: place.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd() as u32,
            newfd: place.unwrap_or_default() as u32,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this request takes that type.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut order) }
    }

    pub(super) fn answer(&self, call: &Call, answer: Answer) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Return(value) => response.val = value.into(),
            Answer::Fail(error) => response.error = -error.raw_os_error(),
        }
        // SAFETY: this request takes that type. It fails only if the caller is gone.
        let _ = unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    /// # Safety
    ///
    /// `T` must be the type that `request` takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i32, Errno> {
        // SAFETY: the descriptor is open, and the caller vouches for the argument.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            value => Ok(value),
        }
    }
}

/// Keeps the orphans of `command` below it. Where Yama is on, px can read a call's address only
/// from its own descendants.
pub(super) fn keep_orphans(command: &mut Command) {
    // SAFETY: between fork and exec it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_child_subreaper(Some(getpid()))?)) };
}

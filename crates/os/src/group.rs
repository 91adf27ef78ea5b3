//! Processes that end together.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::process::{SHELL, command, detach};

/// A process group that ends when it is dropped, and also when px is killed outright.
///
/// Its leader is a shell that waits on a pipe from px, and signals its own group when the pipe
/// closes. As long as that shell is not reaped, the group's id cannot pass to anyone else, so
/// px never signals a stranger.
#[derive(Debug)]
pub struct ProcessGroup {
    id: Pid,
    leader: Child,
}

impl ProcessGroup {
    /// A group with no one in it but its leader.
    pub fn new() -> std::io::Result<Self> {
        let leader = detach(&mut command(SHELL, "/".as_ref(), [("PATH", "/usr/bin:/bin")]))
            .args(["-c", "trap '' HUP INT TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { id: Pid::from_child(&leader), leader })
    }

    /// Has `command` start in the group.
    pub fn admit(&self, command: &mut Command) {
        command.process_group(self.id.as_raw_nonzero().get());
    }

    /// Asks every member to end.
    pub fn terminate(&self) {
        // It fails only if the group has already ended.
        let _ = kill_process_group(self.id, Signal::TERM);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
        let _ = self.leader.wait();
    }
}

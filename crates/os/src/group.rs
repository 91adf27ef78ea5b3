//! Processes that end together.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::mark::{KILL_SCRIPT, Mark};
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
    mark: Mark,
    is_following: bool,
}

/// What the processes that a group follows use at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// How many there are.
    pub processes: u64,
    /// Their resident memory that no file backs, in bytes.
    pub memory: u64,
}

impl ProcessGroup {
    /// A group with no one in it but its leader.
    pub fn new() -> std::io::Result<Self> {
        let mark = Mark::new();
        let script = format!(
            "trap '' HUP INT TERM; read _; kill -TERM 0; sleep 1; {KILL_SCRIPT}; kill -KILL 0"
        );
        let leader = detach(&mut command(SHELL, "/".as_ref(), [("PATH", "/usr/bin:/bin")]))
            .args(["-c", &script, "px", &mark.0.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { id: Pid::from_child(&leader), leader, mark, is_following: false })
    }

    /// Has `command` start in the group.
    pub fn admit(&self, command: &mut Command) {
        command.process_group(self.id.as_raw_nonzero().get());
    }

    /// A command line that runs `line` once it has read one line from stdin. That leaves time
    /// for [`Self::follow`].
    pub fn held_back(line: Vec<OsString>) -> Vec<OsString> {
        let shell = [SHELL, "-c", r#"read _ && exec "$@""#, "px"];
        shell.into_iter().map(Into::into).chain(line).collect()
    }

    /// On Linux, has all that the child `pid` starts from now on end with the group, even what
    /// leaves it. The child must not have been reaped.
    pub fn follow(&mut self, pid: u32) {
        if let Some(pid) = pid.try_into().ok().and_then(Pid::from_raw) {
            self.mark.put_on(pid);
            self.is_following = true;
        }
    }

    /// What the processes that it follows use now.
    pub fn load(&self) -> Load {
        let memory = self.mark.memory();
        Load { processes: memory.len() as u64, memory: memory.iter().sum() }
    }

    /// Asks every member to end.
    pub fn terminate(&self) {
        // It fails only if the group has already ended.
        let _ = kill_process_group(self.id, Signal::TERM);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if self.is_following {
            self.mark.kill_all();
        }
        let _ = kill_process_group(self.id, Signal::KILL);
        let _ = self.leader.wait();
    }
}

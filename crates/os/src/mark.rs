//! Finding the descendants of a process, even those that left its group or cleared their variables.
//!
//! Linux has not enforced the limit on file locks since 2.4, but children inherit it and `/proc`
//! shows it. So a random value of that limit marks a process and all that it starts.

use std::collections::HashSet;

use procfs::process::{Process, all_processes};
use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, Signal, getrlimit, pidfd_open, pidfd_send_signal, prlimit,
};

/// For a shell: kills the processes whose mark is `$1`.
pub(crate) const KILL_SCRIPT: &str = r#"for _ in 1 2 3; do
    for file in $(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits); do
        file=${file%/*}; kill -KILL "${file##*/}"
    done
done"#;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark(pub(crate) u64);

impl Mark {
    /// One that no limit that a person has set can equal.
    pub(crate) fn new() -> Self {
        Self(fastrand::u64(1 << 61..1 << 62))
    }

    /// This fails under a hard limit on locks. Only the process's group is ended then.
    pub(crate) fn put_on(self, pid: Pid) {
        let limit = Rlimit { current: Some(self.0), ..getrlimit(Resource::Locks) };
        let _ = prlimit(Some(pid), Resource::Locks, limit);
    }

    /// This is asked of every process after each step, so only one row is parsed.
    fn is_on(self, process: &Process) -> bool {
        let limits = process.open_relative("limits").map(std::io::read_to_string);
        let Ok(Ok(limits)) = limits else { return false };
        let row = limits.lines().find_map(|line| line.strip_prefix("Max file locks"));
        row.and_then(|row| row.split_whitespace().next()?.parse().ok()) == Some(self.0)
    }

    fn processes(self) -> impl Iterator<Item = Process> {
        all_processes().into_iter().flatten().flatten().filter(move |process| self.is_on(process))
    }

    /// For each marked process, the bytes of memory that no file backs.
    pub(crate) fn memory(self) -> Vec<u64> {
        let pages = self.processes().filter_map(|process| process.statm().ok());
        pages.map(|it| it.resident.saturating_sub(it.shared) * procfs::page_size()).collect()
    }

    /// Looks again until it finds no new one, since a process may fork just before it is killed.
    pub(crate) fn kill_all(self) {
        let mut killed = HashSet::new();
        loop {
            let before = killed.len();
            for process in self.processes().filter(|process| killed.insert(process.pid)) {
                // The handle stays with one process, even if its id passes to another.
                if let Some(pid) = Pid::from_raw(process.pid)
                    && let Ok(handle) = pidfd_open(pid, PidfdFlags::empty())
                    && self.is_on(&process)
                {
                    let _ = pidfd_send_signal(handle, Signal::KILL);
                }
            }
            if killed.len() == before {
                return;
            }
        }
    }
}

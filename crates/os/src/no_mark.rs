//! Outside Linux, a process that has left its group cannot be found.

use rustix::process::Pid;

pub(crate) const KILL_SCRIPT: &str = ":";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark(pub(crate) u64);

impl Mark {
    pub(crate) fn new() -> Self {
        Self(0)
    }

    pub(crate) fn put_on(self, _: Pid) {}

    pub(crate) fn memory(self) -> Vec<u64> {
        Vec::new()
    }

    pub(crate) fn kill_all(self) {}
}

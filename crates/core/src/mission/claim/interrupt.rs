//! Interrupting a mission from another process. That leaves a file, and the one that has the mission
//! looks for it. A signal would reach all the missions of that process.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use px_agents::{CancellationToken, store};

use crate::Result;
use crate::shared::records::Records;

pub(crate) const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// Why a person interrupts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interrupt {
    Stop,
    /// The agent is to read a message now.
    Message,
}

impl Interrupt {
    const ALL: [Self; 2] = [Self::Stop, Self::Message];

    fn file(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Message => "interrupt",
        }
    }

    pub(crate) fn send(self, records: &Records) -> Result<()> {
        Ok(store::append(&records.file(self.file()), b"")?)
    }

    pub(crate) fn pending(records: &Records) -> Option<Self> {
        Self::ALL.into_iter().find(|it| records.file(it.file()).exists())
    }

    pub(crate) fn clear(self, records: &Records) -> Result<()> {
        Ok(records.remove(self.file())?)
    }
}

/// For whoever takes a mission: these were meant for an earlier process.
pub(super) fn forget(records: &Records) -> Result<()> {
    Interrupt::ALL.into_iter().try_for_each(|it| it.clear(records))
}

/// Cancels a token when an interrupt comes, for as long as it is not dropped.
pub(crate) struct Listener {
    _alive: Sender<()>,
}

impl Listener {
    pub(crate) fn start(records: &Records, cancel: &CancellationToken) -> Self {
        let (alive, dropped) = mpsc::channel();
        let records = records.clone();
        let cancel = cancel.clone();
        // A thread, because a mission's git work blocks its task.
        std::thread::spawn(move || {
            while dropped.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if Interrupt::pending(&records).is_some() {
                    return cancel.cancel();
                }
            }
        });
        Self { _alive: alive }
    }
}

//! Whether a gate runs beside others, in this process or another, and having it run alone.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use px_agents::{CancellationToken, Environment};

use super::ports;
use super::pulse::{Listener, Pulse};
use crate::model::Result;

const ENTRY: &str = "gates-entry";
const RUNNING: &str = "gates-running";
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Company {
    Any,
    /// It waits for the gates that are running, and later ones wait for it.
    Alone,
}

/// Held while gates run.
#[derive(Default)]
pub(crate) struct GateTurn {
    running: Option<Held>,
    found_others: bool,
    /// The file in which each turn leaves a mark as it begins, and this one's.
    mark: Option<(PathBuf, [u8; 8])>,
}

struct Held {
    file: File,
    _pulse: Pulse,
}

impl Drop for Held {
    fn drop(&mut self) {
        // A child that another thread is starting holds a copy of the file until it execs.
        let _ = self.file.unlock();
    }
}

impl GateTurn {
    pub(crate) async fn take(
        locks: &Path,
        company: Company,
        env: &Environment,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let open = |name| File::options().append(true).create(true).open(locks.join(name)).ok();
        // A px inside a step would wait for the step that waits for it.
        let is_inside = env.get(ports::COUNT_VARIABLE).is_some();
        let is_usable = !is_inside && std::fs::create_dir_all(locks).is_ok();
        let files = is_usable.then(|| open(ENTRY).zip(open(RUNNING))).flatten();
        let Some((entry, running)) = files else { return Ok(Self::default()) };

        // One that waits to be alone holds the entry, so that no newcomer overtakes it.
        let held = |file, name| Held { file, _pulse: Pulse::on(&locks.join(name)) };
        wait(cancel, &locks.join(ENTRY), || entry.try_lock()).await?;
        let _entry = held(entry, ENTRY);
        let found_others = running.try_lock().is_err();
        let path = locks.join(RUNNING);
        match company {
            Company::Any => wait(cancel, &path, || running.try_lock_shared()).await?,
            Company::Alone if found_others => wait(cancel, &path, || running.try_lock()).await?,
            Company::Alone => {}
        }
        let mark = (locks.join("gates-last"), fastrand::u64(..).to_ne_bytes());
        let mark = std::fs::write(&mark.0, mark.1).is_ok().then_some(mark);
        Ok(Self { running: Some(held(running, RUNNING)), found_others, mark })
    }

    /// Ends the turn, and says whether another gate ran at some time during it.
    pub(crate) fn end(mut self) -> bool {
        let was_joined =
            self.mark.is_some_and(|(file, own)| std::fs::read(file).is_ok_and(|last| last != own));
        self.running.take();
        self.found_others || was_joined
    }
}

/// Waits for the lock on `path`, unless all who hold it are suspended.
async fn wait(
    cancel: &CancellationToken,
    path: &Path,
    try_lock: impl Fn() -> Result<(), TryLockError>,
) -> Result<()> {
    let mut holders = Listener::default();
    while matches!(try_lock(), Err(TryLockError::WouldBlock)) && !holders.is_silent(path) {
        let paused = cancel.run_until_cancelled(tokio::time::sleep(POLL)).await;
        paused.ok_or(px_agents::Error::Cancelled)?;
    }
    Ok(())
}

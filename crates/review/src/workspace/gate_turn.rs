//! Whether a gate runs beside others, in this process or another, and having it run alone.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use px_agents::{CancellationToken, Environment};

use super::ports;
use crate::Result;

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

struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        // A child that another thread is starting holds a copy of the file until it execs.
        let _ = self.0.unlock();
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
        let files = is_usable.then(|| open("gates-entry").zip(open("gates-running"))).flatten();
        let Some((entry, running)) = files else { return Ok(Self::default()) };

        // One that waits to be alone holds the entry, so that no newcomer overtakes it.
        wait(cancel, || entry.try_lock()).await?;
        let _entry = Held(entry);
        let found_others = running.try_lock().is_err();
        match company {
            Company::Any => wait(cancel, || running.try_lock_shared()).await?,
            Company::Alone if found_others => wait(cancel, || running.try_lock()).await?,
            Company::Alone => {}
        }
        let mark = (locks.join("gates-last"), fastrand::u64(..).to_ne_bytes());
        let mark = std::fs::write(&mark.0, mark.1).is_ok().then_some(mark);
        Ok(Self { running: Some(Held(running)), found_others, mark })
    }

    /// Ends the turn, and says whether another gate ran at some time during it.
    pub(crate) fn end(mut self) -> bool {
        let was_joined =
            self.mark.is_some_and(|(file, own)| std::fs::read(file).is_ok_and(|last| last != own));
        self.running.take();
        self.found_others || was_joined
    }
}

async fn wait(
    cancel: &CancellationToken,
    try_lock: impl Fn() -> Result<(), TryLockError>,
) -> Result<()> {
    while matches!(try_lock(), Err(TryLockError::WouldBlock)) {
        let paused = cancel.run_until_cancelled(tokio::time::sleep(POLL)).await;
        paused.ok_or(px_agents::Error::Cancelled)?;
    }
    Ok(())
}

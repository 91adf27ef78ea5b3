//! Telling a process that is at work from one that is suspended. Both keep their locks.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant, SystemTime};

const INTERVAL: Duration = Duration::from_millis(500);
/// A process that has been silent for this long is taken to be suspended.
const SILENCE: Duration = Duration::from_secs(5);

/// Renews the time of a file for as long as this exists and its process runs.
#[derive(Debug)]
pub(crate) struct Pulse {
    _stop: Sender<()>,
}

impl Pulse {
    pub(crate) fn on(path: &Path) -> Self {
        let (stop, stopped) = mpsc::channel();
        let file = File::options().append(true).open(path);
        // A thread, since the task that holds this may be busy with git. Without one, others only
        // stop waiting sooner.
        let _ = std::thread::Builder::new().spawn(move || {
            while file.as_ref().is_ok_and(|file| px_os::touch(file).is_ok())
                && stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout)
            {}
        });
        Self { _stop: stop }
    }
}

/// Watches a file that another process gives a [`Pulse`].
#[derive(Default)]
pub(crate) struct Listener(Option<(Option<SystemTime>, Instant)>);

impl Listener {
    pub(crate) fn is_silent(&mut self, path: &Path) -> bool {
        let time = path.metadata().and_then(|file| file.modified()).ok();
        self.0.take_if(|(last, _)| *last != time);
        self.0.get_or_insert_with(|| (time, Instant::now())).1.elapsed() >= SILENCE
    }
}

//! Deleting the refs of steps that are over, while px goes on.
//!
//! A px that is killed between the end of an order and the record of its result pays for the step
//! again, so no push may stand between the two.

use std::sync::Mutex;
use std::thread::JoinHandle;

use crate::attempt::lock;
use crate::journal::Entry;
use crate::messages::StepRefs;

/// Dropping it waits until the refs are gone.
#[derive(Default)]
pub(crate) struct Clearing(Mutex<Vec<JoinHandle<()>>>);

impl Clearing {
    /// Ends the order at once. What cannot be deleted now is left for the next run.
    pub(crate) fn start(&self, refs: StepRefs, mut entry: Entry) {
        entry.end();
        let thread = std::thread::Builder::new().spawn(move || match refs.clear() {
            Ok(()) => entry.forget(),
            Err(error) => {
                tracing::warn!(%error, "a step's refs stay on the exchange until the next run");
            }
        });
        let mut threads = lock(&self.0);
        threads.retain(|it| !it.is_finished());
        threads.extend(thread);
    }
}

impl Drop for Clearing {
    fn drop(&mut self) {
        for thread in lock(&self.0).drain(..) {
            let _ = thread.join();
        }
    }
}

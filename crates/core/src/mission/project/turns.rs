//! The order in which the missions of one process resolve conflicts in the same file.
//!
//! Side by side, each landing would undo the others' resolutions, and an agent would be paid for
//! each again. No other mission waits, and no other process.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use px_git::RepoPath;
use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Clone, Default)]
pub(crate) struct Turns(Arc<std::sync::Mutex<BTreeMap<RepoPath, Arc<Mutex<()>>>>>);

/// It ends when this is dropped.
pub(crate) struct Turn {
    _files: Vec<OwnedMutexGuard<()>>,
}

impl Turns {
    pub(crate) async fn wait_for(&self, mut files: Vec<RepoPath>) -> Turn {
        // In one order, so that no two missions wait for each other.
        files.sort();
        files.dedup();
        let mut taken = Vec::new();
        for file in files {
            let queue = {
                let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                Arc::clone(queues.entry(file).or_default())
            };
            taken.push(queue.lock_owned().await);
        }
        Turn { _files: taken }
    }
}

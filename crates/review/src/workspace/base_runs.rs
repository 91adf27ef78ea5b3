//! What gates have shown on bases, so that each runs there once however many changes fail it.
//!
//! It lasts for one process only: a user who then installs a missing tool expects a new answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use px_git::{RepoPath, TreeId};
use tokio::sync::OnceCell;

use crate::GateRun;

/// One gate on one base.
#[derive(Clone, Debug)]
pub(crate) struct BaseRun {
    pub(crate) run: GateRun,
    /// The user's ignored files, if it fails without them and passes with them.
    pub(crate) needs: Vec<RepoPath>,
}

/// The tree, the command, and the digest of the preparation.
type Key = (TreeId, String, u64);

#[derive(Debug, Default)]
pub(crate) struct BaseRuns(Mutex<HashMap<Key, Arc<OnceCell<BaseRun>>>>);

impl BaseRuns {
    pub(crate) fn entry(&self, key: Key) -> Arc<OnceCell<BaseRun>> {
        Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default())
    }
}

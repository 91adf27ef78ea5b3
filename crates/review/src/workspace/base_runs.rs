//! What gates have shown on bases, so that each runs there once however many changes fail it.
//!
//! It lasts for one process only: a user who then installs a missing tool expects a new answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use px_git::{RepoPath, TreeId};
use tokio::sync::OnceCell;

use crate::model::GateRun;

/// How gates did on a base.
#[derive(Clone, Debug)]
pub(crate) struct BaseResult {
    /// Up to the first that failed.
    pub(crate) runs: Vec<GateRun>,
    /// The user's ignored files, if it fails without them and passes with them.
    pub(crate) needs: Vec<RepoPath>,
}

/// The tree, the commands, and the digest of the preparation.
type Key = (TreeId, Vec<String>, u64);
type Answer = Arc<OnceCell<BaseResult>>;

#[derive(Debug, Default)]
pub(crate) struct BaseRuns(Mutex<HashMap<Key, Answer>>);

impl BaseRuns {
    pub(crate) fn entry(&self, key: Key) -> Answer {
        Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default())
    }
}

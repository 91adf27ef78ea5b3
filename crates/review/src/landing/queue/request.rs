//! How a change is to go through a queue.

use px_git::{BranchName, RepoPath};

/// How a change is to go through a queue.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueRequest {
    /// The branch to land on.
    pub branch: BranchName,
    /// The files that say what a change must pass. Once one has changed, it is judged anew.
    pub rules: Vec<RepoPath>,
    /// The names of the ledgers of changes that must land first.
    pub after: Vec<String>,
    /// Its batch is gated on top of earlier ones while fewer than this many are being gated.
    pub jobs: usize,
}

impl QueueRequest {
    /// For a change that depends on nothing, with one batch at a time.
    pub fn new(branch: BranchName) -> Self {
        Self { branch, rules: Vec::new(), after: Vec::new(), jobs: 1 }
    }
}

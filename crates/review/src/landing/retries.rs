//! Starting again after a race with someone else's git.

use px_git::{Error, Repo};

use super::landings;

/// How often people may move the branch under one change. Another of px's own landings is progress,
/// and does not count.
const BRANCH_MOVES: u32 = 10;
const GC_FAILURES: u32 = 30;

/// Decides whether work that has failed is begun again. The ledger makes that cheap: what an agent
/// has finished is not paid for twice.
#[derive(Debug, Default)]
pub struct Retries {
    branch_moves: u32,
    gc_failures: u32,
}

impl Retries {
    /// Whether `error` is a race that another try may win.
    pub fn allow(&mut self, repo: &Repo, error: &Error) -> bool {
        let is_allowed = match error {
            Error::BranchMoved { found: Some(found), .. } => {
                self.branch_moves += u32::from(!landings::is_own(repo, *found));
                self.branch_moves < BRANCH_MOVES
            }
            _ if error.may_come_from_gc() => {
                self.gc_failures += 1;
                repo.reopen_objects();
                // A collection before this process began may have left something to repair.
                self.gc_failures <= if repo.has_seen_gc() { GC_FAILURES } else { 1 }
            }
            _ => false,
        };
        tracing::debug!(%error, is_allowed, "asked to try again");
        is_allowed
    }
}

//! Asking of many commits whether a branch has them, for the price of one walk.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use crate::{CommitId, Repo, Result};

/// What is known so far of the history of some commits.
#[derive(Debug, Default)]
pub struct Ancestry(Mutex<HashMap<CommitId, Walk>>);

#[derive(Debug)]
struct Walk {
    seen: HashSet<CommitId>,
    /// Those whose parents are still to be seen, each with its child's time.
    next: BinaryHeap<(i64, CommitId)>,
}

impl Ancestry {
    /// Like [`Repo::is_ancestor`].
    pub fn has(&self, repo: &Repo, tip: CommitId, ancestor: CommitId) -> Result<bool> {
        let time = read(repo, ancestor).map_or(i64::MAX, |(time, _)| time);
        let mut walks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = || Walk { seen: [tip].into(), next: [(i64::MAX, tip)].into() };
        let Walk { seen, next } = walks.entry(tip).or_insert_with(start);
        while !seen.contains(&ancestor) && next.peek().is_some_and(|(newest, _)| *newest >= time) {
            // A shallow clone ends somewhere.
            let Some((time, parents)) = next.pop().and_then(|(_, id)| read(repo, id)) else {
                break;
            };
            next.extend(parents.into_iter().filter(|it| seen.insert(*it)).map(|it| (time, it)));
        }
        let is_seen = seen.contains(&ancestor);
        drop(walks);
        // Clocks can be wrong, so a miss is not final.
        Ok(is_seen || repo.is_ancestor(ancestor, tip)?)
    }
}

/// When a commit was made, and its parents.
fn read(repo: &Repo, id: CommitId) -> Option<(i64, Vec<CommitId>)> {
    let gix = repo.gix();
    let commit = gix.find_commit(id.0).ok()?;
    Some((
        commit.time().ok()?.seconds,
        commit.parent_ids().map(|it| CommitId(it.detach())).collect(),
    ))
}

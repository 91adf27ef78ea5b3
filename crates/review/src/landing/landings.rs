//! What has landed, and keeping out of a landing's way.

use px_agents::store::Lock;
use px_git::{BranchName, CommitId, Repo};

use crate::ledger::Ledger;
use crate::model::{Error, Result};
use crate::workspace::files_lock;

/// The folder of refs that keep what has landed on a branch that people work on.
const LANDED: &str = "landed";

/// Keeps px from updating a checkout's files, which look dirty for that moment.
pub fn exclude(repo: &Repo) -> Result<Lock> {
    files_lock::take(repo)
}

/// Takes back what a landing on `branch` did if it was cut off, and frees the locks that it held.
pub fn recover(repo: &Repo, branch: &BranchName) -> Result<()> {
    if let Some(checkout) = repo.checkout_of(branch)? {
        checkout.undo_unfinished_advance()?;
    }
    Ok(repo.clear_abandoned_lock(branch)?)
}

/// The commit that the change with the ledger `name` landed as, while that is kept.
pub fn kept(repo: &Repo, name: &str) -> Result<Option<CommitId>> {
    Ok(repo.held(&ref_of(name))?)
}

/// Like [`kept`], if `branch` has that commit. Another process may have landed it there.
pub fn on_branch(repo: &Repo, name: &str, branch: &BranchName) -> Result<Option<CommitId>> {
    let Some((kept, tip)) = kept(repo, name)?.zip(repo.branch(branch)?) else { return Ok(None) };
    Ok(repo.is_ancestor(kept, tip)?.then_some(kept))
}

/// Stops keeping each landed commit that `is_safe`, given its ledger's name, says is.
pub fn release_kept(repo: &Repo, is_safe: impl Fn(&str, CommitId) -> bool) -> Result<()> {
    let mut safe = Vec::new();
    for name in repo.held_in(LANDED)? {
        if repo.held(&name)?.is_some_and(|commit| is_safe(&name[LANDED.len() + 1..], commit)) {
            safe.push(name);
        }
    }
    Ok(repo.release(&safe)?)
}

/// Takes the commit that the change of `ledger` landed as, on `base`, for its approved one again. It
/// is for a branch that has lost that commit.
pub fn approve_again(repo: &Repo, ledger: &Ledger, base: CommitId) -> Result<()> {
    let landed = ledger.landed_name().map(|name| kept(repo, name)).transpose()?.flatten();
    let candidate = ledger.candidate(base, landed.ok_or(Error::NotWhatWasChecked)?)?;
    ledger.set_approval(Some(&candidate))
}

pub(super) fn ref_of(name: &str) -> String {
    format!("{LANDED}/{name}")
}

/// Whether px itself put `commit` on a branch.
pub(super) fn is_own(repo: &Repo, commit: CommitId) -> bool {
    let names = repo.held_in(LANDED).unwrap_or_default();
    names.iter().any(|name| repo.held(name).is_ok_and(|held| held == Some(commit)))
}

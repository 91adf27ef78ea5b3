//! The one way in which a branch takes a change: prepare it with no lock, then publish it.

use jiff::ZonedDateTime;
use px_agents::store::Lock;
use px_git::{BranchName, CommitId, Repo};

use super::landings;
use crate::attempt::{Rounds, Verified};
use crate::model::{Error, Result};

/// What to do if the branch is checked out somewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CheckedOut {
    /// Do not move it.
    Refuse,
    /// Update that checkout too, unless an uncommitted edit is in the way.
    Update,
}

/// A commit that is known to hold exactly a verified change. Nothing slow is left to do.
pub(crate) struct Landing {
    repo: Repo,
    pub(crate) verified: Verified,
    commit: CommitId,
    reason: String,
    now: ZonedDateTime,
}

impl Landing {
    /// For the candidate's own commit.
    pub(crate) fn of(rounds: &Rounds, verified: Verified) -> Result<Self> {
        let commit = verified.candidate.commit;
        if rounds.workspaces.repo.commit(commit)?.parents != [verified.candidate.base] {
            return Err(Error::NotWhatWasChecked);
        }
        Self::of_series(rounds, verified, commit)
    }

    /// For the last of several commits that the loop has written.
    pub(super) fn of_series(rounds: &Rounds, verified: Verified, last: CommitId) -> Result<Self> {
        if !verified.candidate.authors.is_empty() && !verified.policy.gates.suffice() {
            return Err(Error::NoGate);
        }
        let repo = rounds.workspaces.repo.clone();
        let written = repo.commit(last)?;
        if written.tree != verified.candidate.tree {
            return Err(Error::NotWhatWasChecked);
        }
        let reason = format!("px: {}", written.subject());
        Ok(Self { repo, verified, commit: last, reason, now: rounds.workspaces.clock.now() })
    }

    /// The commit that the branch will have.
    pub(crate) fn commit(&self) -> CommitId {
        self.commit
    }

    /// Moves `branch` from `old` to the commit, by compare-and-swap. The caller has seen the gates
    /// pass on that.
    pub(crate) fn publish_from(
        &self,
        old: CommitId,
        branch: &BranchName,
        checked_out: CheckedOut,
    ) -> Result<()> {
        let Self { repo, verified, commit, reason, now } = self;
        let updates = checked_out == CheckedOut::Update;
        let lock = updates.then(|| landings::exclude(repo)).transpose()?;
        self.ensure_no_one_objects()?;
        if let Some(lock) = &lock {
            let kept = verified.ledger.landed_name().map(|name| (name, *commit));
            advance(lock, repo, branch, (old, *commit), kept.as_slice(), reason, now)?;
        } else {
            repo.ensure_not_checked_out(branch)?;
            repo.move_branch(branch, Some(old), *commit, reason, now)?;
        }
        tracing::info!(%branch, %commit, "landed");
        Ok(())
    }

    pub(crate) fn ensure_gated(&self) -> Result<()> {
        self.verified.policy.gates_the_candidate().then_some(()).ok_or(Error::NotWhatWasChecked)
    }

    pub(crate) fn ensure_no_one_objects(&self) -> Result<()> {
        let objections = self.verified.ledger.history().person_objections;
        if !objections.is_empty() {
            return Err(Error::PersonObjects(objections));
        }
        if self.verified.ledger.has_unread()? { Err(Error::UnreadMessages) } else { Ok(()) }
    }
}

/// Moves a branch that people work on, under [`landings::exclude`]. `kept` has the ledger's name and
/// the commit of each change that lands.
pub(crate) fn advance(
    _exclusion: &Lock,
    repo: &Repo,
    branch: &BranchName,
    (old, new): (CommitId, CommitId),
    kept: &[(&str, CommitId)],
    reason: &str,
    now: &ZonedDateTime,
) -> Result<()> {
    // A `git stash` that began before the move can put the branch back afterwards.
    kept.iter().try_for_each(|(name, commit)| repo.hold(&landings::ref_of(name), *commit))?;
    let moved = repo.advance_branch(branch, old, new, reason, now);
    if moved.is_err() {
        // The first error is the one to report.
        let _ =
            repo.release(&kept.iter().map(|(name, _)| landings::ref_of(name)).collect::<Vec<_>>());
    }
    Ok(moved?)
}

//! The one way in which a branch takes a change: prepare it with no lock, then publish it.

use jiff::ZonedDateTime;
use px_agents::store::Lock;
use px_git::{BranchName, CommitId, Repo};

use crate::attempt::Verified;
use crate::model::{Error, Gate, Result};

/// The folder of refs that keep what has landed on a branch that people work on.
const LANDED: &str = "landed";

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
pub struct Landing {
    repo: Repo,
    pub(crate) verified: Verified,
    commit: CommitId,
    reason: String,
    now: ZonedDateTime,
}

impl Landing {
    pub(crate) fn new(
        repo: &Repo,
        verified: Verified,
        commit: CommitId,
        now: ZonedDateTime,
    ) -> Result<Self> {
        if repo.commit(commit)?.parents != [verified.candidate.base] {
            return Err(Error::NotWhatWasChecked);
        }
        Self::of_series(repo, verified, commit, now)
    }

    /// Like [`Self::new`], for the last of several commits that the loop has written.
    pub(crate) fn of_series(
        repo: &Repo,
        verified: Verified,
        last: CommitId,
        now: ZonedDateTime,
    ) -> Result<Self> {
        let written = repo.commit(last)?;
        if written.tree != verified.candidate.tree {
            return Err(Error::NotWhatWasChecked);
        }
        let reason = format!("px: {}", written.subject());
        Ok(Self { repo: repo.clone(), verified, commit: last, reason, now })
    }

    /// The commit that the branch will have. A workflow writes it in its journal first.
    pub fn commit(&self) -> CommitId {
        self.commit
    }

    /// Moves `branch` from the candidate's base to the commit, by compare-and-swap.
    pub fn publish(self, branch: &BranchName, checked_out: CheckedOut) -> Result<CommitId> {
        self.ensure_gated()?;
        self.publish_from(self.verified.candidate.base, branch, checked_out)
    }

    /// The gates that it is held to.
    pub fn gates(&self) -> &[Gate] {
        &self.verified.policy.gates
    }

    /// Gives the commit to be pushed to a forge, which then lands it by its own rules.
    pub fn hand_to_forge(self) -> Result<CommitId> {
        self.ensure_gated()?;
        self.ensure_no_one_objects().map(|()| self.commit)
    }

    /// The caller has seen the gates pass on the commit.
    pub(crate) fn publish_from(
        &self,
        old: CommitId,
        branch: &BranchName,
        checked_out: CheckedOut,
    ) -> Result<CommitId> {
        let Self { repo, verified, commit, reason, now } = self;
        let lock = (checked_out == CheckedOut::Update).then(|| Self::exclude(repo)).transpose()?;
        self.ensure_no_one_objects()?;
        if let Some(lock) = &lock {
            let kept = verified.ledger.landed_name().map(|name| (name, *commit));
            advance(lock, repo, branch, (old, *commit), kept.as_slice(), reason, now)?;
        } else {
            repo.ensure_not_checked_out(branch)?;
            repo.move_branch(branch, Some(old), *commit, reason, now)?;
        }
        tracing::info!(%branch, %commit, "landed");
        Ok(*commit)
    }

    fn ensure_gated(&self) -> Result<()> {
        self.verified.policy.gates_the_candidate().then_some(()).ok_or(Error::NotWhatWasChecked)
    }

    pub(crate) fn ensure_no_one_objects(&self) -> Result<()> {
        let objections = self.verified.ledger.history().person_objections;
        if !objections.is_empty() {
            return Err(Error::PersonObjects(objections));
        }
        if self.verified.ledger.has_unread()? { Err(Error::UnreadMessages) } else { Ok(()) }
    }

    /// Keeps px from updating a checkout's files, which look dirty for that moment.
    pub fn exclude(repo: &Repo) -> Result<Lock> {
        crate::workspace::files_lock::take(repo)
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
        Ok(repo.held(&landed_ref(name))?)
    }

    /// Like [`Self::kept`], if `branch` has that commit. Another process may have landed it there.
    pub fn on_branch(repo: &Repo, name: &str, branch: &BranchName) -> Result<Option<CommitId>> {
        let Some((kept, tip)) = Self::kept(repo, name)?.zip(repo.branch(branch)?) else {
            return Ok(None);
        };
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
}

/// Moves a branch that people work on, under [`Landing::exclude`]. `kept` has the ledger's name and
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
    kept.iter().try_for_each(|(name, commit)| repo.hold(&landed_ref(name), *commit))?;
    let moved = repo.advance_branch(branch, old, new, reason, now);
    if moved.is_err() {
        // The first error is the one to report.
        let _ = repo.release(&kept.iter().map(|(name, _)| landed_ref(name)).collect::<Vec<_>>());
    }
    Ok(moved?)
}

pub(crate) fn landed_ref(name: &str) -> String {
    format!("{LANDED}/{name}")
}

/// Whether px itself put `commit` on a branch.
pub(crate) fn is_own(repo: &Repo, commit: CommitId) -> bool {
    let names = repo.held_in(LANDED).unwrap_or_default();
    names.iter().any(|name| repo.held(name).is_ok_and(|held| held == Some(commit)))
}

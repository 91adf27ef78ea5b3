//! Branches, and moving them by compare-and-swap.

use std::time::Duration;

use gix::lock::acquire::Fail;
use gix::refs::transaction::{LogChange, PreviousValue, RefEdit};
use jiff::ZonedDateTime;

use crate::repo::packed_refs_time;
use crate::{BranchName, CommitId, Error, Repo, Result};

/// How long to wait for a ref that git has locked.
pub(crate) const LOCK_WAIT: Fail = Fail::AfterDurationWithBackoff(Duration::from_secs(2));

impl Repo {
    /// Where a local branch points, if it exists.
    pub fn branch(&self, name: &BranchName) -> Result<Option<CommitId>> {
        self.read_ref(&name.full())
    }

    pub(crate) fn read_ref(&self, full_name: &str) -> Result<Option<CommitId>> {
        let gix = self.gix();
        loop {
            // gix reads the packed refs before the loose one, which `git gc` may pack in between.
            let packed = packed_refs_time(self.common_dir());
            let found = gix.try_find_reference(full_name).map_err(Error::storage)?;
            let id = found.map(|mut found| found.follow_to_object()).transpose();
            if packed == packed_refs_time(self.common_dir()) {
                return Ok(id.map_err(Error::storage)?.map(|id| CommitId(id.detach())));
            }
        }
    }

    /// The commits that a branch has pointed at, as far as its reflog goes, the newest first.
    pub fn former_tips(&self, name: &BranchName) -> Result<Vec<CommitId>> {
        let file = self.common_dir().join("logs").join(name.full());
        let log = match std::fs::read(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            log => log.map_err(Error::io(file))?,
        };
        let lines = gix::refs::file::log::iter::forward(&log).flatten();
        let ids = lines.flat_map(|line| [line.previous_oid(), line.new_oid()]);
        let mut tips: Vec<_> = ids.filter(|id| !id.is_null()).map(CommitId).collect();
        tips.dedup();
        tips.reverse();
        Ok(tips)
    }

    /// Where a local branch points. It must exist.
    pub fn branch_tip(&self, name: &BranchName) -> Result<CommitId> {
        self.branch(name)?.ok_or_else(|| match self.resolve(name.as_str()) {
            Err(error) => error,
            Ok(_) => Error::UnknownRevision { revision: name.full() },
        })
    }

    /// Every local branch, in order of name.
    pub fn branches(&self) -> Result<Vec<(BranchName, CommitId)>> {
        let gix = self.gix();
        let references = gix.references().map_err(Error::storage)?;
        let mut branches = Vec::new();
        for branch in references.local_branches().map_err(Error::storage)? {
            let branch = branch.map_err(Error::storage)?;
            let name = BranchName::from_full(branch.name().as_bstr());
            branches.extend(name.zip(branch.try_id().map(|id| CommitId(id.detach()))));
        }
        Ok(branches)
    }

    /// Every ref that can be read.
    pub(crate) fn all_refs(&self) -> Result<Vec<gix::refs::Reference>> {
        let gix = self.gix();
        loop {
            // A ref that `git gc` packs meanwhile could be missed in both places.
            let packed = packed_refs_time(self.common_dir());
            let refs = gix.refs.iter().map_err(Error::storage)?;
            let found = refs.all().map(|all| all.flatten().collect());
            if packed == packed_refs_time(self.common_dir()) {
                return found.map_err(Error::storage);
            }
        }
    }

    /// Every remote-tracking branch, such as `origin/main`, in order of name.
    pub fn remote_branches(&self) -> Result<Vec<(String, CommitId)>> {
        let gix = self.gix();
        let references = gix.references().map_err(Error::storage)?;
        let mut branches = Vec::new();
        for branch in references.remote_branches().map_err(Error::storage)? {
            let branch = branch.map_err(Error::storage)?;
            let name = branch.name().shorten().to_string();
            branches.extend(branch.try_id().map(|id| (name, CommitId(id.detach()))));
        }
        Ok(branches)
    }

    /// The branch that `origin` calls its default, if the clone recorded one.
    pub fn remote_default_branch(&self) -> Option<BranchName> {
        let gix = self.gix();
        let head = gix.find_reference("refs/remotes/origin/HEAD").ok()?;
        let target = head.target().try_name()?.as_bstr().to_string();
        target.strip_prefix("refs/remotes/origin/")?.parse().ok()
    }

    /// Points `name` at `new` if it still points at `expected`; `None` means that it must not
    /// exist. No checkout is updated: see [`Self::advance_branch`].
    pub fn move_branch(
        &self,
        name: &BranchName,
        expected: Option<CommitId>,
        new: CommitId,
        reason: &str,
        now: &ZonedDateTime,
    ) -> Result<()> {
        self.move_branch_after(name, expected, new, reason, now, || Ok(()))
    }

    /// Like [`Self::move_branch`], and runs `locked` once nothing else can move the branch.
    pub(crate) fn move_branch_after(
        &self,
        name: &BranchName,
        expected: Option<CommitId>,
        new: CommitId,
        reason: &str,
        now: &ZonedDateTime,
        locked: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let previous = match expected {
            Some(id) => PreviousValue::MustExistAndMatch(id.0.into()),
            None => PreviousValue::MustNotExist,
        };
        let message = reason.lines().next().unwrap_or_default().into();
        let log = LogChange { message, force_create_reflog: true, ..LogChange::default() };
        let full_name = name.full().try_into().map_err(Error::storage)?;
        let edit = RefEdit::update_with_log(full_name, new.0, previous, log);
        let committer = self.committer(now)?;
        let mut time = gix::date::parse::TimeBuf::default();

        self.keeping_from_gc(new, expected, || {
            let gix = self.gix();
            let transaction = gix.refs.transaction().prepare([edit], LOCK_WAIT, LOCK_WAIT);
            let transaction = transaction
                .map_err(|error| self.moved_or(name, expected, Error::storage(error)))?;
            // gix compared with packed refs that it read before it had the lock.
            let found = self.branch(name)?;
            if found != expected && found != Some(new) {
                return Err(Error::BranchMoved { branch: name.clone(), found });
            }
            locked()?;
            transaction.commit(Some(committer.to_ref(&mut time))).map_err(Error::storage)?;
            tracing::debug!(branch = %name, to = %new, "branch moved");
            Ok(())
        })
    }

    /// Moves `name` from `old` to `new`, along with the checkout that has it, if one does.
    pub fn advance_branch(
        &self,
        name: &BranchName,
        old: CommitId,
        new: CommitId,
        reason: &str,
        now: &ZonedDateTime,
    ) -> Result<()> {
        match self.checkout_of(name)? {
            Some(checkout) => checkout.advance(name, old, new, reason, now),
            None => self.move_branch(name, Some(old), new, reason, now),
        }
    }

    /// Deletes `name` if it still points at `expected`.
    pub fn delete_branch(&self, name: &BranchName, expected: CommitId) -> Result<()> {
        let deleted = self.git("update-ref -d").arg(name.full()).arg(expected.to_string()).run();
        deleted.map(drop).map_err(|error| self.moved_or(name, Some(expected), error))
    }

    fn moved_or(&self, name: &BranchName, expected: Option<CommitId>, error: Error) -> Error {
        match self.branch(name) {
            Ok(found) if found != expected => Error::BranchMoved { branch: name.clone(), found },
            _ => error,
        }
    }
}

//! Branches, and moving them by compare-and-swap.

use std::path::Path;
use std::time::Duration;

use gix::bstr::ByteSlice;
use gix::lock::acquire::Fail;
use gix::refs::transaction::{LogChange, PreviousValue, RefEdit};
use jiff::ZonedDateTime;

use crate::reftable::Update;
use crate::repo::packed_refs_time;
use crate::{BranchName, CommitId, Error, Repo, Result, untrusted};

/// How long to wait for a ref that git has locked.
pub(crate) const LOCK_WAIT: Fail = Fail::AfterDurationWithBackoff(Duration::from_secs(2));

impl Repo {
    /// Where a local branch points, if it exists.
    pub fn branch(&self, name: &BranchName) -> Result<Option<CommitId>> {
        self.read_ref(&name.full())
    }

    pub(crate) fn read_ref(&self, full_name: &str) -> Result<Option<CommitId>> {
        if let Some(table) = self.reftable() {
            return Ok(table.find(full_name)?.map(CommitId));
        }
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
        let mut tips: Vec<_> = self.reflog(name)?.into_iter().map(|(tip, _)| tip).collect();
        tips.dedup();
        Ok(tips)
    }

    /// Each commit of a branch's reflog with the reason for the move to it, the newest first.
    pub(crate) fn reflog(&self, name: &BranchName) -> Result<Vec<(CommitId, String)>> {
        let log = match self.reftable() {
            Some(table) => table.log(&name.full())?,
            None => {
                let file = self.common_dir().join("logs").join(name.full());
                let bytes = match std::fs::read(&file) {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
                    bytes => bytes.map_err(Error::io(file))?,
                };
                let mut log = Vec::new();
                for line in gix::refs::file::log::iter::forward(&bytes).flatten() {
                    // The line that led to its old commit may have expired.
                    if log.last().is_none_or(|(last, _)| *last != line.previous_oid()) {
                        log.push((line.previous_oid(), String::new()));
                    }
                    log.push((line.new_oid(), line.message.to_string()));
                }
                log.into_iter().rev().filter(|(id, _)| !id.is_null()).collect()
            }
        };
        Ok(log.into_iter().map(|(id, reason)| (CommitId(id), reason)).collect())
    }

    /// The full name of the ref that `HEAD` names in `git_dir`, unless it is detached.
    pub(crate) fn head_in(&self, git_dir: &Path) -> Result<Option<Vec<u8>>> {
        let file = git_dir.join("HEAD");
        let head = std::fs::read(&file).map_err(Error::io(file))?;
        match self.reftable() {
            Some(table) => table.head(git_dir),
            None => Ok(head.trim_ascii().strip_prefix(b"ref: ").map(Vec::from)),
        }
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
        let named = |(name, tip): (String, _)| Some((BranchName::checked(&name)?, tip));
        Ok(self.refs_in("refs/heads/")?.into_iter().filter_map(named).collect())
    }

    /// The refs whose names start with `folder`, named from there. Symbolic ones are left out.
    pub(crate) fn refs_in(&self, folder: &str) -> Result<Vec<(String, CommitId)>> {
        let inside = |found: &gix::refs::Reference| {
            let name = found.name.as_bstr().to_str().ok()?.strip_prefix(folder)?;
            Some((name.to_owned(), CommitId(found.target.try_id()?.into())))
        };
        if let Some(table) = self.reftable() {
            return Ok(table.all()?.iter().filter_map(inside).collect());
        }
        let gix = self.gix();
        let references = gix.references().map_err(Error::storage)?;
        // gix takes no prefix with a name that Windows reserves, such as `con`.
        let found = references.prefixed(folder).or_else(|_| references.all());
        let found = found.map_err(Error::storage)?;
        Ok(found.flatten().filter_map(|found| inside(&found.detach())).collect())
    }

    /// Every ref that can be read.
    pub(crate) fn all_refs(&self) -> Result<Vec<gix::refs::Reference>> {
        if let Some(table) = self.reftable() {
            return Ok(table.all()?.to_vec());
        }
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
        self.refs_in("refs/remotes/")
    }

    /// The branch that `origin` calls its default, if the clone recorded one.
    pub fn remote_default_branch(&self) -> Option<BranchName> {
        let is_head =
            |found: &gix::refs::Reference| found.name.as_bstr() == "refs/remotes/origin/HEAD";
        let head = self.all_refs().ok()?.into_iter().find(is_head)?;
        let target = head.target.try_name()?.as_bstr().to_string();
        target.strip_prefix("refs/remotes/origin/")?.parse().ok()
    }

    /// Fails if git could not make the branch `name`, because another is named like its folder or
    /// lies inside it.
    pub fn ensure_name_is_free(&self, name: &BranchName) -> Result<()> {
        let text = name.as_str();
        let mut others = Vec::new();
        for folder in
            text.match_indices('/').filter_map(|(end, _)| BranchName::checked(&text[..end]))
        {
            others.extend(self.branch(&folder)?.map(|_| folder));
        }
        if others.is_empty() && self.branch(name)?.is_none() {
            let inside = self.refs_in(&format!("{}/", name.full()))?.into_iter();
            others
                .extend(inside.filter_map(|(it, _)| BranchName::checked(&format!("{name}/{it}"))));
        }
        others.pop().map_or(Ok(()), |other| Err(Error::NameClash { wanted: name.clone(), other }))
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
        if expected.is_none() {
            self.ensure_name_is_free(name)?;
        }
        let reason = reason.lines().next().unwrap_or_default();
        let committer = self.committer(now)?;
        self.keeping_from_gc(new, expected, || match self.reftable() {
            Some(table) => {
                let old = Some(expected.map_or(new.0.kind().null(), |id| id.0));
                let log = Some((reason, &committer));
                let update = Update { name: &name.full(), old, new: new.0, log };
                let moved = table.update(update, &untrusted::no_hooks(self), locked);
                moved.map_err(|error| self.moved_or(name, expected, error))
            }
            None => self.move_branch_file(name, expected, new, reason, &committer, locked),
        })?;
        tracing::debug!(branch = %name, to = %new, "branch moved");
        Ok(())
    }

    fn move_branch_file(
        &self,
        name: &BranchName,
        expected: Option<CommitId>,
        new: CommitId,
        reason: &str,
        committer: &gix::actor::Signature,
        locked: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let previous = match expected {
            Some(id) => PreviousValue::MustExistAndMatch(id.0.into()),
            None => PreviousValue::MustNotExist,
        };
        let message = reason.into();
        let log = LogChange { message, force_create_reflog: true, ..LogChange::default() };
        let full_name = name.full().try_into().map_err(Error::storage)?;
        let edit = RefEdit::update_with_log(full_name, new.0, previous, log);
        let mut time = gix::date::parse::TimeBuf::default();
        let gix = self.gix();
        let transaction = gix.refs.transaction().prepare([edit], LOCK_WAIT, LOCK_WAIT);
        let transaction =
            transaction.map_err(|error| self.moved_or(name, expected, Error::storage(error)))?;
        // gix compared with packed refs that it read before it had the lock.
        let found = self.branch(name)?;
        if found != expected && found != Some(new) {
            return Err(Error::BranchMoved { branch: name.clone(), found });
        }
        locked()?;
        transaction.commit(Some(committer.to_ref(&mut time))).map(drop).map_err(Error::storage)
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

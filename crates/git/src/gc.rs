//! Writing objects while `git gc` runs.
//!
//! With `--prune=now`, a collection deletes every loose object that no ref reached when it began,
//! even one that a ref has reached since. So once a collection has been seen, a commit is checked
//! to be whole before a ref of any worth takes it, and packed while the collection goes on. Where
//! none has been seen, all of this costs two looks at a file.

use jiff::ZonedDateTime;

use crate::{Checkout, CommitId, Error, Repo, Result};

impl Repo {
    /// Runs `refer`, which points a ref at `commit`, only if that commit is whole and will stay
    /// so. `known` is a commit that is.
    pub(crate) fn keeping_from_gc<T>(
        &self,
        commit: CommitId,
        known: Option<CommitId>,
        refer: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.program().write_staged()?;
        if !self.has_seen_gc() {
            return refer();
        }
        // The ref comes first, so that no collection that starts later drops the pack.
        let name = format!("new/{commit}");
        self.write_held(&name, commit)?;
        let outcome = self.secure(commit, known).and_then(|()| refer());
        if let Err(error) = self.release(&[name]) {
            tracing::warn!(%error, "a temporary ref is left");
        }
        outcome
    }

    /// Fails unless `commit` is whole, and puts it out of reach of a collection that is running.
    fn secure(&self, commit: CommitId, known: Option<CommitId>) -> Result<()> {
        let known = known.or_else(|| self.resolve("HEAD").ok());
        let hidden = known.map(|known| format!("^{known}\n")).unwrap_or_default();
        let call = if self.is_gc_running() {
            let packs = self.common_dir().join("objects/pack/pack");
            self.git("pack-objects --quiet --revs --non-empty --window=0").arg(packs)
        } else {
            self.git("rev-list --objects --quiet --missing=allow-promisor --stdin")
        };
        call.input(format!("{commit}\n{hidden}")).run().map(drop).map_err(|error| {
            tracing::warn!(%commit, %error, "objects were pruned");
            // gix would go on finding them in packs that are gone, and not write them again.
            self.reopen_objects();
            Error::Pruned { commit }
        })
    }
}

impl Checkout {
    /// Mends a checkout whose newest commits or staged files `git gc` has pruned. Its branch goes
    /// back to its last commit that is whole, and the files, which still hold all of the work,
    /// stay. `known` is a commit that is whole. Says whether anything was broken.
    pub fn repair_after_gc(&self, known: CommitId, now: &ZonedDateTime) -> Result<bool> {
        let repo = self.repo();
        let Some(branch) = self.branch()? else { return Ok(false) };
        let tip = self.head()?;
        let is_whole = |commit: &CommitId| repo.secure(*commit, Some(known)).is_ok();
        if is_whole(&tip) && self.ensure_staged_files_exist().is_ok() {
            return Ok(false);
        }
        let whole = [tip].into_iter().chain(repo.former_tips(&branch)?).find(is_whole);
        let whole = whole.ok_or(Error::Pruned { commit: tip })?;
        if whole != tip {
            repo.move_branch(&branch, Some(tip), whole, "px: git gc pruned later commits", now)?;
        }
        self.reset_index(repo.tree_of(whole)?)?;
        // A reflog that names a broken commit makes every later collection fail.
        let expire =
            self.git("reflog expire --stale-fix --expire=never --expire-unreachable=never");
        expire.args(["HEAD", &branch.full()]).output()?;
        Ok(true)
    }

    /// A conflict that is being resolved has no tree, and is left alone.
    fn ensure_staged_files_exist(&self) -> Result<()> {
        if self.ensure_idle().is_ok() && self.git("ls-files --unmerged").run()?.is_empty() {
            let head = self.head()?;
            self.repo().secure(self.repo().scaffold(self.staged()?, Some(head))?, Some(head))?;
        }
        Ok(())
    }
}

//! The refs under `refs/px/`, which keep what px still needs from `git gc`.

use gix::refs::transaction::{LogChange, PreviousValue, RefEdit};

use crate::refs::LOCK_WAIT;
use crate::reftable::Update;
use crate::{CommitId, Error, Repo, Result, untrusted};

const PREFIX: &str = "refs/px/";

impl Repo {
    /// Keeps `commit` reachable under `refs/px/<name>`, and gives that ref. Its reflog keeps what
    /// was there before.
    pub fn keep(&self, name: &str, commit: CommitId) -> Result<String> {
        let full = format!("{PREFIX}{name}");
        self.keeping_from_gc(commit, None, || {
            self.git("update-ref --create-reflog").arg(&full).arg(commit.to_string()).run()
        })?;
        Ok(full)
    }

    /// Points `refs/px/<name>` at `commit`, with no reflog. Only one process may use `name`.
    pub fn hold(&self, name: &str, commit: CommitId) -> Result<()> {
        if self.held(name)? == Some(commit) {
            return Ok(());
        }
        self.keeping_from_gc(commit, None, || self.write_held(name, commit))
    }

    pub(crate) fn write_held(&self, name: &str, commit: CommitId) -> Result<()> {
        let full = format!("{PREFIX}{name}");
        if let Some(table) = self.reftable() {
            let update = Update { name: &full, old: None, new: commit.0, log: None };
            return table.update(update, &untrusted::no_hooks(self), || Ok(()));
        }
        self.clear_abandoned_ref_lock(&full)?;
        let full = full.try_into().map_err(Error::storage)?;
        let edit =
            RefEdit::update_with_log(full, commit.0, PreviousValue::Any, LogChange::default());
        let gix = self.gix();
        let transaction = gix.refs.transaction().prepare([edit], LOCK_WAIT, LOCK_WAIT);
        transaction.map_err(Error::storage)?.commit(None).map(drop).map_err(Error::storage)
    }

    /// The commit at `refs/px/<name>`.
    pub fn held(&self, name: &str) -> Result<Option<CommitId>> {
        self.read_ref(&format!("{PREFIX}{name}"))
    }

    /// The names that are held in `folder`, with that folder before them.
    pub fn held_in(&self, folder: &str) -> Result<Vec<String>> {
        let found = self.refs_in(&format!("{PREFIX}{folder}/"))?.into_iter();
        Ok(found.map(|(name, _)| format!("{folder}/{name}")).collect())
    }

    /// Deletes `refs/px/<name>` for each of `names`.
    pub fn release(&self, names: &[String]) -> Result<()> {
        let mut commands = String::new();
        for name in names {
            if self.held(name)?.is_some() {
                self.clear_abandoned_ref_lock(&format!("{PREFIX}{name}"))?;
                commands += &format!("delete {PREFIX}{name}\0\0");
            }
        }
        if !commands.is_empty() {
            let settings = untrusted::no_hooks(self);
            let call =
                self.program().call_with(self.common_dir(), &settings, "update-ref --stdin -z");
            call.input(commands).run()?;
        }
        Ok(())
    }
}

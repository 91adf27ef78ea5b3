//! Moving a branch that is checked out, while its user goes on using git.
//!
//! The order is git's own: lock the index, change the files, lock the branch, and only then put
//! the new index and the new tip in place. A `git commit` thus comes wholly before or wholly after.

mod index_lock;
mod obstacles;
mod undo;

use jiff::ZonedDateTime;

use self::index_lock::IndexLock;
use self::undo::Journal;
use crate::{BranchName, Checkout, CommitId, Error, RepoPath, Result, TreeId};

impl Checkout {
    /// Moves `branch`, which is checked out here, from `old` to `new`, files included.
    /// Uncommitted edits to other files stay; one that is in the way stops the move.
    pub fn advance(
        &self,
        branch: &BranchName,
        old: CommitId,
        new: CommitId,
        reason: &str,
        now: &ZonedDateTime,
    ) -> Result<()> {
        let repo = self.repo();
        let lock = IndexLock::take(self)?;
        undo::unfinished_move(self, &lock)?;
        self.ensure_idle()?;
        let found = repo.branch(branch)?;
        if found != Some(old) || self.branch()?.as_ref() != Some(branch) {
            return Err(Error::BranchMoved { branch: branch.clone(), found });
        }

        let from = repo.tree_of(old)?;
        let to = repo.tree_of(new)?;
        let draft = lock.draft(self)?;
        let in_the_way = obstacles::find(&draft, from, to)?;
        if !in_the_way.differing.is_empty() {
            let files = in_the_way.differing;
            return Err(Error::WouldOverwrite { path: self.path().to_owned(), files });
        }
        // What the user had already changed in the same way is not px's to take back.
        let mut theirs = Vec::new();
        for path in &in_the_way.matching {
            theirs.push((path.clone(), repo.entry(to, path)?));
        }
        Journal { from: repo.edit_tree(from, &theirs)?, to }.write(self)?;

        let moved = update_files(&draft, &lock, from, to, &in_the_way.matching).and_then(|()| {
            repo.move_branch_after(branch, Some(old), new, reason, now, || lock.publish(&draft))
        });
        if let Err(error) = moved {
            // If this fails too, the journal stays, and the next move tries again.
            if let Err(error) = undo::unfinished_move(self, &lock) {
                tracing::warn!(%error, "the checkout is left half updated");
            }
            return Err(error);
        }
        Journal::remove(self);
        drop(lock);
        self.announce_new_index();
        Ok(())
    }

    /// Takes back what a move that was killed, or that could not write, did to the files and the
    /// index, and frees the locks that it held. Edits made since then stay.
    pub fn undo_unfinished_advance(&self) -> Result<()> {
        if Journal::exists(self) || IndexLock::is_marked(self) {
            undo::unfinished_move(self, &IndexLock::take(self)?)?;
        }
        Ok(())
    }

    /// The uncommitted or ignored files that going from `old` to `new` would overwrite.
    pub fn at_risk(&self, old: TreeId, new: TreeId) -> Result<Vec<RepoPath>> {
        // A draft, so that a mere look never holds the lock of the user's index.
        let folder = tempfile::tempdir_in(self.git_dir()).map_err(Error::io(self.git_dir()))?;
        let draft = self.with_draft_index(folder.path().join("index"))?;
        Ok(obstacles::find(&draft, old, new)?.differing)
    }

    /// Git runs this hook whenever it writes the index, and ignores how it ends.
    fn announce_new_index(&self) {
        if self.has_hook(&["post-index-change"]).unwrap_or(false) {
            let _ = self.git("hook run post-index-change -- 1 0").output();
        }
    }
}

fn update_files(
    draft: &Checkout,
    lock: &IndexLock,
    from: TreeId,
    to: TreeId,
    matching: &[RepoPath],
) -> Result<()> {
    if !matching.is_empty() {
        let paths = RepoPath::nul_separated(matching);
        draft.git("update-index --add --remove -z --stdin").input(paths).run()?;
    }
    let read_tree = || {
        let call = lock.share(draft.git("read-tree -m -u"));
        call.args([from.to_string(), to.to_string()]).run().map(drop)
    };
    match read_tree() {
        // A file was touched and not changed. Git has written nothing yet.
        Err(Error::Git { output, .. }) if output.contains("not uptodate") => {
            // This fails when any file is dirty, which is no obstacle.
            lock.share(draft.git("update-index -q --refresh")).output()?;
            read_tree()
        }
        outcome => outcome,
    }
}

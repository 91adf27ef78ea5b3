//! Which earlier commits touched the lines of a conflict.

use crate::lines::{LineDiff, touch};
use crate::{Change, Commit, CommitId, Conflict, ConflictedFile, Repo, Result, SourceCommit};

/// Versions of one file to look back through. Older changes have mostly been rewritten since.
const LOOK_BACK: usize = 64;

impl Repo {
    /// Those of `earlier` (oldest first) that touched the lines on which `commit` conflicts. They
    /// may explain it; [`Self::proven_prerequisites`] says which it takes to be rid of it.
    pub fn prerequisites(
        &self,
        commit: &Commit,
        conflict: &Conflict,
        earlier: &[&SourceCommit],
    ) -> Result<Vec<CommitId>> {
        let changes = self.changes_of(commit)?;
        let mut found = vec![false; earlier.len()];
        for file in &conflict.files {
            // The conflict has the target's name for the file; its content gives the source's.
            let same_file = |change: &&Change| {
                change.path == file.path || (change.old.is_some() && change.old == file.base)
            };
            let Some(change) = changes.iter().find(same_file) else { continue };
            let touching = earlier.iter().enumerate().rev().filter_map(|(index, other)| {
                Some((index, other.changes.iter().find(|other| other.path == change.path)?))
            });
            let base = self.content_or_empty(file.base)?;
            let contested = self.contested_lines(file, &base)?;
            for (index, other) in touching.take(LOOK_BACK) {
                let old = self.content_or_empty(other.old)?;
                let new = self.content_or_empty(other.new)?;
                let since = LineDiff::new(&new, &base);
                found[index] |= LineDiff::new(&old, &new).hunks.iter().any(|hunk| {
                    contested.iter().any(|lines| touch(&since.follow(&hunk.after), lines))
                });
            }
        }
        let found = earlier.iter().zip(found).filter(|(_, found)| *found);
        Ok(found.map(|(other, _)| other.commit.id).collect())
    }

    /// The lines of `base` that the commit changes and that the target has in another form.
    fn contested_lines(
        &self,
        file: &ConflictedFile,
        base: &[u8],
    ) -> Result<Vec<std::ops::Range<usize>>> {
        let ours = self.content_or_empty(file.ours)?;
        let theirs = self.content_or_empty(file.theirs)?;
        let differing = LineDiff::new(base, &ours).hunks;
        let changed = LineDiff::new(base, &theirs).hunks.into_iter().map(|hunk| hunk.before);
        Ok(changed
            .filter(|lines| differing.iter().any(|hunk| touch(&hunk.before, lines)))
            .collect())
    }
}

//! An edit that a commit makes in several files, of which the target lacks some.

use crate::lines::{changed_part, is_binary};
use crate::three_way::ThreeWay;
use crate::words::gained;
use crate::{Change, Conflict, Entry, PathRemap, Repo, RepoPath, Result, TreeId};

impl Repo {
    /// The files of `conflict` that `target` lacks and can do without, since another of the commit's
    /// `changes` adds and removes just the same words. It is a guess, to be checked.
    pub fn repeated_edits(
        &self,
        conflict: &Conflict,
        changes: &[Change],
        target: TreeId,
        remaps: &[PathRemap],
    ) -> Result<Vec<RepoPath>> {
        let lacked = conflict.files.iter().filter(|file| file.ours.is_none());
        let lacked: Vec<_> =
            lacked.filter_map(|it| Some((&it.path, it.base?, it.theirs?))).collect();
        if lacked.is_empty() {
            return Ok(Vec::new());
        }
        let mut coming = Vec::new();
        for Change { path, old, new } in changes {
            if let Some((old, new)) = old.zip(*new)
                && let path = PathRemap::apply(remaps, path)
                && !lacked.iter().any(|(lacked, ..)| **lacked == path)
            {
                coming.extend(self.changed_text(old, new)?);
            }
        }
        let coming: Vec<_> = coming.iter().map(|[old, new]| gained(old, new)).collect();
        let files = self.files(target, &"".into())?;
        let mut repeated = Vec::new();
        for (path, base, theirs) in lacked {
            if let Some([old, new]) = self.changed_text(base, theirs)?
                && let words = gained(&old, &new)
                && !words.is_empty()
                && coming.contains(&words)
                && !self.fits_a_namesake(path, [base, theirs], &files, conflict.tree)?
            {
                repeated.push(path.clone());
            }
        }
        Ok(repeated)
    }

    fn changed_text(&self, old: Entry, new: Entry) -> Result<Option<[Vec<u8>; 2]>> {
        let before = self.bounded_content(old)?;
        let after = self.bounded_content(new)?;
        let is_text = old.kind == new.kind && !is_binary(&before) && !is_binary(&after);
        Ok(is_text.then(|| changed_part(&before, &after).1.map(<[u8]>::to_vec)))
    }

    /// Whether the edit would go into a file of that name in another folder, which the pick leaves
    /// as it is. Git follows no file that has changed much since it moved.
    fn fits_a_namesake(
        &self,
        path: &RepoPath,
        [base, theirs]: [Entry; 2],
        files: &[(RepoPath, Entry)],
        picked: TreeId,
    ) -> Result<bool> {
        let base = self.content(base)?;
        let theirs = self.content(theirs)?;
        for (other, entry) in files {
            if other.as_path().file_name() == path.as_path().file_name()
                && self.entry(picked, other)? == Some(*entry)
            {
                let ours = self.bounded_content(*entry)?;
                let edits = ThreeWay::new(&base, &ours, &theirs);
                let [ours, theirs] = edits.own_edits();
                if theirs.iter().any(|edit| !ours.iter().any(|it| it.overlaps(edit))) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

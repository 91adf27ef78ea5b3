//! The two branches that are compared.

use std::collections::HashMap;

use super::delta::Delta;
use super::reader::Reader;
use crate::{Change, Commit, CommitId, RepoPath};

/// The non-merge commits that each side has alone, oldest first.
pub(super) struct Sides<'a> {
    pub(super) reader: &'a Reader<'a>,
    /// Equal for the same remaps.
    pub(super) remaps: &'a [u8],
    pub(super) source: Vec<Delta>,
    pub(super) source_merges: Vec<CommitId>,
    pub(super) target: Vec<Delta>,
    /// Each of the target's merges, with the commits that only one of its parents has.
    pub(super) target_merges: Vec<(Commit, Vec<Vec<CommitId>>)>,
    /// For each path, the target commits that change it, as indexes into `target`.
    pub(super) touching: HashMap<RepoPath, Vec<usize>>,
}

impl Sides<'_> {
    /// Where the target has moved the file at `path`. A move is a commit that removes it, and adds
    /// just one file with its content, or else with its name.
    pub(super) fn last_name_of<'a>(&'a self, mut path: &'a RepoPath) -> Option<&'a RepoPath> {
        let mut moved_by = None;
        loop {
            let last = self.touching.get(path)?.last().filter(|it| Some(*it) >= moved_by)?;
            let delta = &self.target[*last];
            let Change { old, new: None, .. } = delta.changes[delta.position(path)?] else {
                return Some(path);
            };
            let only = |is_it: &dyn Fn(&Change) -> bool| {
                let mut added = delta.changes.iter().filter(|it| it.old.is_none() && is_it(it));
                added.next().filter(|_| added.next().is_none())
            };
            let name = path.as_path().file_name();
            let same = only(&|it| it.new == old);
            path = &same.or_else(|| only(&|it| it.path.as_path().file_name() == name))?.path;
            moved_by = Some(last);
        }
    }

    /// A finding about `original` and its `copy`, which later comparisons need not work out.
    pub(super) fn recall<T: serde::Serialize + serde::de::DeserializeOwned>(
        &self,
        what: &str,
        [original, copy]: [&Delta; 2],
        find: impl FnOnce() -> crate::Result<T>,
    ) -> crate::Result<T> {
        let [original, copy] = [original, copy].map(|delta| delta.commit.id.0.as_bytes());
        self.reader.recall(&[what.as_bytes(), self.remaps, original, copy], find)
    }
}

//! The two branches that are compared.

use std::collections::HashMap;

use super::delta::Delta;
use super::reader::Reader;
use crate::{Commit, CommitId, RepoPath};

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

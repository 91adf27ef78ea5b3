//! A commit's change in the forms that the presence rules compare. Files are read on demand.

use std::sync::OnceLock;

use super::file_delta::{FileDelta, hash};
use super::reader::{Changed, Reader};
use crate::pick::remapped;
use crate::{Change, Commit, PathRemap, RepoPath, Result};

pub(super) struct Delta {
    pub(super) commit: Commit,
    /// Under the target's paths.
    pub(super) changes: Vec<Change>,
    /// Under the source's paths, where remaps are in use.
    pub(super) original: Option<Vec<Change>>,
    /// Equal for commits that change the same set of paths.
    pub(super) paths: u64,
    files: Vec<OnceLock<Box<FileDelta>>>,
}

impl Delta {
    pub(super) fn new((commit, changes): Changed, remaps: &[PathRemap]) -> Self {
        let original = (!remaps.is_empty()).then(|| changes.clone());
        let changes = remapped(remaps, changes);
        let paths =
            changes.iter().fold(0, |sum: u64, it| sum.rotate_left(1) ^ hash(it.path.as_bytes()));
        let files = changes.iter().map(|_| OnceLock::new()).collect();
        Self { commit, changes, original, paths, files }
    }

    pub(super) fn file(&self, reader: &Reader<'_>, index: usize) -> Result<&FileDelta> {
        if let Some(file) = self.files[index].get() {
            return Ok(file);
        }
        let file = FileDelta::of(reader, &self.changes[index])?;
        Ok(self.files[index].get_or_init(|| file.into()))
    }

    pub(super) fn position(&self, path: &RepoPath) -> Option<usize> {
        // Git's order of paths is that of their bytes.
        self.changes.binary_search_by(|change| change.path.cmp(path)).ok()
    }

    pub(super) fn file_at(
        &self,
        reader: &Reader<'_>,
        path: &RepoPath,
    ) -> Result<Option<&FileDelta>> {
        self.position(path).map(|index| self.file(reader, index)).transpose()
    }

    /// Whether both change the same paths, and some.
    pub(super) fn has_the_paths_of(&self, other: &Self) -> bool {
        let paths = |it: &Self| (it.paths, it.changes.len());
        paths(self) == paths(other) && !self.changes.is_empty()
    }

    /// Whether both change the same paths, each with the same `digest`.
    pub(super) fn is_like(
        &self,
        other: &Self,
        reader: &Reader<'_>,
        digest: fn(&FileDelta) -> u64,
    ) -> Result<bool> {
        if !self.has_the_paths_of(other) {
            return Ok(false);
        }
        for index in 0..self.changes.len() {
            if self.changes[index] != other.changes[index]
                && digest(self.file(reader, index)?) != digest(other.file(reader, index)?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

//! A commit's change in the forms that the presence rules compare. Files are read on demand.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use crate::lines::{LineDiff, changed_part, is_binary};
use crate::patch::position_free_patch;
use crate::pick::remapped;
use crate::{Change, Commit, PathRemap, Repo, RepoPath, Result};

pub(super) struct Delta<'a> {
    pub(super) commit: &'a Commit,
    /// Under the target's paths.
    pub(super) changes: Vec<Change>,
    /// Under the source's paths, where remaps are in use.
    pub(super) original: Option<Vec<Change>>,
    /// Equal for commits that change the same set of paths.
    pub(super) paths: u64,
    files: Vec<OnceLock<FileDelta>>,
}

/// The change to one file.
pub(super) struct FileDelta {
    /// Equal for the same patch, context included.
    pub(super) patch: u64,
    /// Equal for the same changed lines in the same order, blank lines and line endings aside.
    pub(super) lines: u64,
    /// The lines of the old version that each hunk replaces.
    pub(super) places: Vec<Range<usize>>,
    /// How many copies of each line the file gains or loses, indentation aside. A binary file,
    /// and a file's mode, each count as one line.
    pub(super) net: HashMap<u64, i32>,
    /// The lines with a letter or digit in them that are added (`true`) or removed.
    pub(super) wordy: Vec<(bool, u64)>,
}

impl<'a> Delta<'a> {
    /// The deltas of the commits that are not merges.
    pub(super) fn all(
        repo: &Repo,
        commits: &'a [Commit],
        remaps: &[PathRemap],
    ) -> Result<Vec<Self>> {
        let trees: HashMap<_, _> = commits.iter().map(|commit| (commit.id, commit.tree)).collect();
        let delta = |commit: &'a Commit| {
            let changes = match commit.parents.first().and_then(|parent| trees.get(parent)) {
                Some(parent) => repo.changes(*parent, commit.tree)?,
                None => repo.changes_of(commit)?,
            };
            let original = (!remaps.is_empty()).then(|| changes.clone());
            let changes = remapped(remaps, changes);
            let paths = hash(changes.iter().map(|change| &change.path).collect::<Vec<_>>());
            let files = changes.iter().map(|_| OnceLock::new()).collect();
            Ok(Self { commit, changes, original, paths, files })
        };
        commits.par_iter().filter(|commit| !commit.is_merge()).map(delta).collect()
    }

    pub(super) fn file(&self, repo: &Repo, index: usize) -> Result<&FileDelta> {
        if let Some(file) = self.files[index].get() {
            return Ok(file);
        }
        let file = FileDelta::read(repo, &self.changes[index])?;
        Ok(self.files[index].get_or_init(|| file))
    }

    pub(super) fn file_at(&self, repo: &Repo, path: &RepoPath) -> Result<Option<&FileDelta>> {
        let index = self.changes.iter().position(|change| change.path == *path);
        index.map(|index| self.file(repo, index)).transpose()
    }

    /// Whether `test` holds for each pair of files of two commits that change the same paths.
    pub(super) fn all_files(
        &self,
        other: &Self,
        repo: &Repo,
        test: impl Fn(&FileDelta, &FileDelta) -> bool,
    ) -> Result<bool> {
        if self.paths != other.paths || self.changes.len() != other.changes.len() {
            return Ok(false);
        }
        for index in 0..self.changes.len() {
            if !test(self.file(repo, index)?, other.file(repo, index)?) {
                return Ok(false);
            }
        }
        Ok(!self.changes.is_empty())
    }
}

impl FileDelta {
    fn read(repo: &Repo, change: &Change) -> Result<Self> {
        let old = repo.content_or_empty(change.old)?;
        let new = repo.content_or_empty(change.new)?;
        let text = (!is_binary(&old) && !is_binary(&new)).then(|| {
            let (skipped, [old, new]) = changed_part(&old, &new);
            (skipped, LineDiff::new(old, new))
        });
        let patch = hash(position_free_patch(change, text.as_ref().map(|(_, diff)| diff)));
        let mut file = Self {
            patch,
            lines: patch,
            places: Vec::new(),
            net: HashMap::new(),
            wordy: Vec::new(),
        };
        for (added, entry) in [(false, change.old), (true, change.new)] {
            let Some(entry) = entry else { continue };
            file.count(added, hash(entry.kind));
            if text.is_none() {
                file.count(added, hash(entry.id));
                file.wordy.push((added, hash(entry.id)));
            }
        }
        if let Some((skipped, diff)) = text {
            let mut changed = Vec::new();
            for hunk in &diff.hunks {
                file.places.push(skipped + hunk.before.start..skipped + hunk.before.end);
                changed.extend(diff.old[hunk.before.clone()].iter().map(|line| (false, *line)));
                changed.extend(diff.new[hunk.after.clone()].iter().map(|line| (true, *line)));
            }
            changed.retain(|(_, line)| !line.trim_ascii().is_empty());
            for (added, line) in &changed {
                let id = hash(line.trim_ascii());
                file.count(*added, id);
                if line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()) {
                    file.wordy.push((*added, id));
                }
            }
            file.net.retain(|_, count| *count != 0);
            // A change of white space alone has nothing left to recognise it by but its patch.
            if !file.net.is_empty() {
                changed.sort_by_key(|(added, _)| *added);
                let lines: Vec<_> = changed.iter().map(|(a, l)| (a, l.trim_ascii_end())).collect();
                let kinds = (change.old.map(|old| old.kind), change.new.map(|new| new.kind));
                file.lines = hash(((kinds.0 != kinds.1).then_some(kinds), lines));
            }
        }
        file.net.retain(|_, count| *count != 0);
        Ok(file)
    }

    fn count(&mut self, added: bool, line: u64) {
        *self.net.entry(line).or_default() += if added { 1 } else { -1 };
    }

    /// Whether this change takes back all that `earlier` did, whatever else it does.
    pub(super) fn takes_back(&self, earlier: &Self) -> bool {
        earlier.net.iter().all(|(line, count)| {
            self.net.get(line).is_some_and(|back| back.signum() == -count.signum())
        })
    }

    /// Whether both add a line, or both remove one.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.patch == other.patch
            || self.net.iter().any(|(line, count)| {
                other.net.get(line).is_some_and(|same| same.signum() == count.signum())
            })
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

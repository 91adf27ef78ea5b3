//! Cherry-picks in memory.
//!
//! Most picks have one possible result whatever the merge algorithm, and [`direct`] finds it
//! without starting a process. The rest (renames, merge drivers, edits that lie close together,
//! every conflict) go to git's own merge in [`ort`], so a pick equals `git cherry-pick`.

mod attributes;
mod direct;
mod glance;
mod ort;
mod outcome;
mod repeated;
mod rerere;
mod text;
mod touching;

use serde::{Deserialize, Serialize};

pub use self::glance::Glance;
pub use self::outcome::{Conflict, ConflictedFile, Pick};
use crate::{Change, Commit, Repo, RepoPath, Result, TreeId};

/// A file or folder that has another name in the target than in the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathRemap {
    /// Its path in the source.
    pub source: RepoPath,
    /// Its path in the target.
    pub target: RepoPath,
}

impl PathRemap {
    /// What is at `source` on one side is at `target` on the other.
    pub fn new(source: RepoPath, target: RepoPath) -> Self {
        Self { source, target }
    }

    /// `path` as the target knows it. The most specific remap wins.
    pub fn apply(remaps: &[Self], path: &RepoPath) -> RepoPath {
        let matching = remaps.iter().filter(|remap| path.is_within(&remap.source));
        match matching.max_by_key(|remap| remap.source.0.len()) {
            Some(remap) => {
                let rest = &path.0[remap.source.0.len()..];
                [remap.target.as_bytes(), b"/", rest].concat().as_slice().into()
            }
            None => path.clone(),
        }
    }
}

pub(crate) fn remapped(remaps: &[PathRemap], mut changes: Vec<Change>) -> Vec<Change> {
    if !remaps.is_empty() {
        for change in &mut changes {
            change.path = PathRemap::apply(remaps, &change.path);
        }
        changes.sort_by(|one, other| one.path.cmp(&other.path));
    }
    changes
}

impl Repo {
    /// Carries the change of `commit` onto `onto`. No checkout, index or ref is touched.
    pub fn pick(&self, commit: &Commit, onto: TreeId, remaps: &[PathRemap]) -> Result<Pick> {
        let base = self.parent_tree(commit)?;
        if remaps.is_empty() {
            return self.merge_trees(base, onto, commit.tree);
        }
        // Files move in both versions alike, so that the change itself stays the same.
        let mut before = Vec::new();
        let mut after = Vec::new();
        for change in self.changes(base, commit.tree)? {
            let path = PathRemap::apply(remaps, &change.path);
            if path != change.path {
                before.extend([(change.path.clone(), None), (path.clone(), change.old)]);
                after.extend([(change.path, None), (path, change.new)]);
            }
        }
        self.merge_trees(self.edit_tree(base, &before)?, onto, self.edit_tree(commit.tree, &after)?)
    }

    /// Carries the change from `base` to `theirs` onto `ours`.
    pub fn merge_trees(&self, base: TreeId, ours: TreeId, theirs: TreeId) -> Result<Pick> {
        if base == ours {
            return Ok(Pick::Clean(theirs));
        }
        match direct::merge(self, base, ours, theirs)? {
            Some(tree) => Ok(Pick::Clean(tree)),
            None => ort::merge(self, base, ours, theirs),
        }
    }
}

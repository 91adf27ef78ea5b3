//! What a pick comes to.

use crate::{Entry, RepoPath, TreeId};

/// The result of carrying a change onto another tree.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a caller must handle both")]
pub enum Pick {
    /// The change applies, and gives this tree.
    Clean(TreeId),
    /// Someone has to decide.
    Conflict(Conflict),
}

/// A pick that git cannot finish.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// The tree with whatever merged, and conflict markers in the rest.
    pub tree: TreeId,
    /// The files in conflict.
    pub files: Vec<ConflictedFile>,
    /// Git's account of each conflict.
    pub messages: Vec<String>,
}

impl Conflict {
    /// The paths in conflict.
    pub fn paths(&self) -> Vec<RepoPath> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }
}

/// The three versions of a file in conflict. Any of them may be absent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConflictedFile {
    /// Where it is in the merged tree.
    pub path: RepoPath,
    /// Before the change.
    pub base: Option<Entry>,
    /// In the tree that receives the change.
    pub ours: Option<Entry>,
    /// After the change.
    pub theirs: Option<Entry>,
}

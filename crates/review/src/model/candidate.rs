//! A change on its way to a branch.

use std::sync::Arc;

use px_agents::Family;
use px_git::{CommitId, Pick, Repo, RepoPath, TreeId};

use super::error::Result;

/// A proposed change: everything from `base` to `commit`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The commit that it builds on.
    pub base: CommitId,
    /// Its last commit.
    pub commit: CommitId,
    /// The files of `base`.
    pub base_tree: TreeId,
    /// The files of `commit`, which every pass and approval refers to.
    pub tree: TreeId,
    /// The families of the agents that made it; none where git did.
    pub authors: Vec<Family>,
}

impl Candidate {
    /// The change from `base` to `commit`.
    pub fn new(repo: &Repo, base: CommitId, commit: CommitId, authors: &[Family]) -> Result<Self> {
        let base_tree = repo.tree_of(base)?;
        let tree = repo.tree_of(commit)?;
        Ok(Self { base, commit, base_tree, tree, authors: authors.to_vec() })
    }

    /// Whether it changes no file.
    pub fn is_empty(&self) -> bool {
        self.tree == self.base_tree
    }

    /// Whether it is the change from one of the `earlier` trees to the other, perhaps on a newer
    /// base, and but for `own_files`.
    pub fn repeats(&self, repo: &Repo, earlier: (TreeId, TreeId), own_files: &OwnFiles) -> bool {
        let compare = || -> Result<bool> {
            let then = own_files.left_out(repo, earlier.0, earlier.1)?;
            let now = own_files.left_out(repo, self.base_tree, self.tree)?;
            Ok(repo.merge_trees(earlier.0, self.base_tree, then)? == Pick::Clean(now))
        };
        // Git may have pruned the earlier one; then it counts as another.
        compare().unwrap_or(false)
    }
}

/// The files that a workflow writes beside a change, such as its records. By default there are none.
#[derive(Clone, Default)]
pub struct OwnFiles(Option<Arc<Test>>);

type Test = dyn Fn(&RepoPath) -> bool + Send + Sync;

impl OwnFiles {
    /// Those whose path passes `test`.
    pub fn new(test: impl Fn(&RepoPath) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(test)))
    }

    pub(crate) fn contains(&self, path: &RepoPath) -> bool {
        self.0.as_ref().is_some_and(|test| test(path))
    }

    /// `tree` with these files as `base` has them.
    pub(crate) fn left_out(&self, repo: &Repo, base: TreeId, tree: TreeId) -> Result<TreeId> {
        let own = repo.changes(base, tree)?.into_iter().filter(|it| self.contains(&it.path));
        Ok(repo.edit_tree(tree, &own.map(|it| (it.path, it.old)).collect::<Vec<_>>())?)
    }
}

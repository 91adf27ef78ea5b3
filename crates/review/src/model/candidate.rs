//! A change on its way to a branch.

use px_agents::Family;
use px_git::{CommitId, Repo, TreeId};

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
}

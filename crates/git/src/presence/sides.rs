//! The two branches that are compared.

use std::collections::HashMap;

use super::delta::Delta;
use crate::{CommitId, Repo, RepoPath};

/// The non-merge commits that each side has alone, oldest first.
pub(super) struct Sides<'a> {
    pub(super) repo: &'a Repo,
    pub(super) source: Vec<Delta<'a>>,
    pub(super) source_merges: Vec<CommitId>,
    pub(super) target: Vec<Delta<'a>>,
    /// For each path, the target commits that change it, as indexes into `target`.
    pub(super) touching: HashMap<RepoPath, Vec<usize>>,
}

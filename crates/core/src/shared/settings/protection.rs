//! Keeping a change off the files that decide what it must pass.

use std::sync::Arc;

use px_git::{Repo, RepoPath, TreeId};
use px_review::{Check, Gate, PathSet, ProtectedPaths};

use crate::Result;

/// Files that decide what later changes must pass, so that no agent may change them unasked.
pub(crate) const POLICY_FILES: &[&str] = &[
    "workflow.config.json",
    "config/integration-pipelines.json",
    ".backmerge.json",
    ".backmerge/config.json",
    "backmerge.config.json",
    ROLES_FOLDER,
];

pub(crate) const ROLES_FOLDER: &str = "config/review-roles";

/// Keeps a change on `base` off those files and the scripts of `gates`, apart from `allowed`.
pub(crate) fn policy_check(
    repo: &Repo,
    base: TreeId,
    gates: &[Gate],
    allowed: PathSet,
) -> Result<Arc<dyn Check>> {
    let protected = policy_paths(repo, base, gates)?;
    Ok(Arc::new(ProtectedPaths::new(
        PathSet::literal(&protected)?,
        allowed,
        "it decides what a change must pass",
    )))
}

/// Those files, and the scripts that `gates` run on `base`.
pub(crate) fn policy_paths(repo: &Repo, base: TreeId, gates: &[Gate]) -> Result<Vec<RepoPath>> {
    let mut paths: Vec<RepoPath> = POLICY_FILES.iter().map(|file| (*file).into()).collect();
    for gate in gates {
        paths.extend(gate.scripts(repo, base)?);
    }
    Ok(paths)
}

//! The names that follow from a target's.

use px_git::{BranchName, CommitId, Repo};

use crate::Result;

/// `9.1.x` for `origin/9.1.x`. Any name but that of a remote's branch stays as it is.
pub(super) fn short(repo: &Repo, target_ref: &str) -> Result<String> {
    let name = target_ref.trim_start_matches("refs/").trim_start_matches("remotes/");
    let Some((_, branch)) = name.split_once('/') else { return Ok(target_ref.into()) };
    let is_local = match target_ref.parse() {
        Ok(name) => repo.branch(&name)?.is_some(),
        Err(_) => false,
    };
    let is_remote = !is_local && repo.remote_branches()?.iter().any(|(known, _)| known == name);
    Ok(if is_remote { branch } else { target_ref }.into())
}

fn prefixed(target_ref: &str, target: CommitId) -> Result<BranchName> {
    // A revision such as `main~3` is no name for a branch, so its id stands in.
    let by_id = |_| format!("backmerge/{}", target.short()).parse();
    Ok(format!("backmerge/{target_ref}").parse().or_else(by_id)?)
}

/// The work branch that is `named`, or else the usual one.
pub(super) fn work_branch(
    repo: &Repo,
    named: Option<&str>,
    target_ref: &str,
    target: CommitId,
) -> Result<BranchName> {
    let short = short(repo, target_ref)?;
    if let Some(name) = named {
        return Ok(name.trim().replace("{target}", &short).parse()?);
    }
    // 0.1.0 kept the remote's name in it.
    let former = prefixed(target_ref, target)?;
    if repo.branch(&former)?.is_some() { Ok(former) } else { prefixed(&short, target) }
}

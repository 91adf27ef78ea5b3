//! Landing a change as several commits.
//!
//! Gates and reviewers see only the last. So each earlier one must pass the checks, and may touch
//! no file that the whole change leaves alone.

use px_git::{NewCommit, RepoPath, TreeId};

use super::publishing::Landing;
use crate::attempt::{Rounds, Verified};
use crate::model::{Candidate, Error, Objection, Result};

pub(crate) fn objection(
    rounds: &Rounds,
    verified: &Verified,
    trees: &[TreeId],
) -> Result<Option<Objection>> {
    let repo = &rounds.workspaces.repo;
    let whole = &verified.candidate;
    let reviewed = repo.changes(whole.base_tree, whole.tree)?;
    for &tree in trees.iter().filter(|tree| **tree != whole.tree) {
        let paths = repo.changes(whole.base_tree, tree)?.into_iter().map(|change| change.path);
        let unseen: Vec<_> =
            paths.filter(|path| reviewed.iter().all(|it| it.path != *path)).collect();
        if !unseen.is_empty() {
            let detail = format!("no reviewer has seen {}", RepoPath::list(&unseen));
            return Ok(Some(Objection::check("reviewed-files", detail)));
        }
        let part =
            Candidate { commit: repo.scaffold(tree, Some(whole.base))?, tree, ..whole.clone() };
        if let Some(objection) = rounds.inspect(&part, &verified.policy)?.pop() {
            return Ok(Some(objection));
        }
    }
    Ok(None)
}

pub(crate) fn prepare(
    rounds: &Rounds,
    verified: Verified,
    commits: &[(TreeId, String)],
) -> Result<Landing> {
    let trees: Vec<_> = commits.iter().map(|(tree, _)| *tree).collect();
    if objection(rounds, &verified, &trees)?.is_some() {
        return Err(Error::NotWhatWasChecked);
    }
    rounds.ensure_may_land(&verified, commits.iter().map(|(_, message)| &**message))?;
    let repo = &rounds.workspaces.repo;
    let now = rounds.workspaces.clock.now();
    let mut tip = verified.candidate.base;
    for (tree, message) in commits {
        tip = repo.write_commit(NewCommit::new(*tree, tip, &**message), &now)?;
    }
    Landing::of_series(repo, verified, tip, now)
}

//! Landing the agent's own commits one by one.

use px_git::TreeId;
use px_review::Candidate;

use crate::Result;
use crate::mission::claim::{MissionView, bookkeeping, message};
use crate::mission::project::IntegrateOptions;

pub(crate) fn is_wanted(mission: &MissionView, how: &IntegrateOptions) -> bool {
    how.message.is_none()
        && (how.keep_commits
            || mission.record.progress.is_test_first
            || mission.project.config.adapters.missions.keep_commits)
}

/// The tree and the message of each commit, or none if the mission is to land as one after all.
pub(crate) fn commits(
    mission: &MissionView,
    whole: &Candidate,
    how: &IntegrateOptions,
) -> Result<Vec<(TreeId, String)>> {
    if !is_wanted(mission, how) {
        return Ok(Vec::new());
    }
    if mission.candidate()?.base != whole.base {
        mission
            .project
            .context
            .warn("it lands as one commit, because its branch is not on the base");
        return Ok(Vec::new());
    }
    of_the_agent(mission, whole.base_tree, how)
}

/// They have none of px's own files. A commit that is not meant to last joins the one before it.
fn of_the_agent(
    mission: &MissionView,
    base: TreeId,
    how: &IntegrateOptions,
) -> Result<Vec<(TreeId, String)>> {
    let own = mission.candidate()?;
    let mut commits: Vec<(TreeId, String)> = Vec::new();
    for commit in mission.project.repo.range(&[own.base], own.commit)? {
        let tree = bookkeeping::with_folder_of(mission, commit.tree, base)?;
        let tree = bookkeeping::with_bookkeeping_of(mission, tree, Some(base))?;
        let changes_something = tree != commits.last().map_or(base, |(before, _)| *before);
        match message::cleaned(&commit.text())
            .filter(|_| changes_something && message::is_lasting(&commit))
        {
            Some(text) => commits.push((tree, message::compose(mission, &text, how)?)),
            None => commits.last_mut().into_iter().for_each(|last| last.0 = tree),
        }
    }
    Ok(commits)
}

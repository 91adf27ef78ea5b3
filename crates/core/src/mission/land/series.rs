//! Landing the agent's own commits one by one.

use px_git::TreeId;
use px_review::{HookVerdict, Verified};

use crate::Result;
use crate::mission::project::IntegrateOptions;
use crate::mission::session::{Session, bookkeeping, message};

pub(crate) fn is_wanted(mission: &Session, how: &IntegrateOptions) -> bool {
    how.message.is_none()
        && (how.keep_commits || mission.project.config.adapters.missions.keep_commits)
}

/// The tree and the message of each commit, or none if the mission is to land as one after all.
pub(crate) async fn commits(
    mission: &Session,
    verified: &Verified,
    how: &IntegrateOptions,
    has_hooks: bool,
) -> Result<Option<Vec<(TreeId, String)>>> {
    let as_one = |why: String| {
        mission.project.context.warn(format!("it lands as one commit, because {why}"));
        Ok(None)
    };
    let whole = verified.candidate();
    if mission.candidate()?.base != whole.base {
        return as_one("its branch is not on the base".into());
    }
    let mut commits = of_the_agent(mission, whole.base_tree, how)?;
    let [.., _, last] = &mut commits[..] else { return Ok(None) };
    last.0 = whole.tree;

    let change_loop = mission.project.change_loop(None);
    let trees: Vec<_> = commits.iter().map(|(tree, _)| *tree).collect();
    if let Some(objection) = change_loop.objection_to_series(verified, &trees)? {
        return as_one(format!("of one before the last: {objection}"));
    }
    for (_, message) in commits.iter_mut().filter(|_| has_hooks) {
        match change_loop.run_commit_hooks(verified, message).await? {
            HookVerdict::Accepted { commit, .. } => *message = commit.text().into_owned(),
            _ => {
                return as_one(format!(
                    "a hook refuses \"{}\"",
                    px_agents::text::headline(message, 72)
                ));
            }
        }
    }
    Ok(Some(commits))
}

/// They have none of px's own files. A commit that is not meant to last joins the one before it.
fn of_the_agent(
    mission: &Session,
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

//! Landing a change as several commits.
//!
//! Gates and reviewers see only the last. So each earlier one must pass the checks, and may touch
//! no file that the whole change leaves alone.

use px_agents::text::headline;
use px_git::{NewCommit, RepoPath, TreeId};

use super::publishing::Landing;
use crate::attempt::{Rounds, Verified};
use crate::checks::{HookVerdict, Secrets, commit_hooks};
use crate::model::{Candidate, Event, Objection, Result};

/// Lands the candidate as `commits`, or as its own commit if there are not several that may land.
pub(crate) async fn prepare(
    rounds: &Rounds,
    verified: Verified,
    mut commits: Vec<(TreeId, String)>,
) -> Result<Landing> {
    let workspaces = &rounds.workspaces;
    let [.., _, last] = &mut commits[..] else { return Landing::of(rounds, verified) };
    last.0 = verified.candidate.tree;
    if let Some(why) = obstacle(rounds, &verified, &mut commits).await? {
        workspaces.observer.emit(Event::Warning(format!("it lands as one commit, because {why}")));
        return Landing::of(rounds, verified);
    }
    let now = workspaces.clock.now();
    let mut tip = verified.candidate.base;
    for (tree, message) in commits {
        tip = workspaces.repo.write_commit(NewCommit::new(tree, tip, message), &now)?;
    }
    Landing::of_series(rounds, verified, tip)
}

/// Why `commits` may not land, if there is a reason. Their messages get what the hooks add.
async fn obstacle(
    rounds: &Rounds,
    verified: &Verified,
    commits: &mut [(TreeId, String)],
) -> Result<Option<String>> {
    for (tree, _) in commits.iter().filter(|(tree, _)| *tree != verified.candidate.tree) {
        if let Some(objection) = objection(rounds, verified, *tree)? {
            return Ok(Some(format!("of one before the last: {objection}")));
        }
    }
    let secrets = Secrets::new(rounds.workspaces.operator_s_secrets());
    for (_, message) in commits {
        if verified.policy.runs_hooks {
            match commit_hooks::run(&rounds.workspaces, &verified.candidate, message).await? {
                HookVerdict::Accepted { message: taken, .. } => {
                    *message = String::from_utf8_lossy(&taken).into_owned();
                }
                HookVerdict::Refused(_) => {
                    return Ok(Some(format!("a hook refuses \"{}\"", headline(message, 72))));
                }
            }
        }
        if let Some(secret) = secrets.in_text(message) {
            return Ok(Some(format!("a message holds {secret}")));
        }
    }
    Ok(None)
}

fn objection(rounds: &Rounds, verified: &Verified, tree: TreeId) -> Result<Option<Objection>> {
    let repo = &rounds.workspaces.repo;
    let whole = &verified.candidate;
    let reviewed = repo.changes(whole.base_tree, whole.tree)?;
    let paths = repo.changes(whole.base_tree, tree)?.into_iter().map(|change| change.path);
    let unseen: Vec<_> = paths.filter(|path| reviewed.iter().all(|it| it.path != *path)).collect();
    if !unseen.is_empty() {
        let detail = format!("no reviewer has seen {}", RepoPath::list(&unseen));
        return Ok(Some(Objection::check("reviewed-files", detail)));
    }
    let part = Candidate { commit: repo.scaffold(tree, Some(whole.base))?, tree, ..whole.clone() };
    Ok(rounds.inspect(&part, &verified.policy)?.pop())
}

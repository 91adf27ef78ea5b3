//! What no change may do unasked, in any workflow, because gates and reviewers would not notice.

use std::path::{Component, Path, PathBuf};

use px_git::{Change, CommitId, FileKind, Pick, Repo, RepoPath, TreeId};

use super::policy::Policy;
use super::secrets::Secrets;
use crate::model::{Candidate, Objection, Result};
use crate::workspace::Workspaces;

/// As in Linux, a longer chain of links leads nowhere.
const MAX_LINKS: usize = 40;

/// What stands against `changes`, which are those of `candidate`.
pub(crate) fn objections(
    workspaces: &Workspaces,
    candidate: &Candidate,
    policy: &Policy,
    changes: &[Change],
) -> Result<Vec<Objection>> {
    let repo = &workspaces.repo;
    let unasked: Vec<_> =
        changes.iter().filter(|it| !policy.asked_for.contains(&it.path)).collect();
    let mut objections = Vec::from_iter(secret(workspaces, candidate, policy, changes)?);
    if unasked.iter().any(|change| change.path == ".gitmodules".into())
        && let Some(objection) = new_address(workspaces, candidate)?
    {
        // Nothing is fetched from there, not even to try it.
        objections.push(objection);
        return Ok(objections);
    }
    for change in &unasked {
        objections.extend(match change.new.map(|entry| entry.kind) {
            Some(FileKind::Symlink) => outside_link(repo, candidate.tree, &change.path)?,
            Some(FileKind::Submodule) => broken_pointer(workspaces, candidate, &change.path)?,
            _ => None,
        });
    }
    if let Some(began) = policy.began_on.filter(|began| *began != candidate.base) {
        objections.extend(taken_back(repo, candidate, began, &unasked)?);
    }
    Ok(objections)
}

fn secret(
    workspaces: &Workspaces,
    candidate: &Candidate,
    policy: &Policy,
    changes: &[Change],
) -> Result<Option<Objection>> {
    let is_agents = !candidate.authors.is_empty();
    if !is_agents && changes.iter().all(|change| policy.asked_for.contains(&change.path)) {
        return Ok(None);
    }
    let secrets = Secrets::new(workspaces.operator_s_secrets());
    let repo = &workspaces.repo;
    let object =
        |found, remedy| Ok(Some(Objection::check(Objection::SECRET, format!("{found}. {remedy}"))));
    let take_out = "Take it out, also of the commit that added it";
    if let Some(found) = secrets.in_changes(repo, changes, policy)? {
        return object(found, take_out);
    }
    let commits = repo.range(&[candidate.base], candidate.commit)?;
    if is_agents && let Some(found) = commits.iter().find_map(|it| secrets.in_message(it)) {
        return object(found, take_out);
    }
    if let Some(secret) = policy.message.as_ref().and_then(|message| secrets.in_text(message)) {
        let found = format!("the message for this work holds {secret}");
        return object(found, "End your reply with another `message`");
    }
    if policy.shows_commits
        && let Some(found) = secrets.in_commits(repo, &commits, policy)?
    {
        return object(found, "Rewrite the branch, so that no commit has it");
    }
    Ok(None)
}

/// px's git and everyone else's would fetch it, with their credentials.
fn new_address(workspaces: &Workspaces, candidate: &Candidate) -> Result<Option<Objection>> {
    let repo = &workspaces.repo;
    let settings = workspaces.boundary.as_ref().map(|it| it.sandbox.settings(drop)).transpose()?;
    let hosts = settings.unwrap_or_default().allowed.hosts;
    let new = &repo.submodule_addresses(candidate.tree)?
        - &repo.submodule_addresses(candidate.base_tree)?;
    let unknown = new.into_iter().find(|url| !hosts.iter().any(|host| host.allows_remote(url)));
    Ok(unknown.map(|url| {
        let detail = format!(
            ".gitmodules names {url}, which the base does not, and whose host is not allowed"
        );
        Objection::check(Objection::SUBMODULE, detail)
    }))
}

/// In any other checkout, such a link leads to something else, or to itself.
fn outside_link(repo: &Repo, tree: TreeId, path: &RepoPath) -> Result<Option<Objection>> {
    let mut budget = MAX_LINKS;
    if follow(repo, tree, PathBuf::new(), path.as_path(), &mut budget)?.is_some() {
        return Ok(None);
    }
    let detail = format!(
        "{path} is a link that leads out of the repository. Take it out of the change with \
         `git rm --cached`; a pattern in .gitignore that ends in a slash does not match a link"
    );
    Ok(Some(Objection::check(Objection::OUTSIDE_LINK, detail)))
}

/// Where `path` leads from the folder `place` of `tree`, unless that is out of its files.
fn follow(
    repo: &Repo,
    tree: TreeId,
    mut place: PathBuf,
    path: &Path,
    budget: &mut usize,
) -> Result<Option<PathBuf>> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if place.pop() => {}
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                let entry = repo.entry(tree, &place.join(name).as_path().into())?;
                let Some(link) = entry.filter(|it| it.kind == FileKind::Symlink && *budget > 0)
                else {
                    place.push(name);
                    continue;
                };
                *budget -= 1;
                let target = repo.bounded_content(link)?;
                match follow(repo, tree, place, px_os::path(&target), budget)? {
                    Some(reached) => place = reached,
                    None => return Ok(None),
                }
            }
            _ => return Ok(None),
        }
    }
    Ok(Some(place))
}

/// It tries what everyone else will: to check the submodule out where no agent has worked.
fn broken_pointer(
    workspaces: &Workspaces,
    candidate: &Candidate,
    path: &RepoPath,
) -> Result<Option<Objection>> {
    if !workspaces.repo.submodule_paths(candidate.tree)?.contains(path) {
        let detail = format!(
            "{path} is a git repository of its own, so the change has none of its files. Move \
             {path}/.git away, run `git rm --cached {path}`, and add the files"
        );
        return Ok(Some(Objection::check("nested-repository", detail)));
    }
    let lease = workspaces.for_fetching(candidate.commit)?;
    let Err(error) = lease.checkout().fetch_submodule(path) else { return Ok(None) };
    workspaces.ensure_not_cancelled()?;
    let detail = format!(
        "the submodule {path} points at a commit that others cannot fetch. Point it at one that \
         its remote has, or have a person push that commit: {error}"
    );
    Ok(Some(Objection::check(Objection::SUBMODULE, detail)))
}

/// A change that holds what its base has gained is the same after that is applied to it once more.
fn taken_back(
    repo: &Repo,
    candidate: &Candidate,
    began: CommitId,
    changes: &[&Change],
) -> Result<Option<Objection>> {
    // A base that was rewritten since may have let that commit go.
    let Ok(began) = repo.merge_base(began, candidate.base) else { return Ok(None) };
    let before = repo.tree_of(began)?;
    let mut gained = Vec::new();
    for change in changes {
        let is_moved = change.new.is_none() && changes.iter().any(|other| other.new == change.old);
        if !is_moved && repo.entry(before, &change.path)? != change.old {
            gained.push((change.path.clone(), change.old));
        }
    }
    if gained.is_empty() {
        return Ok(None);
    }
    let gain = repo.commit(repo.scaffold(repo.edit_tree(before, &gained)?, Some(began))?)?;
    let (again, rewritten) = match repo.pick(&gain, candidate.tree, &[])? {
        Pick::Clean(tree) => (tree, Vec::new()),
        Pick::Conflict(conflict) => (conflict.tree, conflict.paths()),
    };
    let mut lost = Vec::new();
    for (path, _) in gained.into_iter().filter(|(path, _)| !rewritten.contains(path)) {
        if repo.entry(again, &path)? != repo.entry(candidate.tree, &path)? {
            lost.push(path);
        }
    }
    let detail = format!(
        "it takes back what others have changed in {} since this work began. Bring that back; \
         `git diff {} {}` shows it",
        RepoPath::list(&lost),
        began.short(),
        candidate.base.short()
    );
    Ok((!lost.is_empty()).then(|| Objection::check(Objection::TAKEN_BACK, detail)))
}

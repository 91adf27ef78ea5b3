//! Which changes are reviewed.

use px_git::{CommitId, RepoPath, TreeId};
use px_review::Candidate;

use super::subject::Subject;
use super::{ReviewError, Scope};
use crate::Result;
use crate::shared::UserRepo;

pub(super) fn candidate(subject: &Subject) -> Result<Option<Candidate>> {
    let UserRepo { repo, checkout, .. } = &subject.user_repo;
    let (old, new) = match &subject.options.scope {
        Scope::Branch => since(subject, base(subject)?, checkout.head()?)?,
        Scope::Staged => (repo.tree_of(checkout.head()?)?, checkout.staged()?),
        Scope::Working => (checkout.staged()?, checkout.snapshot()?),
        Scope::Named(name) => match range(subject, name) {
            Some((from, to)) => since(subject, from, to)?,
            None => within(subject, name)?,
        },
    };
    if old == new {
        return Ok(None);
    }
    let base = repo.scaffold(old, Some(checkout.head()?))?;
    Ok(Some(Candidate::new(repo, base, repo.scaffold(new, Some(base))?, &[])?))
}

/// Whether what is reviewed ends at `HEAD`, where a fix would go.
pub(super) fn ends_at_head(subject: &Subject) -> Result<bool> {
    let head = subject.user_repo.checkout.head()?;
    Ok(match &subject.options.scope {
        Scope::Staged | Scope::Working => false,
        Scope::Named(name) => range(subject, name).is_none_or(|(_, to)| to == head),
        Scope::Branch => true,
    })
}

fn range(subject: &Subject, name: &str) -> Option<(CommitId, CommitId)> {
    if let Some(own) = other_branch(subject, name) {
        return Some(own);
    }
    let (from, to) = name.split_once("...").or_else(|| name.split_once("..")).unwrap_or((name, ""));
    let to = if to.is_empty() { "HEAD" } else { to };
    subject.user_repo.repo.resolve(from).ok().zip(subject.user_repo.repo.resolve(to).ok())
}

/// A revision stands for what came after it. Where this checkout has nothing of that kind, the
/// revision's own commits are what is meant.
fn other_branch(subject: &Subject, name: &str) -> Option<(CommitId, CommitId)> {
    let UserRepo { repo, checkout, .. } = &subject.user_repo;
    let tip = repo.resolve(name).ok()?;
    let head = checkout.head().ok()?;
    let base = base(subject).unwrap_or(head);
    let is_in = |one, other| repo.is_ancestor(one, other).unwrap_or(false);
    let has_none_after = is_in(head, tip) || (is_in(head, base) && !is_in(tip, head));
    (has_none_after && name != "HEAD").then_some((base, tip))
}

/// A clone in CI often has the primary branch only as `origin`'s.
fn base(subject: &Subject) -> Result<CommitId> {
    let UserRepo { repo, config, .. } = &subject.user_repo;
    if let Some(base) = &subject.options.base {
        return Ok(repo.resolve_branch(base)?);
    }
    let local = config.primary(repo)?.map(|branch| branch.full());
    let remote = ["origin/HEAD", "origin/main", "origin/master"].map(str::to_owned);
    Ok(local
        .into_iter()
        .chain(remote)
        .find_map(|name| repo.resolve(&name).ok())
        .ok_or(ReviewError::NoBase)?)
}

fn since(subject: &Subject, from: CommitId, to: CommitId) -> Result<(TreeId, TreeId)> {
    let repo = &subject.user_repo.repo;
    Ok((repo.tree_of(repo.merge_base(from, to)?)?, repo.tree_of(to)?))
}

/// The old side takes every change outside the path, so that reviewers still see the true files.
fn within(subject: &Subject, name: &str) -> Result<(TreeId, TreeId)> {
    let UserRepo { context, repo, checkout, .. } = &subject.user_repo;
    let unknown = || ReviewError::UnknownScope(name.to_owned());
    let typed = context.cwd.canonicalize().map_err(|_| unknown())?.join(name);
    let on_disk = typed.canonicalize().unwrap_or(typed);
    let path = RepoPath::from(on_disk.strip_prefix(checkout.path()).map_err(|_| unknown())?);
    let (old, new) = since(subject, base(subject)?, checkout.head()?)?;
    let inside = repo.changes(old, new)?.into_iter().filter(|change| change.path.is_within(&path));
    let undone: Vec<_> = inside.map(|change| (change.path, change.old)).collect();
    if undone.is_empty() && !on_disk.exists() {
        return Err(unknown().into());
    }
    Ok((repo.edit_tree(new, &undone)?, new))
}

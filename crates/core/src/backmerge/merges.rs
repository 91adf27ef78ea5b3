//! Carrying a merge: the commits that it brought in, and what it changed itself.

use std::collections::HashSet;

use px_git::{Commit, CommitId, Evidence, Pick, Presence, Repo, SourceCommit};

use super::BackmergeError;
use super::phrases::{OWN_CHANGES, PICKED_FROM};
use crate::Result;

/// The work branch, and what it has in common with the source.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub(super) source: CommitId,
    pub(super) start: CommitId,
}

/// Gives the ids in `commits` that stand for `merge`. Its own id stands for its own changes, or for
/// the whole of it where it is squashed.
pub(super) fn expand(
    repo: &Repo,
    commits: &mut Vec<SourceCommit>,
    merge: &Commit,
    ends: Ends,
    squash: bool,
) -> Result<HashSet<CommitId>> {
    let base = merge.parents[0];
    // What the topic had merged from its base is hidden with that base.
    let mut topic = repo.range(&[base], merge.id)?;
    if topic.iter().any(|commit| commit.parents.is_empty()) {
        return Err(BackmergeError::Merge(merge.id).into());
    }
    topic.retain(|commit| !commit.is_merge());
    let mut ids: HashSet<_> = topic.iter().map(|commit| commit.id).collect();
    for commit in topic.iter().rev() {
        if !commits.iter().any(|known| known.commit.id == commit.id) {
            commits.insert(0, SourceCommit::ancestor(commit.clone()));
        }
    }
    if repo.is_ancestor(merge.id, ends.start)? {
        return Ok(ids);
    }

    let is_in_topic = |source: &SourceCommit| ids.contains(&source.commit.id);
    let is_all_there =
        commits.iter().filter(|it| is_in_topic(it)).all(|it| it.presence.is_present());
    let place = commits.iter().rposition(is_in_topic).map_or(commits.len(), |last| last + 1);
    // A topic that does not replay on its own base cannot be told apart from the merge's changes.
    let replayed = if squash && !is_all_there { None } else { replay(repo, base, &topic)? };
    let copy = copy_of(repo, merge.id, ends)?;
    if is_all_there && replayed.is_none() && copy.is_none() {
        return Ok(ids);
    }
    let presence =
        copy.map_or(Presence::Missing, |by| Presence::Present { evidence: Evidence::Trailer, by });
    let mut own = merge.clone();
    own.message = match replayed {
        Some(_) => [OWN_CHANGES.as_bytes(), &merge.message].concat(),
        None => squash_message(merge, &topic),
    };
    let own = SourceCommit::since(repo, replayed.unwrap_or(base), own, presence)?;
    if own.changes.is_empty() {
        return Ok(ids);
    }
    commits.insert(place, own);
    if replayed.is_none() {
        commits.retain(|source| !is_in_topic(source));
        ids.clear();
    }
    ids.insert(merge.id);
    Ok(ids)
}

/// A commit with the files of `topic` picked onto `base`, if that is clean.
fn replay(repo: &Repo, base: CommitId, topic: &[Commit]) -> Result<Option<CommitId>> {
    let mut tree = repo.tree_of(base)?;
    for commit in topic {
        let Pick::Clean(picked) = repo.pick(commit, tree, &[])? else { return Ok(None) };
        tree = picked;
    }
    Ok(Some(repo.scaffold(tree, None)?))
}

/// The commit of the work branch that says it was picked from `merge`, unless one reverts it.
fn copy_of(repo: &Repo, merge: CommitId, ends: Ends) -> Result<Option<CommitId>> {
    let own = repo.range(&[ends.source], ends.start)?;
    let says =
        |commit: &Commit, phrase: String| commit.text().lines().any(|it| it.starts_with(&phrase));
    let copy = own.iter().rfind(|it| says(it, format!("{PICKED_FROM}{merge}")));
    let stands =
        |copy: &CommitId| !own.iter().any(|it| says(it, format!("This reverts commit {copy}")));
    Ok(copy.map(|copy| copy.id).filter(stands))
}

/// The merge's message, with those of what it brought in. Their trailers would claim too much.
fn squash_message(merge: &Commit, topic: &[Commit]) -> Vec<u8> {
    let list: String =
        topic.iter().map(|it| format!("* {} {}\n", it.id.short(), it.subject())).collect();
    let mut authors: Vec<_> = topic.iter().map(|it| it.author.to_string()).collect();
    authors.sort();
    authors.dedup();
    authors.retain(|author| *author != merge.author.to_string());
    let credit: String =
        authors.iter().map(|author| format!("\nCo-authored-by: {author}")).collect();
    [merge.message.trim_ascii(), b"\n\n", list.as_bytes(), credit.as_bytes()].concat()
}

//! Finding the commits of a merged pull request.

use std::sync::LazyLock;

use px_forge::{Forge, Pull, PullState};
use px_git::{Commit, CommitId, Repo};
use regex::Regex;

use super::BackmergeError;
use crate::Result;

/// How GitHub, Gitea, Bitbucket, bors and people begin a merge's subject.
const IN_A_MERGE: &str = r"(?i)^(?:(?:auto )?merged?(?: pull request| pr| of)? #(\d+)\b|merge pull request '.*' \(#(\d+)\) from )";
/// How forges end a squash's subject, and GitLab any message.
const IN_ANY: &str = r"\A.*\([#!](\d+)\)[ \t\r]*(?:\n|\z)|(?m:^See merge request \S*!(\d+)\s*$)";

/// The pull request that `commit` says it has merged.
pub(super) fn number_of(commit: &Commit) -> Option<u64> {
    static PATTERNS: LazyLock<[Option<Regex>; 2]> =
        LazyLock::new(|| [IN_A_MERGE, IN_ANY].map(|pattern| Regex::new(pattern).ok()));
    let text = commit.text();
    let mut patterns = PATTERNS.iter().flatten().skip(usize::from(!commit.is_merge()));
    let groups = patterns.find_map(|pattern| pattern.captures(text.trim()))?;
    groups.iter().skip(1).flatten().next()?.as_str().parse().ok()
}

/// What stands for pull request `number` in `source`: its merge, or its squash.
pub(super) fn in_history(repo: &Repo, source: CommitId, number: u64) -> Result<Option<CommitId>> {
    let names_it = |commit: &Commit| number_of(commit) == Some(number);
    // On the first parents, no commit inside another pull request is mistaken for it.
    let mut next = Some(source);
    while let Some(commit) = next.and_then(|id| repo.commit(id).ok()) {
        if names_it(&commit) {
            return Ok(Some(commit.id));
        }
        next = commit.parents.first().copied();
    }
    let all = repo.range(&[], source)?;
    Ok(all.iter().filter(|it| names_it(it)).max_by_key(|it| it.is_merge()).map(|it| it.id))
}

/// The commits of `source` that the forge made of `pull`, oldest first. A rebase leaves no sign of
/// where they begin, so they are known by their subjects.
pub(super) async fn by_forge(
    forge: &dyn Forge,
    repo: &Repo,
    pull: &Pull,
    (source_ref, source): (&str, CommitId),
) -> Result<Vec<CommitId>> {
    let PullState::Merged(Some(last)) = pull.state else {
        return Err(BackmergeError::NotMerged(pull.number.0).into());
    };
    if repo.commit(last).is_err() || !repo.is_ancestor(last, source)? {
        return Err(BackmergeError::UnknownPull {
            number: pull.number.0,
            source_ref: source_ref.into(),
        }
        .into());
    }
    let messages = forge.messages(pull.number).await?;
    let mut subjects: Vec<_> = messages.iter().filter_map(|it| it.trim().lines().next()).collect();
    let mut commits = Vec::new();
    let mut next = Some(last);
    while let Some(commit) = next.map(|id| repo.commit(id)).transpose()? {
        let own = subjects.iter().position(|subject| subject.trim() == commit.subject());
        let Some(own) = own.filter(|_| !commit.is_merge()) else { break };
        subjects.swap_remove(own);
        commits.insert(0, commit.id);
        next = commit.parents.first().copied();
    }
    Ok(if commits.is_empty() { vec![last] } else { commits })
}

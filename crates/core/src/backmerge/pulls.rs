//! Finding the commits of a merged pull request.

use std::sync::LazyLock;

use px_agents::text::headline;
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

/// The commits of `source` that say they are the merge or the squash of pull request `number`.
pub(super) fn in_history(repo: &Repo, source: CommitId, number: u64) -> Result<Vec<Commit>> {
    let names_it = |commit: &Commit| number_of(commit) == Some(number);
    // On the first parents, no commit inside another pull request is mistaken for it.
    let parent = |commit: &Commit| repo.commit(*commit.parents.first()?).ok();
    let mut naming: Vec<_> =
        std::iter::successors(Some(repo.commit(source)?), parent).filter(names_it).collect();
    naming.reverse();
    if naming.is_empty() {
        naming = repo.range(&[], source)?.into_iter().filter(names_it).collect();
        // Those that its merge brought in go with that.
        if let Some(merge) = naming.iter().find(|it| it.is_merge()) {
            let inside = repo.range(&merge.parents[..1], merge.id)?;
            naming.retain(|it| it.is_merge() || inside.iter().all(|other| other.id != it.id));
        }
    }
    Ok(naming)
}

/// The one of the commits `naming` pull request `number`. Messages cannot choose among several.
pub(super) fn only_one(naming: &[Commit], number: u64, source_ref: &str) -> Result<CommitId> {
    let line = |it: &Commit| format!("\n  {} {}", it.id.short(), headline(&it.subject(), 100));
    match naming {
        [] => Err(BackmergeError::UnknownPull { number, source_ref: source_ref.into() }.into()),
        [only] => Ok(only.id),
        _ => Err(BackmergeError::AmbiguousPull {
            number,
            commits: naming.iter().map(line).collect(),
        }
        .into()),
    }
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
        // Some tools that rebase add the number to each subject.
        let own =
            [commit.subject(), commit.subject().replace(&format!(" (#{})", pull.number.0), "")];
        let own = subjects.iter().position(|subject| own.iter().any(|it| it == subject.trim()));
        let Some(own) = own.filter(|_| !commit.is_merge()) else { break };
        subjects.swap_remove(own);
        commits.insert(0, commit.id);
        next = commit.parents.first().copied();
    }
    Ok(if commits.is_empty() { vec![last] } else { commits })
}

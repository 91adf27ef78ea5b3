//! Commits that belong with a carried one.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use px_git::{CommitId, RepoPath, SourceCommit};
use regex::Regex;

use super::planned::Planned;
use super::{Decided, Decision};
use crate::Result;

/// A word of repair, and soon after it the start of a commit's id.
const MENTION: &str = r"(?i)\b(?:fix(?:es|ed|up)?|revert(?:s|ed)?|follow[ -]?up|amends?|regress(?:ion|ed)|introduced|broken?|caused)\b[^.]{0,80}?\b([0-9a-f]{7,64})\b";
const SHORTEST_ID: usize = 7;

/// For each commit, the later missing ones that say they fix or revert it.
pub(super) fn follow_ups(commits: &[SourceCommit]) -> HashMap<CommitId, Vec<CommitId>> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(MENTION).ok());
    let mut earlier = HashMap::new();
    let mut found = HashMap::<_, Vec<_>>::new();
    for SourceCommit { commit, presence, .. } in commits {
        let text = commit.text();
        let mentions = PATTERN
            .iter()
            .filter(|_| !presence.is_present())
            .flat_map(|it| it.captures_iter(&text));
        let named = mentions.filter_map(|mention| {
            let start = mention[1].to_lowercase();
            earlier
                .get(&start[..SHORTEST_ID])
                .copied()
                .filter(|id: &CommitId| id.to_string().starts_with(&start))
        });
        for mended in named.collect::<HashSet<_>>() {
            found.entry(mended).or_default().push(commit.id);
        }
        earlier.insert(commit.id.to_string()[..SHORTEST_ID].to_owned(), commit.id);
    }
    found
}

/// What the branch still lacks that should have come along. It has those that are `carried`.
pub(super) fn left_behind(
    plan: &Planned,
    decisions: &[Decided],
    carried: &HashSet<CommitId>,
) -> Result<Vec<String>> {
    let by_id: HashMap<_, _> =
        plan.commits.iter().map(|source| (source.commit.id, source)).collect();
    let lacked = |id: &CommitId| {
        by_id.get(id).filter(|it| !it.presence.is_present() && !carried.contains(id))
    };
    let mut warnings = Vec::new();
    let mut entries = HashSet::new();
    for decided in decisions
        .iter()
        .filter(|it| matches!(it.decision, Decision::Applied | Decision::WouldApply))
    {
        for later in decided.follow_ups.iter().filter_map(lacked) {
            let [later_id, id] = [later.commit.id, decided.commit].map(|id| id.short());
            warnings.push(format!(
                "{later_id} says that it fixes or reverts {id}, and is left behind: {}",
                later.commit.subject()
            ));
        }
        if by_id.get(&decided.commit).is_some_and(|it| is_changelog_entry(it)) {
            entries.insert(decided.commit);
        }
    }
    for (entry, others) in siblings(plan, &entries)? {
        if let Some(change) = others.iter().filter_map(lacked).find(|it| !is_changelog_entry(it)) {
            let [entry, id] = [entry, change.commit.id].map(|id| id.short());
            warnings.push(format!(
                "{entry} is a changelog entry, and goes without its change {id}: {}",
                change.commit.subject()
            ));
        }
    }
    Ok(warnings)
}

fn is_changelog_entry(source: &SourceCommit) -> bool {
    let is_news = |path: &RepoPath| {
        path.to_string().to_lowercase().split('/').any(|name| {
            let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
            [
                "changelog",
                "changelogs",
                "changes",
                "changeset",
                "news",
                "newsfragments",
                "releasenotes",
            ]
            .contains(&stem)
        })
    };
    !source.changes.is_empty() && source.changes.iter().all(|change| is_news(&change.path))
}

/// Each of `entries` with the commits that were merged with it; or else with its parent, if one
/// author wrote both.
fn siblings(plan: &Planned, entries: &HashSet<CommitId>) -> Result<Vec<(CommitId, Vec<CommitId>)>> {
    let repo = &plan.repo;
    let mut found = Vec::new();
    if entries.is_empty() {
        return Ok(found);
    }
    let range = repo.range(&[plan.start], plan.source)?;
    for (place, entry) in range.iter().enumerate().filter(|(_, it)| entries.contains(&it.id)) {
        // What a merge brought in stands just before it.
        let merge = range[place..].iter().find(|commit| commit.is_merge());
        let topic =
            merge.map(|it| repo.range(&it.parents[..1], it.id)).transpose()?.unwrap_or_default();
        let mut others: Vec<_> = topic.iter().map(|commit| commit.id).collect();
        if !others.contains(&entry.id) {
            let parents = range.iter().filter(|it| entry.parents.contains(&it.id));
            let own = parents.filter(|it| it.author.to_string() == entry.author.to_string());
            others = own.map(|it| it.id).collect();
        }
        found.push((entry.id, others));
    }
    Ok(found)
}

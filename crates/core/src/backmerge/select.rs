//! Which commits a run looks at, and which of those it leaves out.

use std::collections::{HashMap, HashSet};

use px_git::{CommitId, Repo, SourceCommit};
use px_review::PathSet;
use regex::{Regex, RegexBuilder};

use super::config::SkipRule;
use super::memory::{Memory, Remembered};
use super::merges::{self, Ends};
use super::{BackmergeError, Decided, Decision, Options, Reason, kind, pulls};
use crate::Result;

/// The indexes of the commits that the options choose. A commit that is named, and is already in
/// the target's own history, is added to `commits` first.
pub(super) fn choose(
    repo: &Repo,
    commits: &mut Vec<SourceCommit>,
    options: &Options,
    source_ref: &str,
    ends: Ends,
) -> Result<Vec<usize>> {
    let elsewhere = |commit| BackmergeError::NotInSource { commit, source_ref: source_ref.into() };
    let mut wanted = Vec::new();
    for revision in &options.commits {
        let commit = repo.resolve(revision)?;
        let is_in_range = commits.iter().any(|known| known.commit.id == commit);
        if !is_in_range && !repo.is_ancestor(commit, ends.source)? {
            return Err(elsewhere(commit).into());
        }
        wanted.push(commit);
    }
    for &number in &options.pull_requests {
        let naming = pulls::in_history(repo, ends.source, number)?;
        wanted.push(pulls::only_one(&naming, number, source_ref)?);
    }
    let mut named = HashSet::new();
    for id in wanted {
        let commit = repo.commit(id)?;
        if !named.insert(id) {
            continue;
        } else if commit.is_merge() {
            named.extend(merges::expand(repo, commits, &commit, ends, options.squash)?);
        } else if !commits.iter().any(|known| known.commit.id == id) {
            commits.insert(0, SourceCommit::ancestor(commit));
        }
    }

    let mut after = None;
    if let Some(revision) = &options.start_after {
        // It may lie beside the source, as a merge's first parent lies beside its second. One that
        // only the target has would hide nothing.
        let commit = repo.resolve(revision)?;
        if !repo.is_ancestor(commit, ends.source)? && repo.is_ancestor(commit, ends.start)? {
            return Err(elsewhere(commit).into());
        }
        let later = repo.range(&[commit], ends.source)?;
        after = Some(later.into_iter().map(|commit| commit.id).collect::<HashSet<_>>());
    }
    let paths = PathSet::new(&options.paths)?;
    let grep = compile(&options.grep)?;
    let authors = compile(&options.authors)?;
    let any = |patterns: &[Regex], text: &dyn Fn() -> String| {
        patterns.is_empty() || patterns.iter().any(|pattern| pattern.is_match(&text()))
    };
    let is_chosen = |SourceCommit { commit, changes, .. }: &SourceCommit| {
        (named.is_empty() || named.contains(&commit.id))
            && after.as_ref().is_none_or(|later| later.contains(&commit.id))
            && (options.paths.is_empty()
                || changes.iter().any(|change| paths.contains(&change.path)))
            && (options.kinds.is_empty() || options.kinds.iter().any(|it| kind::is_of(commit, it)))
            && any(&grep, &|| commit.text().into_owned())
            && any(&authors, &|| commit.author.to_string())
    };
    Ok((0..commits.len()).filter(|index| is_chosen(&commits[*index])).collect())
}

pub(super) fn compile<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Result<Vec<Regex>> {
    let compile = |pattern: &String| {
        RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|error| {
            BackmergeError::Pattern { pattern: pattern.clone(), problem: error.to_string() }.into()
        })
    };
    patterns.into_iter().map(compile).collect()
}

/// The decisions on those of `chosen` that are missing and are to be left out all the same.
/// Naming a commit with `--commit` overrides rules and memory.
pub(super) fn left_out(
    chosen: &[&SourceCommit],
    rules: &[SkipRule],
    memory: &Memory,
    options: &Options,
) -> Result<HashMap<CommitId, Decided>> {
    let rules = rules.iter().map(|rule| {
        let paths = rule.path.as_ref().map(|glob| PathSet::new([glob])).transpose()?;
        Ok((rule, compile(&rule.message)?, paths))
    });
    let rules: Vec<_> = rules.collect::<Result<_>>()?;
    let decide = |source: &SourceCommit, decision, reason, detail| {
        (source.commit.id, Decided::new(source, decision).because(decision, reason, detail))
    };

    let mut out = HashMap::new();
    let missing = || chosen.iter().copied().filter(|source| !source.presence.is_present());
    for source in missing() {
        let rule = rules.iter().find(|(rule, message, paths)| {
            let id = rule.commit.as_deref().map(|id| id.trim().to_lowercase());
            id.is_none_or(|id| source.commit.id.to_string().starts_with(&id))
                && message.iter().all(|pattern| pattern.is_match(&source.commit.text()))
                && paths.iter().all(|paths| source.changes.iter().all(|c| paths.contains(&c.path)))
        });
        let by_default = !options.names_commits();
        out.extend(match (memory.commits.get(&source.commit.id), rule) {
            _ if source.changes.is_empty() => {
                Some(decide(source, Decision::Skip, Reason::Empty, None))
            }
            (Some(Remembered::Skipped), _) if by_default || !options.skip.is_empty() => {
                Some(decide(source, Decision::Skip, Reason::User, None))
            }
            (Some(Remembered::Present { reason, .. }), _) if by_default => {
                Some(decide(source, Decision::AlreadyApplied, Reason::Analysis, reason.clone()))
            }
            (Some(Remembered::NotApplicable { reason }), _) if by_default => {
                Some(decide(source, Decision::Skip, Reason::NotApplicable, reason.clone()))
            }
            (_, Some((rule, ..))) if by_default => {
                Some(decide(source, Decision::Skip, Reason::Rule, rule.reason.clone()))
            }
            _ => None,
        });
    }

    // Oldest first, so that of a change, its revert and the revert of that, the last is carried.
    let mut open: HashMap<_, _> = HashMap::new();
    for source in missing() {
        if out.contains_key(&source.commit.id) {
            continue;
        }
        match source.reverts.and_then(|reverted| open.remove(&reverted)) {
            Some(reverted) => {
                let pair = |one: &SourceCommit, verb, other: &SourceCommit| {
                    let detail = format!("{verb} {}", other.commit.id.short());
                    decide(one, Decision::Skip, Reason::RevertPair, Some(detail))
                };
                out.extend([
                    pair(reverted, "reverted by", source),
                    pair(source, "reverts", reverted),
                ]);
            }
            None => drop(open.insert(source.commit.id, source)),
        }
    }
    Ok(out)
}

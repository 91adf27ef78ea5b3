//! Pairing target commits with the source commits that they copy.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rayon::prelude::*;

use super::delta::Delta;
use super::{Evidence, Sides, message};
use crate::lines::{LineDiff, touch};
use crate::{Commit, CommitId, Repo, Result};

/// How far into rewritten text a hunk may lie and still be at the same place.
const NEAR: usize = 3;

/// Target commit `target` copies source commit `source`. Both are indexes into [`Sides`].
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) source: usize,
    pub(super) target: usize,
    pub(super) evidence: Evidence,
}

/// Unless its message says so, a target commit copies one source commit only: when the source
/// made a change twice, one copy does not stand for both.
pub(super) fn find(sides: &Sides<'_>) -> Result<Vec<Match>> {
    let mut matches = by_trailer(sides)?;
    let explained: HashSet<_> = matches.iter().map(|found| found.target).collect();
    let open: Vec<_> = (0..sides.target.len()).filter(|index| !explained.contains(index)).collect();

    let mut by_stamp: HashMap<_, Vec<_>> = HashMap::new();
    for (index, delta) in sides.source.iter().enumerate() {
        by_stamp.entry(stamp(delta.commit)).or_default().push(index);
    }
    let by_lines = index_by_lines(sides, &open)?;
    let options = open.par_iter().map(|&target| {
        let delta = &sides.target[target];
        let twins = by_stamp.get(&stamp(delta.commit)).map_or(&[][..], Vec::as_slice);
        originals(sides, target, twins, &by_lines)
    });
    let options: Vec<Vec<Match>> = options.collect::<Result<_>>()?;

    let mut taken: HashSet<_> = matches.iter().map(|found| found.source).collect();
    for options in options {
        let free = options.iter().find(|option| !taken.contains(&option.source));
        if let Some(found) = free.or(options.first()) {
            taken.insert(found.source);
            matches.push(*found);
        }
    }
    Ok(matches)
}

fn by_trailer(sides: &Sides<'_>) -> Result<Vec<Match>> {
    let sorted = |commits: &mut dyn Iterator<Item = CommitId>| {
        let mut ids: Vec<_> = commits.zip(0..).collect();
        ids.sort();
        ids
    };
    let sources = sorted(&mut sides.source.iter().map(|delta| delta.commit.id));
    let targets = sorted(&mut sides.target.iter().map(|delta| delta.commit.id));
    let merges = sorted(&mut sides.source_merges.iter().copied());
    let positions: HashMap<_, _> = sources.iter().copied().collect();

    let mut pairs = Vec::new();
    for (target, delta) in sides.target.iter().enumerate() {
        for named in message::picked_from(delta.commit) {
            pairs.extend(named.find(&sources).map(|source| (source, target)));
            if let Some(merge) = named.find(&merges).map(|index| sides.source_merges[index]) {
                let merged = sides.repo.span(&sides.repo.commit(merge)?.parents[..1], merge)?;
                let merged = merged.in_order().into_iter().filter_map(|id| positions.get(&id));
                pairs.extend(merged.map(|source| (*source, target)));
            }
        }
    }
    // A fix may also have been made on the target first, and picked onto the source.
    for (source, delta) in sides.source.iter().enumerate() {
        for target in message::picked_from(delta.commit).filter_map(|named| named.find(&targets)) {
            if delta.all_files(&sides.target[target], sides.repo, |a, b| a.lines == b.lines)? {
                pairs.push((source, target));
            }
        }
    }
    let found = |(source, target)| Match { source, target, evidence: Evidence::Trailer };
    Ok(pairs.into_iter().map(found).collect())
}

fn stamp(commit: &Commit) -> (&[u8], i64) {
    (&commit.author.0.email, commit.author.seconds())
}

/// Source commits by their paths, then by the changed lines of their first file. Only those whose
/// paths some target commit shares are read at all.
type LineIndex = HashMap<u64, HashMap<u64, Vec<usize>>>;

fn index_by_lines(sides: &Sides<'_>, open: &[usize]) -> Result<LineIndex> {
    let wanted: HashSet<_> = open.iter().map(|index| sides.target[*index].paths).collect();
    let keys = sides.source.par_iter().enumerate();
    let keys: Vec<_> = keys
        .filter(|(_, delta)| !delta.changes.is_empty() && wanted.contains(&delta.paths))
        .map(|(index, delta)| Ok((delta.paths, delta.file(sides.repo, 0)?.lines, index)))
        .collect::<Result<_>>()?;
    let mut index = LineIndex::new();
    for (paths, lines, source) in keys {
        index.entry(paths).or_default().entry(lines).or_default().push(source);
    }
    Ok(index)
}

/// The source commits that `target` may be a copy of, the likeliest first.
fn originals(
    sides: &Sides<'_>,
    target: usize,
    same_stamp: &[usize],
    by_lines: &LineIndex,
) -> Result<Vec<Match>> {
    let repo = sides.repo;
    let copy = &sides.target[target];
    let is_twin = |source: &usize| {
        let subject = sides.source[*source].commit.subject_bytes();
        // A backport's subject often gains a prefix such as `[1.2] `.
        let prefix = copy.commit.subject_bytes().strip_suffix(subject);
        prefix.is_some_and(|p| p.is_empty() || p.ends_with(b"] ") || p.ends_with(b": "))
    };
    let twins: Vec<_> = same_stamp.iter().copied().filter(is_twin).collect();
    let alike = match by_lines.get(&copy.paths) {
        Some(by_lines) => by_lines.get(&copy.file(repo, 0)?.lines),
        None => None,
    };

    let mut found = Vec::new();
    for &source in alike.into_iter().flatten() {
        let original = &sides.source[source];
        if original.all_files(copy, repo, |a, b| a.lines == b.lines)?
            && at_the_same_place(repo, original, copy)?
        {
            let exact = original.all_files(copy, repo, |a, b| a.patch == b.patch)?;
            let evidence = if exact { Evidence::PatchId } else { Evidence::SameLines };
            found.push(Match { source, target, evidence });
        }
    }
    if found.is_empty() {
        for &source in &twins {
            if overlap(repo, &sides.source[source], copy)? {
                found.push(Match { source, target, evidence: Evidence::Metadata });
            }
        }
        // Several commits with one author, date and subject: nothing says which was copied.
        if found.len() > 1 {
            found.clear();
        }
    }
    found.sort_by_key(|m| (!twins.contains(&m.source), m.evidence != Evidence::PatchId));
    Ok(found)
}

/// The same one-line fix is often made in two places, so equal lines are not enough.
fn at_the_same_place(repo: &Repo, original: &Delta<'_>, copy: &Delta<'_>) -> Result<bool> {
    for (index, (theirs, ours)) in original.changes.iter().zip(&copy.changes).enumerate() {
        if theirs.new == ours.new || theirs.old.is_none() {
            continue;
        }
        let from = repo.content_or_empty(theirs.old)?;
        let to = repo.content_or_empty(ours.old)?;
        let between = LineDiff::new(&from, &to);
        let places = &copy.file(repo, index)?.places;
        let matched = |place: &Range<usize>| {
            let expected = between.follow(place);
            places.iter().any(|found| {
                touch(found, &expected)
                    && (found.start.abs_diff(expected.start) <= NEAR
                        || found.end.abs_diff(expected.end) <= NEAR)
            })
        };
        if !original.file(repo, index)?.places.iter().all(matched) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether both add or remove one same line: in the same file, or in one that only each has.
fn overlap(repo: &Repo, original: &Delta<'_>, copy: &Delta<'_>) -> Result<bool> {
    let paths = |delta: &'_ Delta<'_>| -> HashSet<_> {
        delta.changes.iter().map(|change| change.path.clone()).collect()
    };
    let shared = &paths(original) & &paths(copy);
    let lines = |delta: &Delta<'_>| -> Result<HashSet<_>> {
        let mut lines = HashSet::new();
        for (index, change) in delta.changes.iter().enumerate() {
            let file = shared.get(&change.path);
            lines.extend(delta.file(repo, index)?.wordy.iter().map(|line| (file, *line)));
        }
        Ok(lines)
    };
    let theirs = lines(original)?;
    let ours = lines(copy)?;
    let common: Vec<_> = theirs.intersection(&ours).collect();
    // Across files, a stray common line proves little: most of the smaller change must agree.
    Ok(common.iter().any(|(file, _)| file.is_some())
        || common.len() * 2 > theirs.len().min(ours.len()))
}

//! Pairing target commits with the source commits that they copy.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rayon::prelude::*;

use super::adapted::Origins;
use super::delta::Delta;
use super::reader::Reader;
use super::{Evidence, Sides, message};
use crate::lines::{LineDiff, touch};
use crate::{CommitId, Result};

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

    let origins = Origins::new(sides);
    let by_lines = index_by_lines(sides, &open)?;
    let options = open.par_iter().map(|&target| originals(sides, target, &origins, &by_lines));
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
        for named in message::picked_from(&delta.commit) {
            pairs.extend(named.find(&sources).map(|source| (source, target)));
            if let Some(merge) = named.find(&merges).map(|index| sides.source_merges[index]) {
                let repo = sides.reader.repo;
                let merged = repo.span(&repo.commit(merge)?.parents[..1], merge)?;
                let merged = merged.in_order().into_iter().filter_map(|id| positions.get(&id));
                pairs.extend(merged.map(|source| (*source, target)));
            }
        }
    }
    // A fix may also have been made on the target first, and picked onto the source.
    for (source, delta) in sides.source.iter().enumerate() {
        for target in message::picked_from(&delta.commit).filter_map(|named| named.find(&targets)) {
            if delta.is_like(&sides.target[target], sides.reader, |file| file.lines)? {
                pairs.push((source, target));
            }
        }
    }
    let found = |(source, target)| Match { source, target, evidence: Evidence::Trailer };
    Ok(pairs.into_iter().map(found).collect())
}

/// Source commits by their paths, then by the changed lines of their first file. Only those whose
/// paths some target commit shares are read at all.
type LineIndex = HashMap<u64, HashMap<u64, Vec<usize>>>;

fn index_by_lines(sides: &Sides<'_>, open: &[usize]) -> Result<LineIndex> {
    let wanted: HashSet<_> = open.iter().map(|index| sides.target[*index].paths).collect();
    let keys = sides.source.par_iter().enumerate();
    let keys: Vec<_> = keys
        .filter(|(_, delta)| !delta.changes.is_empty() && wanted.contains(&delta.paths))
        .map(|(index, delta)| Ok((delta.paths, delta.file(sides.reader, 0)?.lines, index)))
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
    origins: &Origins<'_>,
    by_lines: &LineIndex,
) -> Result<Vec<Match>> {
    let reader = sides.reader;
    let copy = &sides.target[target];
    let alike = match by_lines.get(&copy.paths) {
        Some(by_lines) => by_lines.get(&copy.file(reader, 0)?.lines),
        None => None,
    };

    let mut found = Vec::new();
    for &source in alike.into_iter().flatten() {
        let original = &sides.source[source];
        let evidence = sides.recall("same lines", [original, copy], || {
            let is_same = original.is_like(copy, reader, |file| file.lines)?
                && at_the_same_place(reader, original, copy)?;
            let is_exact = is_same && original.is_like(copy, reader, |file| file.patch)?;
            Ok(is_same.then_some(if is_exact { Evidence::PatchId } else { Evidence::SameLines }))
        })?;
        found.extend(evidence.map(|evidence| Match { source, target, evidence }));
    }
    if found.is_empty() {
        let adapted = |(source, evidence)| Match { source, target, evidence };
        return Ok(Vec::from_iter(origins.of(copy)?.map(adapted)));
    }
    let twins = origins.twins(&copy.commit);
    found.sort_by_key(|m| (!twins.contains(&m.source), m.evidence != Evidence::PatchId));
    Ok(found)
}

/// The same one-line fix is often made in two places, so equal lines are not enough.
fn at_the_same_place(reader: &Reader<'_>, original: &Delta, copy: &Delta) -> Result<bool> {
    for (index, (theirs, ours)) in original.changes.iter().zip(&copy.changes).enumerate() {
        if theirs.new == ours.new || theirs.old.is_none() {
            continue;
        }
        let from = reader.content(&theirs.path, theirs.old)?;
        let to = reader.content(&ours.path, ours.old)?;
        let between = LineDiff::new(&from, &to);
        let places = &copy.file(reader, index)?.places;
        let matched = |place: &Range<usize>| {
            let expected = between.follow(place);
            places.iter().any(|found| {
                touch(found, &expected)
                    && (found.start.abs_diff(expected.start) <= NEAR
                        || found.end.abs_diff(expected.end) <= NEAR)
            })
        };
        if !original.file(reader, index)?.places.iter().all(matched) {
            return Ok(false);
        }
    }
    Ok(true)
}

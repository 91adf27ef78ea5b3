//! Changes that were made and then taken back.

use std::collections::HashMap;

use rayon::prelude::*;

use super::delta::Delta;
use super::matching::Match;
use super::reader::Reader;
use super::tip::Tip;
use super::{Presence, Sides, message};
use crate::{Commit, CommitId, Result};

struct Reverts<'a> {
    sides: &'a Sides<'a>,
    /// The target commits whose message says that they revert something.
    declared: Vec<(usize, message::Named)>,
    /// For each target commit, the merges that had it from one parent only, and which that was.
    merges: HashMap<CommitId, Vec<(&'a Commit, usize)>>,
    tip: &'a Tip<'a>,
}

/// The presence of each source commit, given the copies that the target made of it. Only those
/// copies that still stand are left in `matches`.
pub(super) fn settle(
    sides: &Sides<'_>,
    matches: &mut Vec<Match>,
    tip: &Tip<'_>,
) -> Result<Vec<Presence>> {
    let declared = sides.target.iter().enumerate().flat_map(|(index, delta)| {
        message::reverts(&delta.commit).map(move |named| (index, named))
    });
    let mut merges = HashMap::<_, Vec<_>>::new();
    for (merge, own) in &sides.target_merges {
        for (parent, commits) in own.iter().enumerate() {
            commits.iter().for_each(|id| merges.entry(*id).or_default().push((merge, parent)));
        }
    }
    let reverts = Reverts { sides, declared: declared.collect(), merges, tip };
    let fates: Vec<_> = matches.par_iter().map(|m| reverts.undoer(m)).collect::<Result<_>>()?;

    let id = |target: usize| sides.target[target].commit.id;
    let mut presence = vec![Presence::Missing; sides.source.len()];
    let mut standing = Vec::new();
    for (found, undoer) in matches.iter().zip(&fates) {
        let copy = id(found.target);
        // Where the source took the change back too, the target only followed it.
        let followed = |undoer: &CommitId| {
            matches.iter().any(|other| other.source > found.source && id(other.target) == *undoer)
        };
        // A revert may quote the message of what it reverts, `cherry picked from` line included.
        let mut others = matches.iter().zip(&fates);
        if others.any(|(other, undoer)| other.source == found.source && *undoer == Some(copy)) {
            continue;
        }
        let is_empty = sides.target[found.target].changes.is_empty()
            && !sides.source[found.source].changes.is_empty();
        let shown = match undoer.filter(|undoer| !followed(undoer)) {
            _ if is_empty => Presence::OnlyNamed { by: copy },
            Some(by) => Presence::Reverted { taken: copy, by },
            None => Presence::Present { evidence: found.evidence, by: copy },
        };
        standing.extend(shown.is_present().then_some(*found));
        if !presence[found.source].is_present() {
            presence[found.source] = shown;
        }
    }
    *matches = standing;
    Ok(presence)
}

impl Reverts<'_> {
    /// The later target commit that undid a copy, unless it was undone in turn.
    fn undoer(&self, found: &Match) -> Result<Option<CommitId>> {
        let Sides { source, target, .. } = self.sides;
        let original = &source[found.source];
        if let Some(revert) = self.declared_revert(found.target, Some(original.commit.id)) {
            return Ok(Some(target[revert].commit.id));
        }
        let undoer = match self.silent_revert(found.target)? {
            Some(revert) => Some(target[revert].commit.id),
            None => self.dropping_merge(&target[found.target])?,
        };
        // Lines can leave and come back. The change is gone unless a pick now changes nothing.
        Ok(if undoer.is_none() || self.tip.contains(self.sides, original)? { None } else { undoer })
    }

    /// A merge that has each file of `copy` as a parent without it had, as `-s ours` does.
    fn dropping_merge(&self, copy: &Delta) -> Result<Option<CommitId>> {
        let Sides { reader, .. } = self.sides;
        let repo = reader.repo;
        for (merge, own) in self.merges.get(&copy.commit.id).into_iter().flatten() {
            let drops = || {
                let other = repo.tree_of(merge.parents[usize::from(*own == 0)])?;
                let own = repo.tree_of(merge.parents[*own])?;
                let mut has_lost_one = false;
                for change in &copy.changes {
                    let merged = repo.entry(merge.tree, &change.path)?;
                    if merged != repo.entry(other, &change.path)? {
                        return Ok(false);
                    }
                    has_lost_one |= merged != repo.entry(own, &change.path)?;
                }
                Ok(has_lost_one)
            };
            if reader
                .recall(&[b"drops", merge.id.0.as_bytes(), copy.commit.id.0.as_bytes()], drops)?
            {
                return Ok(Some(merge.id));
            }
        }
        Ok(None)
    }

    fn declared_revert(&self, index: usize, alias: Option<CommitId>) -> Option<usize> {
        let mut names = [Some(self.sides.target[index].commit.id), alias];
        let mut last = index;
        let mut revert = None;
        // Each revert of a revert turns the answer around.
        for (later, named) in &self.declared {
            if *later > last && names.iter().flatten().any(|id| named.is(*id)) {
                revert = if revert.is_some() { None } else { Some(*later) };
                last = *later;
                names[0] = Some(self.sides.target[*later].commit.id);
                names[1] = alias.filter(|_| revert.is_none());
            }
        }
        revert
    }

    /// A later commit that removes all that the copy added and restores all that it removed.
    fn silent_revert(&self, index: usize) -> Result<Option<usize>> {
        let Sides { reader, target, touching, .. } = self.sides;
        let copy = &target[index];
        let later = |change: &crate::Change| {
            let commits = touching.get(&change.path).map_or(&[][..], Vec::as_slice);
            &commits[commits.partition_point(|other| *other <= index)..]
        };
        let Some(fewest) = copy.changes.iter().map(later).min_by_key(|commits| commits.len())
        else {
            return Ok(None);
        };
        for &other in fewest {
            let back = &target[other];
            if copy.changes.iter().all(|change| later(change).binary_search(&other).is_ok())
                && self.sides.recall("undoes", [copy, back], || undoes(reader, back, copy))?
            {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}

fn undoes(reader: &Reader<'_>, back: &Delta, copy: &Delta) -> Result<bool> {
    let mut recognisable = false;
    for (position, change) in copy.changes.iter().enumerate() {
        let made = copy.file(reader, position)?;
        if !back.file_at(reader, &change.path)?.is_some_and(|back| back.takes_back(made)) {
            return Ok(false);
        }
        recognisable |= !made.net.0.is_empty();
    }
    Ok(recognisable || restores_files(copy, back))
}

fn only_undoes(reader: &Reader<'_>, back: &Delta, made: &Delta) -> Result<bool> {
    if !made.has_the_paths_of(back) {
        return Ok(false);
    }
    if restores_files(made, back) {
        return Ok(true);
    }
    for file in 0..made.changes.len() {
        if !back.file(reader, file)?.only_takes_back(made.file(reader, file)?) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn restores_files(made: &Delta, back: &Delta) -> bool {
    made.paths == back.paths
        && made.changes.iter().zip(&back.changes).all(|(a, b)| a.old == b.new && a.new == b.old)
}

/// For each source commit, the earlier one that it says it reverts, if it does just that.
pub(super) fn within_source(sides: &Sides<'_>) -> Result<Vec<Option<CommitId>>> {
    let mut ids: Vec<_> = sides.source.iter().map(|delta| delta.commit.id).zip(0..).collect();
    ids.sort();
    let mut found = HashMap::new();
    for (index, revert) in sides.source.iter().enumerate() {
        for earlier in message::reverts(&revert.commit).filter_map(|named| named.find(&ids)) {
            let made: &Delta = &sides.source[earlier];
            if earlier < index && only_undoes(sides.reader, revert, made)? {
                found.insert(index, made.commit.id);
            }
        }
    }
    Ok((0..sides.source.len()).map(|index| found.get(&index).copied()).collect())
}

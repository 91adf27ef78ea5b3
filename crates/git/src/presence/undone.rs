//! Changes that were made and then taken back.

use std::collections::HashMap;

use rayon::prelude::*;

use super::delta::Delta;
use super::matching::Match;
use super::tip::Tip;
use super::{Presence, Sides, message};
use crate::{CommitId, Result};

struct Reverts<'a> {
    sides: &'a Sides<'a>,
    /// The target commits whose message says that they revert something.
    declared: Vec<(usize, message::Named)>,
    tip: &'a Tip<'a>,
}

/// The presence of each source commit, given the copies that the target made of it.
pub(super) fn settle(sides: &Sides<'_>, matches: &[Match], tip: &Tip<'_>) -> Result<Vec<Presence>> {
    let declared =
        sides.target.iter().enumerate().flat_map(|(index, delta)| {
            message::reverts(delta.commit).map(move |named| (index, named))
        });
    let reverts = Reverts { sides, declared: declared.collect(), tip };
    let fates: Vec<_> = matches.par_iter().map(|m| reverts.undoer(m)).collect::<Result<_>>()?;

    let mut presence = vec![Presence::Missing; sides.source.len()];
    for (found, undoer) in matches.iter().zip(&fates) {
        let copy = sides.target[found.target].commit.id;
        // Where the source took the change back too, the target only followed it.
        let followed = |undoer: &usize| {
            matches.iter().any(|other| other.target == *undoer && other.source > found.source)
        };
        // A revert may quote the message of what it reverts, `cherry picked from` line included.
        let is_its_revert = matches
            .iter()
            .zip(&fates)
            .any(|(other, undoer)| other.source == found.source && *undoer == Some(found.target));
        if !presence[found.source].is_present() && !is_its_revert {
            presence[found.source] = match undoer.filter(|undoer| !followed(undoer)) {
                Some(by) => Presence::Reverted { taken: copy, by: sides.target[by].commit.id },
                None => Presence::Present { evidence: found.evidence, by: copy },
            };
        }
    }
    Ok(presence)
}

impl Reverts<'_> {
    /// The later target commit that undid a copy, unless it was undone in turn.
    fn undoer(&self, found: &Match) -> Result<Option<usize>> {
        let original = self.sides.source[found.source].commit;
        if let Some(revert) = self.declared_revert(found.target, Some(original.id)) {
            return Ok(Some(revert));
        }
        let Some(revert) = self.silent_revert(found.target)? else { return Ok(None) };
        // Lines can leave and come back. The change is gone unless a pick now changes nothing.
        Ok((!self.tip.contains(&self.sides.source[found.source])?).then_some(revert))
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
        let Sides { repo, target, touching, .. } = self.sides;
        let copy = &target[index];
        let later = |change: &crate::Change| {
            let commits = touching.get(&change.path).map_or(&[][..], Vec::as_slice);
            &commits[commits.partition_point(|other| *other <= index)..]
        };
        let Some(fewest) = copy.changes.iter().map(later).min_by_key(|commits| commits.len())
        else {
            return Ok(None);
        };
        'commits: for &other in fewest {
            if !copy.changes.iter().all(|change| later(change).binary_search(&other).is_ok()) {
                continue;
            }
            let mut recognisable = false;
            for (position, change) in copy.changes.iter().enumerate() {
                let made = copy.file(repo, position)?;
                let back = target[other].file_at(repo, &change.path)?;
                if !back.is_some_and(|back| back.takes_back(made)) {
                    continue 'commits;
                }
                recognisable |= !made.net.is_empty();
            }
            if recognisable || restores_files(copy, &target[other]) {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}

fn restores_files(made: &Delta<'_>, back: &Delta<'_>) -> bool {
    made.paths == back.paths
        && made.changes.iter().zip(&back.changes).all(|(a, b)| a.old == b.new && a.new == b.old)
}

/// For each source commit, the earlier one that it says it reverts, if it does just that.
pub(super) fn within_source(sides: &Sides<'_>) -> Result<Vec<Option<CommitId>>> {
    let mut ids: Vec<_> = sides.source.iter().map(|delta| delta.commit.id).zip(0..).collect();
    ids.sort();
    let mut found = HashMap::new();
    for (index, revert) in sides.source.iter().enumerate() {
        for earlier in message::reverts(revert.commit).filter_map(|named| named.find(&ids)) {
            let made: &Delta<'_> = &sides.source[earlier];
            let exact = restores_files(made, revert)
                || made.all_files(revert, sides.repo, |made, back| {
                    !made.net.is_empty()
                        && made.net.len() == back.net.len()
                        && made.net.iter().all(|(line, n)| back.net.get(line) == Some(&-n))
                })?;
            if exact && earlier < index {
                found.insert(index, made.commit.id);
            }
        }
    }
    Ok((0..sides.source.len()).map(|index| found.get(&index).copied()).collect())
}

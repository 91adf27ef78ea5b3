//! The files of a commit that did not come with its copies.

use super::delta::Delta;
use super::matching::Match;
use super::reader::Reader;
use super::tip::Tip;
use super::{Evidence, Sides};
use crate::{RepoPath, Result, TreeId};

/// The paths of `original` whose change none of its `copies` has, or only part of, and that the
/// target has not got in another way. `source` is the tree of the source's tip.
pub(super) fn find(
    sides: &Sides<'_>,
    original: &Delta,
    copies: &[&Match],
    tip: &Tip<'_>,
    source: TreeId,
) -> Result<Vec<RepoPath>> {
    if copies.iter().any(|it| matches!(it.evidence, Evidence::PatchId | Evidence::SameLines)) {
        return Ok(Vec::new());
    }
    let mut lacking: Vec<_> = (0..original.changes.len()).collect();
    for copy in copies.iter().map(|found| &sides.target[found.target]) {
        let its =
            sides.recall("left out", [original, copy], || lacked(sides.reader, original, copy))?;
        lacking.retain(|index| its.binary_search(index).is_ok());
    }
    let mut paths = Vec::new();
    for index in lacking {
        let change = &original.changes[index];
        let there = tip.entry(&change.path)?;
        let is_there = there == change.new
            || (there != change.old && there.is_some() && !tip.contradicts(original, index)?);
        // The source may have added a file and removed it again, within one squashed merge.
        let is_as_in_source =
            change.old.is_none() && there == sides.reader.repo.entry(source, &change.path)?;
        if !is_there && !is_as_in_source {
            paths.push(change.path.clone());
        }
    }
    Ok(paths)
}

/// The indexes of the files of `original` whose change `copy` does not have.
fn lacked(reader: &Reader<'_>, original: &Delta, copy: &Delta) -> Result<Vec<usize>> {
    let is_its_own = |index: &usize| original.position(&copy.changes[*index].path).is_none();
    let own: Vec<_> = (0..copy.changes.len()).filter(is_its_own).collect();
    let mut lacked = Vec::new();
    'files: for (index, change) in original.changes.iter().enumerate() {
        if let Some(same) = copy.position(&change.path) {
            if copy.changes[same].new != change.new {
                // A copy with lines of its own has adapted the rest, as far as anyone can tell.
                let theirs = original.file(reader, index)?;
                let ours = copy.file(reader, same)?;
                let shared = ours.lines_shared_with(theirs);
                let is_part = shared == ours.wordy.len() && shared < theirs.wordy.len();
                lacked.extend(is_part.then_some(index));
            }
            continue;
        }
        if reader.repo.entry(copy.commit.tree, &change.path)?.is_some() {
            lacked.push(index);
            continue;
        }
        // The target may have the file in another folder, or under another name.
        let name = change.path.as_path().file_name();
        if own.iter().any(|other| copy.changes[*other].path.as_path().file_name() == name) {
            continue;
        }
        for &other in &own {
            let theirs = original.file(reader, index)?;
            if theirs.lines_shared_with(copy.file(reader, other)?) * 2 > theirs.wordy.len() {
                continue 'files;
            }
        }
        lacked.push(index);
    }
    Ok(lacked)
}

//! Changes that the target has as part of something larger, such as a squash.

use rayon::prelude::*;

use super::delta::Delta;
use super::tip::Tip;
use super::{Evidence, Presence, Sides};
use crate::{CommitId, Result};

/// Marks as present each missing commit whose pick onto `tip` changes nothing.
pub(super) fn find(sides: &Sides<'_>, presence: &mut [Presence], tip: &Tip<'_>) -> Result<()> {
    let holder = |index: usize| -> Result<Option<CommitId>> {
        let delta = &sides.source[index];
        if presence[index].is_present() {
            return Ok(None);
        }
        let Some(witness) = witness(sides, delta, tip)? else { return Ok(None) };
        if !tip.contains(delta)? {
            return Ok(None);
        }
        // When the source made this change again later, the target's copy is of that one.
        for (later, _) in
            sides.source.iter().zip(&*presence).skip(index).filter(|p| p.1.is_present())
        {
            if delta.is_like(later, sides.reader, |file| file.lines)? {
                return Ok(None);
            }
        }
        Ok(Some(witness))
    };
    let holders: Vec<_> =
        (0..sides.source.len()).into_par_iter().map(holder).collect::<Result<_>>()?;
    for (presence, holder) in presence.iter_mut().zip(holders) {
        if let Some(by) = holder {
            *presence = Presence::Present { evidence: Evidence::EmptyPick, by };
        }
    }
    Ok(())
}

/// The newest target commit that made part of this change, if each file has one.
///
/// Without it an empty pick proves nothing: a commit that removes what an earlier, missing commit
/// added also changes nothing, until that one is carried over.
fn witness(sides: &Sides<'_>, delta: &Delta, tip: &Tip<'_>) -> Result<Option<CommitId>> {
    let touching = delta.changes.iter().map(|change| sides.touching.get(&change.path));
    let Some(touching) = touching.collect::<Option<Vec<_>>>() else { return Ok(None) };
    // The file with the shortest history is the cheapest to rule the commit out with.
    let mut files: Vec<_> = touching.into_iter().enumerate().collect();
    files.sort_by_key(|(_, commits)| commits.len());
    let mut newest = None;
    for (index, commits) in files {
        if tip.contradicts(delta, index)? {
            return Ok(None);
        }
        let wanted = delta.file(sides.reader, index)?;
        let mut found = None;
        for &commit in commits.iter().rev() {
            let made = sides.target[commit].file_at(sides.reader, &delta.changes[index].path)?;
            if made.is_some_and(|made| wanted.agrees_with(made)) {
                found = Some(commit);
                break;
            }
        }
        if found.is_none() {
            return Ok(None);
        }
        newest = newest.max(found);
    }
    Ok(newest.map(|index| sides.target[index].commit.id))
}

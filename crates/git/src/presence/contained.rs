//! Changes that the target has as part of something larger, such as a squash.

use rayon::prelude::*;

use super::delta::Delta;
use super::tip::Tip;
use super::{Evidence, Presence, Sides};
use crate::{CommitId, Result};

/// Marks as present each missing commit whose edits `tip` has already.
pub(super) fn find(sides: &Sides<'_>, presence: &mut [Presence], tip: &Tip<'_>) -> Result<()> {
    let holder = |index: usize| -> Result<Option<CommitId>> {
        let delta = &sides.source[index];
        if presence[index].is_present()
            || !delta.changes.iter().all(|change| sides.touching.contains_key(&change.path))
            || !tip.seems_to_contain(sides, delta)?
        {
            return Ok(None);
        }
        let Some(witness) = witness(sides, delta)? else { return Ok(None) };
        if !tip.git_agrees(delta)? {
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
fn witness(sides: &Sides<'_>, delta: &Delta) -> Result<Option<CommitId>> {
    let mut newest = None;
    for (index, change) in delta.changes.iter().enumerate() {
        let wanted = delta.file(sides.reader, index)?;
        let mut found = None;
        for &commit in sides.touching.get(&change.path).into_iter().flatten().rev() {
            let made = sides.target[commit].file_at(sides.reader, &change.path)?;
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

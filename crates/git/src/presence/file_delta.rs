//! The change to one file, with each line known by its digest.

use std::ops::Range;

use serde::{Deserialize, Serialize};
pub(super) use xxhash_rust::xxh3::xxh3_64 as hash;

use super::reader::{Reader, name};
use crate::lines::{LineDiff, changed_part, is_binary};
use crate::patch::position_free_patch;
use crate::{Change, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct FileDelta {
    /// Equal for the same patch, context included.
    pub(super) patch: u64,
    /// Equal for the same changed lines in the same order, blank lines and line endings aside.
    pub(super) lines: u64,
    /// The lines of the old version that each hunk replaces.
    pub(super) places: Vec<Range<usize>>,
    /// Of lines, indentation aside. A binary file, and a file's mode, each count as one line.
    pub(super) net: Net,
    /// The lines with a letter or digit in them that are added (`true`) or removed, sorted.
    pub(super) wordy: Vec<(bool, u64)>,
}

/// How many copies of each line or word are gained or lost, where that is not none. It is sorted.
#[derive(Serialize, Deserialize)]
pub(super) struct Net(pub(super) Vec<(u64, i32)>);

impl Net {
    /// Of items that are each added (`true`) or removed.
    pub(super) fn of(mut items: Vec<(u64, bool)>) -> Self {
        items.sort_unstable();
        let sum = |same: &[(u64, bool)]| {
            (same[0].0, same.iter().map(|(_, added)| if *added { 1 } else { -1 }).sum())
        };
        Self(items.chunk_by(|a, b| a.0 == b.0).map(sum).filter(|(_, count)| *count != 0).collect())
    }

    pub(super) fn count(&self, item: u64) -> i32 {
        self.0.binary_search_by_key(&item, |(item, _)| *item).map_or(0, |at| self.0[at].1)
    }

    /// Those that `other` gains too, or loses too.
    pub(super) fn shared_with(&self, other: &Self) -> impl Iterator<Item = &(u64, i32)> {
        self.0.iter().filter(|(item, count)| other.count(*item).signum() == count.signum())
    }
}

impl FileDelta {
    pub(super) fn of(reader: &Reader<'_>, change: &Change) -> Result<Self> {
        let parts = [b"file", change.path.as_bytes(), &name(change.old), &name(change.new)];
        reader.recall(&parts, || Self::read(reader, change))
    }

    fn read(reader: &Reader<'_>, change: &Change) -> Result<Self> {
        let old = reader.content(&change.path, change.old)?;
        let new = reader.content(&change.path, change.new)?;
        let text = (!is_binary(&old) && !is_binary(&new)).then(|| {
            let (skipped, [old, new]) = changed_part(&old, &new);
            (skipped, LineDiff::new(old, new))
        });
        let patch = hash(&position_free_patch(change, text.as_ref().map(|(_, diff)| diff)));
        let mut places = Vec::new();
        let mut counted = Vec::new();
        let mut wordy = Vec::new();
        let modes = [change.old, change.new].map(|it| it.map_or("", |it| it.kind.mode()));
        for (added, entry) in [(false, change.old), (true, change.new)] {
            let Some(entry) = entry else { continue };
            counted.push((hash(&[b"\0", entry.kind.mode().as_bytes()].concat()), added));
            if text.is_none() {
                counted.push((hash(entry.id.0.as_bytes()), added));
                wordy.push((added, hash(entry.id.0.as_bytes())));
            }
        }
        // The removed lines, and the added ones.
        let mut changed = [Vec::new(), Vec::new()];
        for (skipped, diff) in text.iter() {
            for hunk in &diff.hunks {
                places.push(skipped + hunk.before.start..skipped + hunk.before.end);
                let sides = [
                    (false, &diff.old[hunk.before.clone()]),
                    (true, &diff.new[hunk.after.clone()]),
                ];
                for (added, lines) in sides {
                    for line in lines.iter().filter(|line| !line.trim_ascii().is_empty()) {
                        let id = hash(line.trim_ascii());
                        counted.push((id, added));
                        wordy.extend(crate::lines::is_wordy(line).then_some((added, id)));
                        changed[usize::from(added)]
                            .extend(hash(line.trim_ascii_end()).to_le_bytes());
                    }
                }
            }
        }
        wordy.sort_unstable();
        wordy.dedup();
        let net = Net::of(counted);
        let modes = if modes[0] == modes[1] { String::new() } else { modes.join(" ") };
        // A change of white space alone has nothing left to recognise it by but its patch.
        let lines = match text.is_some() && !net.0.is_empty() {
            true => hash(&[modes.as_bytes(), &changed[0], &changed[1]].join(&0)),
            false => patch,
        };
        Ok(Self { patch, lines, places, net, wordy })
    }

    /// Whether this change takes back all that `earlier` did, whatever else it does.
    pub(super) fn takes_back(&self, earlier: &Self) -> bool {
        let mut made = earlier.net.0.iter();
        made.all(|(line, count)| self.net.count(*line).signum() == -count.signum())
    }

    /// Whether it does just that.
    pub(super) fn only_takes_back(&self, earlier: &Self) -> bool {
        let opposite = earlier.net.0.iter().map(|(line, count)| (*line, -count));
        !self.net.0.is_empty() && opposite.eq(self.net.0.iter().copied())
    }

    /// Whether both add a line, or both remove one.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.patch == other.patch || self.net.shared_with(&other.net).next().is_some()
    }

    /// How many of its lines with words `other` changes in the same way.
    pub(super) fn lines_shared_with(&self, other: &Self) -> usize {
        self.wordy.iter().filter(|line| other.wordy.binary_search(line).is_ok()).count()
    }
}

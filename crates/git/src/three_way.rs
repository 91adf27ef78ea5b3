//! Two sets of edits to one text, and where they meet. Git may align the lines otherwise, so this
//! only guides a search or makes a candidate.

use std::ops::Range;

use crate::lines::{LineDiff, touch};

/// Lines `place` of the base become `lines`.
#[derive(PartialEq)]
pub(crate) struct Edit<'a> {
    pub(crate) place: Range<usize>,
    pub(crate) lines: Vec<&'a [u8]>,
}

pub(crate) struct ThreeWay<'a> {
    pub(crate) base: Vec<&'a [u8]>,
    ours: Vec<Edit<'a>>,
    /// Without those that we have made too.
    theirs: Vec<Edit<'a>>,
    /// Those.
    common: Vec<Edit<'a>>,
}

impl Edit<'_> {
    /// Whether both change one line, or insert at one place.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let [one, other] = [&self.place, &other.place];
        one == other || (one.start < other.end && other.start < one.end)
    }
}

impl<'a> ThreeWay<'a> {
    pub(crate) fn new(base: &'a [u8], ours: &'a [u8], theirs: &'a [u8]) -> Self {
        let diffs = [ours, theirs].map(|side| LineDiff::new(base, side));
        let [ours, theirs] = diffs.each_ref().map(|diff| {
            let edits = diff.hunks.iter().map(|hunk| Edit {
                place: hunk.before.clone(),
                lines: diff.new[hunk.after.clone()].to_vec(),
            });
            edits.collect::<Vec<_>>()
        });
        let (common, theirs) = theirs.into_iter().partition(|edit| ours.contains(edit));
        let [LineDiff { old: base, .. }, _] = diffs;
        Self { base, ours, theirs, common }
    }

    /// The edits that only we have made, and those that only they have.
    pub(crate) fn own_edits(&self) -> [Vec<&Edit<'a>>; 2] {
        [&self.ours, &self.theirs]
            .map(|edits| edits.iter().filter(|it| !self.common.contains(it)).collect())
    }

    /// Each edit of ours with one of theirs that it overlaps or lies beside. Git refuses both.
    pub(crate) fn meetings(&self) -> impl Iterator<Item = [&Edit<'a>; 2]> {
        self.theirs.iter().flat_map(|theirs| {
            let first = self.ours.partition_point(|ours| ours.place.end < theirs.place.start);
            let near = self.ours[first..].iter();
            near.take_while(|ours| touch(&ours.place, &theirs.place))
                .map(move |ours| [ours, theirs])
        })
    }

    /// The text with all edits, if none overlap.
    pub(crate) fn merged(&self) -> Option<Vec<u8>> {
        if self.meetings().any(|[ours, theirs]| ours.overlaps(theirs)) {
            return None;
        }
        let mut edits: Vec<_> = self.ours.iter().chain(&self.theirs).collect();
        edits.sort_by_key(|edit| (edit.place.start, edit.place.end));
        let mut lines = Vec::new();
        let mut next = 0;
        for edit in edits {
            lines.extend_from_slice(self.base.get(next..edit.place.start)?);
            lines.extend_from_slice(&edit.lines);
            next = edit.place.end;
        }
        lines.extend_from_slice(self.base.get(next..)?);
        // A last line with no ending would run into what the other side put after it.
        lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n")).then(|| lines.concat())
    }
}

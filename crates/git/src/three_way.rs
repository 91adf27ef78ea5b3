//! Two sets of edits to one text, and where they meet. Git may align the lines otherwise, so this
//! never stands in for a pick.

use std::borrow::Cow;
use std::ops::Range;

use crate::lines::{LineDiff, touch};
use crate::words;

/// A line with fewer percent of another's words is no alteration of it.
pub(crate) const ALIKE: usize = 66;
/// An edit is not split if that would compare more pairs of lines.
const MOST_PAIRS: usize = 10_000;

/// Lines `place` of the base become `lines`.
#[derive(Clone, PartialEq)]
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

    /// One edit for each line that it alters, and one for what it does between two such lines.
    fn split(&self, base: &[&[u8]]) -> Vec<Self> {
        let old = &base[self.place.clone()];
        let new = &self.lines;
        if old.len() * new.len() > MOST_PAIRS {
            return vec![self.clone()];
        }
        // The most likeness that pairs in order can have, from these two lines on.
        let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
        for (from, old) in old.iter().enumerate().rev() {
            for (to, new) in new.iter().enumerate().rev() {
                let likeness = Some(words::likeness(old, new)).filter(|it| *it >= ALIKE);
                let paired = likeness.map_or(0, |it| it + best[from + 1][to + 1]);
                best[from][to] = paired.max(best[from + 1][to]).max(best[from][to + 1]);
            }
        }
        let mut cuts = vec![(0, 0)];
        let mut from = 0;
        let mut to = 0;
        while best[from][to] > 0 {
            if best[from][to] == best[from + 1][to] {
                from += 1;
            } else if best[from][to] == best[from][to + 1] {
                to += 1;
            } else {
                cuts.extend([(from, to), (from + 1, to + 1)]);
                from += 1;
                to += 1;
            }
        }
        cuts.push((old.len(), new.len()));
        let parts = cuts.array_windows().map(|[start, end]| Self {
            place: self.place.start + start.0..self.place.start + end.0,
            lines: new[start.1..end.1].to_vec(),
        });
        parts.filter(|part| base[part.place.clone()] != part.lines).collect()
    }
}

impl<'a> ThreeWay<'a> {
    pub(crate) fn new(base: &'a [u8], ours: &'a [u8], theirs: &'a [u8]) -> Self {
        Self::of([ours, theirs].map(|side| LineDiff::new(base, side)))
    }

    /// Of one line, whose words then stand for lines.
    pub(crate) fn of_words(base: &'a [u8], ours: &'a [u8], theirs: &'a [u8]) -> Self {
        let split = |line| words::pieces(line).collect();
        Self::of([ours, theirs].map(|side| LineDiff::of([base, side].map(split))))
    }

    fn of(diffs: [LineDiff<'a>; 2]) -> Self {
        let edits = diffs.each_ref().map(|diff| {
            let edits = diff.hunks.iter().map(|hunk| Edit {
                place: hunk.before.clone(),
                lines: diff.new[hunk.after.clone()].to_vec(),
            });
            edits.collect()
        });
        let [LineDiff { old: base, .. }, _] = diffs;
        Self::with(base, edits, Vec::new())
    }

    fn with(
        base: Vec<&'a [u8]>,
        [ours, theirs]: [Vec<Edit<'a>>; 2],
        mut common: Vec<Edit<'a>>,
    ) -> Self {
        let (same, theirs): (Vec<_>, _) = theirs.into_iter().partition(|edit| ours.contains(edit));
        common.extend(same);
        Self { base, ours, theirs, common }
    }

    /// The same, with the edits that overlap split at each line that they only alter. A diff makes
    /// one edit of neighbouring lines, though the other side may have changed just one of them.
    pub(crate) fn line_by_line(self) -> Self {
        let Self { base, ours, theirs, common } = self;
        let split = |edits: &[Edit<'a>], others: &[Edit<'a>]| {
            let parts = |edit: &Edit<'a>| match others.iter().any(|it| it.overlaps(edit)) {
                true => edit.split(&base),
                false => vec![edit.clone()],
            };
            edits.iter().flat_map(parts).collect()
        };
        let edits = [split(&ours, &theirs), split(&theirs, &ours)];
        Self::with(base, edits, common)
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

    /// The text with all edits. Where both sides replace one line with one, `join` gets its three
    /// versions. Any other overlap gives nothing.
    pub(crate) fn merged(&self, join: impl Fn([&[u8]; 3]) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
        let lines = self.merged_lines(join)?;
        // A last line with no ending would run into what the other side put after it.
        lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n")).then(|| lines.concat())
    }

    pub(crate) fn merged_lines(
        &self,
        join: impl Fn([&[u8]; 3]) -> Option<Vec<u8>>,
    ) -> Option<Vec<Cow<'a, [u8]>>> {
        let mut edits: Vec<_> = self.ours.iter().chain(&self.theirs).collect();
        edits.sort_by_key(|edit| (edit.place.start, edit.place.end));
        let borrowed =
            |lines: &[&'a [u8]]| lines.iter().map(|it| Cow::from(*it)).collect::<Vec<_>>();
        let mut lines = Vec::new();
        let mut next = 0;
        for same_place in edits.chunk_by(|one, other| one.place == other.place) {
            let place = &same_place[0].place;
            lines.extend(borrowed(self.base.get(next..place.start)?));
            let versions: Vec<_> = same_place.iter().map(|edit| &edit.lines[..]).collect();
            match (&self.base[place.clone()], &versions[..]) {
                (_, [only]) => lines.extend(borrowed(only)),
                ([base], [[ours], [theirs]]) => lines.push(join([base, ours, theirs])?.into()),
                _ => return None,
            }
            next = place.end;
        }
        lines.extend(borrowed(self.base.get(next..)?));
        Some(lines)
    }
}

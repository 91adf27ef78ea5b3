//! Line diffs of one file, and following a position from one version to another.

use std::ops::Range;

use gix::bstr::ByteSlice;
use gix::diff::blob::{Algorithm, Diff, InternedInput, sources::byte_lines};

/// Of the lines that two versions start and end with, only this many are diffed: enough for a hunk
/// to slide to its natural place.
const MARGIN: usize = 24;

/// Lines `before` of the old version became lines `after` of the new one. They count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hunk {
    pub(crate) before: Range<usize>,
    pub(crate) after: Range<usize>,
}

/// Two versions of a text, split into lines that keep their endings.
pub(crate) struct LineDiff<'a> {
    pub(crate) old: Vec<&'a [u8]>,
    pub(crate) new: Vec<&'a [u8]>,
    pub(crate) hunks: Vec<Hunk>,
}

impl<'a> LineDiff<'a> {
    pub(crate) fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        let lines = [old, new].map(|text| byte_lines(text).collect::<Vec<_>>());
        let same = |(one, other): &(&&[u8], &&[u8])| one == other;
        let start = lines[0].iter().zip(&lines[1]).take_while(same).count();
        let end = lines[0][start..]
            .iter()
            .rev()
            .zip(lines[1][start..].iter().rev())
            .take_while(same)
            .count();
        let start = start.saturating_sub(MARGIN);
        let end = end.saturating_sub(MARGIN);

        let mut input = InternedInput::default();
        let [before, after] = lines.each_ref().map(|lines| &lines[start..lines.len() - end]);
        input.reserve(before.len() as u32, after.len() as u32);
        input.update_before(before.iter().copied());
        input.update_after(after.iter().copied());
        let mut diff = Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_lines(&input);
        let place = |range: Range<u32>| start + range.start as usize..start + range.end as usize;
        let hunks =
            diff.hunks().map(|hunk| Hunk { before: place(hunk.before), after: place(hunk.after) });
        let hunks = hunks.collect();
        let [old, new] = lines;
        Self { old, new, hunks }
    }

    /// The stretch of the new version that stands where `lines` of the old one stood. Where an
    /// end of it falls in changed text, it takes all of that text in.
    pub(crate) fn follow(&self, lines: &Range<usize>) -> Range<usize> {
        let shifted = |line: usize, last_before: Option<&Hunk>| match last_before {
            Some(hunk) => hunk.after.end + line.saturating_sub(hunk.before.end),
            None => line,
        };
        let edge = |line: usize, side: fn(&Hunk) -> usize| {
            let next = self.hunks.partition_point(|hunk| hunk.before.end < line);
            match self.hunks.get(next) {
                Some(hunk) if hunk.before.start <= line => side(hunk),
                _ => shifted(line, self.hunks[..next].last()),
            }
        };
        edge(lines.start, |hunk| hunk.after.start)..edge(lines.end, |hunk| hunk.after.end)
    }
}

/// Whether two stretches of lines overlap or lie side by side.
pub(crate) fn touch(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start <= other.end && other.start <= one.end
}

/// Git's own test: a zero byte near the start.
pub(crate) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(8000)].find_byte(0).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_lines_past_an_insertion_and_into_a_rewrite() {
        let diff = LineDiff::new(b"a\nb\nc\nd\ne\nf\n", b"x\ny\na\nb\nc\nd\nE1\nE2\nf\n");
        assert_eq!(diff.follow(&(1..2)), 3..4);
        assert_eq!(diff.follow(&(4..5)), 6..8);
    }
}

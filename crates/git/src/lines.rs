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
        Self::of([old, new].map(|text| byte_lines(text).collect()))
    }

    /// Of two versions that are split already, into lines or into something else.
    pub(crate) fn of(lines: [Vec<&'a [u8]>; 2]) -> Self {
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

/// Two versions without the lines at either end that [`LineDiff`] would not look at, and how many
/// of those came first. Most of a file is never split into lines this way.
pub(crate) fn changed_part<'a>(old: &'a [u8], new: &'a [u8]) -> (usize, [&'a [u8]; 2]) {
    const STEP: usize = 256;
    let is_same = |(one, other): &(&[u8], &[u8])| one == other;
    let start = old.chunks_exact(STEP).zip(new.chunks_exact(STEP)).take_while(is_same).count();
    let start = old[..start * STEP].rfind_iter("\n").nth(MARGIN).map_or(0, |end| end + 1);
    // What both start with must not count as what they end with too.
    let same = old[start..].iter().zip(&new[start..]).take_while(|(a, b)| a == b).count();
    let [old_rest, new_rest] = [old, new].map(|text| text[start + same..].rchunks_exact(STEP));
    let end = old_rest.zip(new_rest).take_while(is_same).count() * STEP;
    let end = old[old.len() - end..].find_iter("\n").nth(MARGIN).map_or(0, |at| end - at - 1);
    let skipped = memchr::memchr_iter(b'\n', &old[..start]).count();
    (skipped, [old, new].map(|text| &text[start..text.len() - end]))
}

/// Whether two stretches of lines overlap or lie side by side.
pub(crate) fn touch(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start <= other.end && other.start <= one.end
}

/// Whether a line has a letter or a digit, unlike the brackets that stand all over a file.
pub(crate) fn is_wordy(line: &[u8]) -> bool {
    line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}

/// Git's own test: a zero byte near the start.
pub(crate) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(8000)].find_byte(0).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_changed_part_has_the_same_hunks(
            parts in [0..400_usize, 0..400].prop_flat_map(|sizes| sizes.map(repetitive_text)),
            middles in ["[ab\n]{0,30}", "[ab\n]{0,30}"],
        ) {
            let [old, new] = middles.map(|middle| [&*parts[0], &middle, &parts[1]].concat());
            let (skipped, [old_part, new_part]) = changed_part(old.as_bytes(), new.as_bytes());
            let moved = |lines: Range<usize>| lines.start + skipped..lines.end + skipped;
            let hunks = LineDiff::new(old_part, new_part).hunks.into_iter();
            let hunks = hunks.map(|it| Hunk { before: moved(it.before), after: moved(it.after) });
            prop_assert_eq!(Vec::from_iter(hunks), LineDiff::new(old.as_bytes(), new.as_bytes()).hunks);
        }
    }

    fn repetitive_text(lines: usize) -> impl Strategy<Value = String> {
        "[ab]{0,3}\n[ab]{0,3}".prop_map(move |line| line.repeat(lines))
    }

    #[test]
    fn follows_lines_past_an_insertion_and_into_a_rewrite() {
        let diff = LineDiff::new(b"a\nb\nc\nd\ne\nf\n", b"x\ny\na\nb\nc\nd\nE1\nE2\nf\n");
        assert_eq!(diff.follow(&(1..2)), 3..4);
        assert_eq!(diff.follow(&(4..5)), 6..8);
    }
}

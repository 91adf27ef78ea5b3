//! Conflicts between edits that lie side by side, and change no word in common.

use std::collections::HashSet;

use crate::lines::{is_binary, is_wordy};
use crate::three_way::{ALIKE, Edit, ThreeWay};
use crate::words::{gained, likeness, names};
use crate::{ConflictedFile, Entry, Repo, Result};

impl Repo {
    /// `file` with the edits of both sides, if they only touch. It is a guess, to be checked.
    pub fn merge_touching(&self, file: &ConflictedFile) -> Result<Option<Entry>> {
        let (Some(base), Some(ours), Some(theirs)) = (file.base, file.ours, file.theirs) else {
            return Ok(None);
        };
        let texts = [
            self.bounded_content(base)?,
            self.bounded_content(ours)?,
            self.bounded_content(theirs)?,
        ];
        if [base, ours, theirs].iter().any(|entry| !entry.kind.is_file())
            || texts.iter().any(|text| is_binary(text))
        {
            return Ok(None);
        }
        let kind = if base.kind == ours.kind { theirs.kind } else { ours.kind };
        let merged = merge(&texts[0], &texts[1], &texts[2]);
        merged.map(|merged| self.write_file(kind, &merged)).transpose()
    }
}

fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let edits = ThreeWay::new(base, ours, theirs).line_by_line();
    let is_new = |line: &&[u8]| !edits.base.iter().any(|old| old.trim_ascii() == *line);
    // What both sides have added would stand twice, even if they put it in different places.
    let [our_lines, their_lines] = edits.own_edits().map(|edits| wordy_lines(edits.into_iter()));
    if our_lines.intersection(&their_lines).any(is_new) {
        return None;
    }
    for [our_edit, their_edit] in edits.meetings() {
        let [ours, theirs] = [our_edit, their_edit].map(|edit| wordy_lines([edit].into_iter()));
        // What we have beside the lines that they remove is often more of the same.
        let only_removes = their_edit.lines.is_empty();
        if only_removes
            || !ours.is_disjoint(&theirs)
            || our_edit.lines.ends_with(&their_edit.lines)
            || our_edit.lines.starts_with(&their_edit.lines)
        {
            return None;
        }
    }
    let unknown_to_us = &names(base) - &names(ours);
    edits.merged(merge_words).filter(|merged| names(merged).is_disjoint(&unknown_to_us))
}

/// A line that both sides have altered, if a word or a comma lies between their edits.
fn merge_words([base, ours, theirs]: [&[u8]; 3]) -> Option<Vec<u8>> {
    let edits = ThreeWay::of_words(base, ours, theirs);
    let adds_an_item = |edit: &&Edit<'_>| edit.place.is_empty() && edit.lines.contains(&&b","[..]);
    if [ours, theirs].iter().any(|side| likeness(base, side) < ALIKE)
        || !edits.meetings().all(|pair| pair.iter().any(adds_an_item))
    {
        return None;
    }
    let merged = edits.merged_lines(|_| None)?.concat();
    let [from_them, from_us] = [ours, theirs].map(|side| gained(side, &merged));
    let is_doubled = |(word, count): (&&[u8], &isize)| {
        is_wordy(word) && *count > 0 && from_us.get(word).is_some_and(|count| *count > 0)
    };
    let doubles = from_them.iter().any(is_doubled);
    (!doubles).then_some(merged)
}

fn wordy_lines<'a>(edits: impl Iterator<Item = &'a Edit<'a>>) -> HashSet<&'a [u8]> {
    let lines = edits.flat_map(|edit| &edit.lines);
    lines.map(|line| line.trim_ascii()).filter(|line| is_wordy(line)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::merge;

    /// Before each of five lines and after them, some of a few new ones. Each of the five may go.
    fn side() -> impl Strategy<Value = String> {
        let place = (prop::option::weighted(0.3, 0..6), prop::bool::weighted(0.8));
        prop::collection::vec(place, 6).prop_map(|places| {
            let mut lines = Vec::new();
            for (number, (new, is_kept)) in places.into_iter().enumerate() {
                let new = new.map(|new| format!("new {new}\n")).filter(|it| !lines.contains(it));
                lines.extend(new);
                lines.extend((is_kept && number < 5).then(|| format!("old {number}\n")));
            }
            lines.concat()
        })
    }

    /// Three lines of eight words, a few of which are replaced, removed or followed by a new one.
    fn reworded() -> impl Strategy<Value = String> {
        let word = prop::option::weighted(0.12, (0..3, 0..10));
        prop::collection::vec(word, 24).prop_map(|edits| {
            let mut text = String::new();
            for (number, edit) in edits.into_iter().enumerate() {
                let new = edit.map(|(_, new)| format!(" new{new}")).filter(|it| !text.contains(it));
                let kind = edit.map(|(kind, _)| kind);
                text.extend(matches!(kind, None | Some(0)).then(|| format!(" old{number}_")));
                text.extend(new.filter(|_| kind != Some(2)));
                text.extend((number % 8 == 7).then_some('\n'));
            }
            text
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]
        #[test]
        fn a_line_that_a_side_adds_stands_once(ours in side(), theirs in side()) {
            let base: String = (0..5).map(|number| format!("old {number}\n")).collect();
            if let Some(merged) = merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes()) {
                let merged = String::from_utf8(merged).unwrap();
                for line in ours.lines().chain(theirs.lines()).filter(|it| it.starts_with("new")) {
                    prop_assert_eq!(merged.matches(line).count(), 1, "{}", merged);
                }
            }
        }

        #[test]
        fn a_word_that_a_side_adds_stays_and_one_that_it_removes_is_gone(
            ours in reworded(),
            theirs in reworded(),
        ) {
            let word = |number| format!(" old{number}_{}", if number % 8 == 7 { "\n" } else { "" });
            let base: String = (0..24).map(word).collect();
            if let Some(merged) = merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes()) {
                let merged = String::from_utf8(merged).unwrap();
                for word in [&base, &ours, &theirs].iter().flat_map(|it| it.split_whitespace()) {
                    let in_sides = [&ours, &theirs].iter().filter(|it| it.contains(word)).count();
                    let wanted = in_sides > usize::from(base.contains(word));
                    prop_assert_eq!(merged.contains(word), wanted, "{} in {}", word, merged);
                    prop_assert!(merged.lines().all(|line| line.matches(word).count() < 2));
                }
            }
        }
    }

    #[test]
    fn takes_edits_to_different_words_of_one_line() {
        let [base, ours, theirs] = [("24.04", "12"), ("20.04", "12"), ("24.04", "13")]
            .map(|(linux, mac)| format!("os: [ubuntu-{linux}, macos-{mac}]\n"));
        let merged = merge(base.as_bytes(), ours.as_bytes(), format!("# new\n{theirs}").as_bytes());
        assert_eq!(merged.unwrap(), b"# new\nos: [ubuntu-20.04, macos-13]\n");
        let merged = merge(b"go: ['2', '3']\n", b"go: ['1', '2', '3']\n", b"go: ['2.1', '3']\n");
        assert_eq!(merged.unwrap(), b"go: ['1', '2.1', '3']\n");
    }

    #[test]
    fn declines_two_edits_of_one_version_and_of_neighbouring_words() {
        assert_eq!(merge(b"a = lib 1.2.3\n", b"a = lib 1.2.4\n", b"a = lib 1.3.3\n"), None);
        assert_eq!(merge(b"a = 1.0-rc.1\n", b"a = 1.0-rc.2\n", b"a = 1.1-rc.1\n"), None);
        assert_eq!(merge(b"if a < b {\n", b"if a > b {\n", b"if a < c {\n"), None);
        assert_eq!(merge(b"f(a, b, c)\n", b"f(x, a, b, c)\n", b"f(a, b, c, x)\n"), None);
    }

    #[test]
    fn declines_a_line_that_both_insert_beside_an_edit() {
        let theirs = b"tool = 1\ncache = no\n";
        assert_eq!(merge(b"cache = no\n", b"tool = 1\ncache = yes\n", theirs), None);
        assert_eq!(merge(b"x\na\nb\n", b"x\na\nx\nB\n", b"x\na\nx\nb\n"), None);
        assert_eq!(merge(b"a\n", b"}\nA\n", b"}\na\n"), None);
    }

    #[test]
    fn takes_both_of_two_neighbouring_edits() {
        assert_eq!(merge(b"a\nb\n", b"A\nb\n", b"a\nB\n").unwrap(), b"A\nB\n");
        assert_eq!(merge(b"a\nb\nc\n", b"a\nc\n", b"a\nb\nx\nc\n").unwrap(), b"a\nx\nc\n");
    }

    #[test]
    fn declines_overlaps_removals_unknown_names_and_joined_lines() {
        assert_eq!(merge(b"a\n", b"A\n", b"B\n"), None);
        assert_eq!(merge(b"a\n", b"a\nx\n", b"a\ny\n"), None);
        assert_eq!(merge(b"a\nb\nc\n", b"A\nb\nc\n", b"a\nc\n"), None);
        assert_eq!(merge(b"new_name\nb\n", b"old\nb\n", b"new_name\nb(new_name)\n"), None);
        assert_eq!(merge(b"lib.a\n", b"old.a\n", b"lib.a\nlib.b\n"), None);
        assert_eq!(merge(b"a\n", b"A", b"a\nb\n"), None);
    }
}

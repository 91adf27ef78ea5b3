//! Conflicts between edits that lie side by side, and change no line in common.

use std::collections::HashSet;

use crate::lines::{is_binary, is_wordy};
use crate::three_way::{Edit, ThreeWay};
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
    let edits = ThreeWay::new(base, ours, theirs);
    let unknown_to_us = &names(base) - &names(ours);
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
        let uses_what_we_lack = |line: &&[u8]| !names(line).is_disjoint(&unknown_to_us);
        if only_removes
            || our_edit.overlaps(their_edit)
            || !ours.is_disjoint(&theirs)
            || our_edit.lines.ends_with(&their_edit.lines)
            || our_edit.lines.starts_with(&their_edit.lines)
            || their_edit.lines.iter().any(uses_what_we_lack)
        {
            return None;
        }
    }
    edits.merged()
}

fn wordy_lines<'a>(edits: impl Iterator<Item = &'a Edit<'a>>) -> HashSet<&'a [u8]> {
    let lines = edits.flat_map(|edit| &edit.lines);
    lines.map(|line| line.trim_ascii()).filter(|line| is_wordy(line)).collect()
}

/// The words that look like names in code, as `two_words` and `twoWords` do.
fn names(text: &[u8]) -> HashSet<&[u8]> {
    let is_name = |word: &&[u8]| {
        word.windows(2).any(|pair| {
            pair[1] == b'_' || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        })
    };
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').filter(is_name).collect()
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
        assert_eq!(merge(b"a\n", b"A", b"a\nb\n"), None);
    }
}

//! Conflicts between edits that lie side by side, and change no line in common.

use std::collections::HashSet;

use crate::lines::is_binary;
use crate::three_way::ThreeWay;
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
    for [our_edit, their_edit] in edits.meetings() {
        // What we have beside the lines that they remove is often more of the same.
        let only_removes = their_edit.lines.is_empty();
        let uses_what_we_lack = |line: &&[u8]| !names(line).is_disjoint(&unknown_to_us);
        if only_removes
            || our_edit.overlaps(their_edit)
            || their_edit.lines.iter().any(uses_what_we_lack)
        {
            return None;
        }
    }
    edits.merged()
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
    use super::merge;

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

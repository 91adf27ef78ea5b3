//! Lines as words, for comparing and merging more finely than git does.

use std::collections::{HashMap, HashSet};

/// `text` as words and single signs, each with the white space before it. A version or a date is
/// one word, so that no merge makes a third out of two.
pub(crate) fn pieces(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let start = text.len() - text.trim_ascii_start().len();
        let mut end = start;
        let mut has_digit = false;
        while let Some(byte) = text.get(end) {
            let goes_on = |next: &u8| next.is_ascii_digit() || (has_digit && is_in_word(next));
            let joins =
                end > start && b".-+:".contains(byte) && text.get(end + 1).is_some_and(goes_on);
            if !is_in_word(byte) && !joins {
                break;
            }
            has_digit |= byte.is_ascii_digit();
            end += 1;
        }
        text.split_off(..end.max(start + 1).min(text.len())).filter(|piece| !piece.is_empty())
    })
}

pub(crate) fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

/// How many copies of each word and sign `new` has gained or lost, where that is not none.
pub(crate) fn gained<'a>(old: &'a [u8], new: &'a [u8]) -> HashMap<&'a [u8], isize> {
    let mut counts = HashMap::new();
    for (text, sign) in [(old, -1), (new, 1)] {
        pieces(text).for_each(|piece| *counts.entry(piece.trim_ascii()).or_default() += sign);
    }
    counts.retain(|word, count| !word.is_empty() && *count != 0);
    counts
}

/// How many of their words and signs two lines share, in percent.
pub(crate) fn likeness(one: &[u8], other: &[u8]) -> usize {
    let all = pieces(one).chain(pieces(other)).filter(|it| !it.trim_ascii().is_empty()).count();
    let differing: usize = gained(one, other).values().map(|count| count.unsigned_abs()).sum();
    ((all - differing) * 100).checked_div(all).unwrap_or(100)
}

/// The words that look like names in code, as in `two_words`, `twoWords`, `owner.field` and `folder/file`.
pub(crate) fn names(text: &[u8]) -> HashSet<&[u8]> {
    let runs: Vec<_> = text.chunk_by(|one, next| is_in_word(one) == is_in_word(next)).collect();
    let is_name = |(place, word): &(usize, &&[u8])| {
        let has_parts = word.windows(2).any(|pair| {
            pair[1] == b'_' || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        });
        let qualifies = matches!(runs.get(place + 1..), Some([b"." | b"/" | b"::", _, ..]));
        (word[0].is_ascii_alphabetic() || word[0] == b'_') && (has_parts || qualifies)
    };
    runs.iter().enumerate().filter(is_name).map(|(_, word)| *word).collect()
}

#[cfg(test)]
mod tests {
    use super::pieces;

    #[test]
    fn a_version_is_one_word_and_a_sign_is_another() {
        let found = pieces(b" a.b(v1.0.0-rc.1, os-20.04)\n").map(String::from_utf8_lossy);
        let wanted = [" a", ".", "b", "(", "v1.0.0-rc.1", ",", " os-20.04", ")", "\n"];
        assert_eq!(Vec::from_iter(found), wanted);
    }
}

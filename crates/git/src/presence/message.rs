//! The commits that a message names in git's own phrases.

use std::cmp::Ordering;

use gix::bstr::ByteSlice;

use crate::{Commit, CommitId};

/// The start of a commit id, as a message gives it.
#[derive(Clone, Copy)]
pub(super) struct Named(gix::hash::Prefix);

impl Named {
    /// The one entry of `sorted` that this names.
    pub(super) fn find<T: Copy>(self, sorted: &[(CommitId, T)]) -> Option<T> {
        let start = sorted.partition_point(|(id, _)| self.compare(*id).is_gt());
        let mut named = sorted[start..].iter().take_while(|(id, _)| self.is(*id));
        named.next().filter(|_| named.next().is_none()).map(|(_, value)| *value)
    }

    pub(super) fn is(self, id: CommitId) -> bool {
        self.compare(id).is_eq()
    }

    /// A message may give a SHA-256 id in a SHA-1 repository, and gix would panic on that.
    fn compare(self, id: CommitId) -> Ordering {
        if self.0.hex_len() > id.0.kind().len_in_hex() {
            Ordering::Less
        } else {
            self.0.cmp_oid(&id.0)
        }
    }
}

/// Only a line that starts with the phrase counts: prose may mention a commit for any reason,
/// and a line that goes on after the id may say that only a part was taken.
pub(super) fn picked_from(commit: &Commit) -> impl Iterator<Item = Named> {
    commit.message.lines().filter_map(|line| {
        let line = line.trim_ascii();
        let line = line.strip_prefix(b"(").unwrap_or(line);
        let (named, rest) = leading_id(line.strip_prefix(b"cherry picked from commit ")?)?;
        matches!(rest, b"" | b")" | b")." | b".").then_some(named)
    })
}

pub(super) fn reverts(commit: &Commit) -> impl Iterator<Item = Named> {
    const PHRASE: &str = "This reverts commit ";
    let starts = commit.message.find_iter(PHRASE);
    starts.filter_map(|start| Some(leading_id(&commit.message[start + PHRASE.len()..])?.0))
}

impl Commit {
    /// Whether its message says that it reverts `other`, as those of `git revert` do.
    pub fn reverts(&self, other: CommitId) -> bool {
        reverts(self).any(|named| named.is(other))
    }

    /// Whether it says that of any commit.
    pub fn is_revert(&self) -> bool {
        reverts(self).next().is_some()
    }
}

fn leading_id(text: &[u8]) -> Option<(Named, &[u8])> {
    let (hex, rest) = text.split_at(text.iter().take_while(|b| b.is_ascii_hexdigit()).count());
    let prefix = gix::hash::Prefix::from_hex(hex.to_str().ok()?).ok()?;
    (hex.len() >= 7).then_some((Named(prefix), rest))
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn only_the_start_of_an_id_names_it(hex in "[0-9a-f]{40}", length in 0..=40_usize, rest in any::<Vec<u8>>()) {
            let text = [&hex.as_bytes()[..length], b")", &rest].concat();
            let names_it = leading_id(&text).is_some_and(|(named, _)| named.is(hex.parse().unwrap()));
            prop_assert_eq!(names_it, length >= 7);
        }

        #[test]
        fn an_id_of_any_length_is_read_or_passed_over(hex in "[0-9a-fA-F]{0,80}", id in "[0-9a-f]{40}") {
            prop_assert!(!leading_id(hex.as_bytes()).is_some_and(|(named, _)| named.is(id.parse().unwrap())));
        }
    }
}

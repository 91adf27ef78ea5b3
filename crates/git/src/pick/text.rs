//! The line merges on which diff algorithms agree.
//!
//! A line that stands exactly once in each of the three versions is an anchor. Where the anchors
//! keep their order and only one side changed the text between each pair, the result does not
//! depend on how a diff aligns the lines in between.

use gix::diff::blob::{Interner, sources::byte_lines};

#[derive(Clone, Copy)]
enum Seen {
    Never,
    Once(usize),
    Often,
}

/// The merged text, or `None` where it depends on the algorithm or there is a conflict.
pub(super) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let mut interner = Interner::new(base.len() / 32);
    let versions = [base, ours, theirs]
        .map(|text| byte_lines(text).map(|line| interner.intern(line)).collect::<Vec<_>>());
    let mut seen = vec![[Seen::Never; 3]; interner.num_tokens() as usize];
    for (version, lines) in versions.iter().enumerate() {
        for (number, line) in lines.iter().enumerate() {
            let slot = &mut seen[line.0 as usize][version];
            *slot = if matches!(slot, Seen::Never) { Seen::Once(number) } else { Seen::Often };
        }
    }
    let anchors = versions[0].iter().filter_map(|line| match seen[line.0 as usize] {
        [Seen::Once(base), Seen::Once(ours), Seen::Once(theirs)] => Some([base, ours, theirs]),
        _ => None,
    });

    let mut merged = Vec::with_capacity(ours.len());
    let mut start = [0; 3];
    for end in anchors.chain([versions.each_ref().map(Vec::len)]) {
        // A reversed range means that one side moved lines.
        let [base, ours, theirs] = [0, 1, 2].map(|side| versions[side].get(start[side]..end[side]));
        let base = base?;
        let ours = ours?;
        let theirs = theirs?;
        let lines = match () {
            () if base == ours => theirs,
            () if base == theirs || ours == theirs => ours,
            () => return None,
        };
        for line in lines.iter().chain(versions[0].get(end[0])) {
            merged.extend_from_slice(interner[*line]);
        }
        start = end.map(|line| line + 1);
    }
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::merge;

    #[test]
    fn merges_edits_on_either_side_of_an_anchor() {
        assert_eq!(merge(b"a\nb\nc", b"A\nb\nc", b"a\nb\nC\r\n").unwrap(), b"A\nb\nC\r\n");
    }

    #[test]
    fn declines_neighbours_repeats_and_moves() {
        assert_eq!(merge(b"a\nb\n", b"A\nb\n", b"a\nB\n"), None);
        assert_eq!(merge(b"a\nx\nx\nc\n", b"A\nx\nx\nc\n", b"a\nx\nx\nC\n"), None);
        assert_eq!(merge(b"a\nb\nc\nd\n", b"b\na\nc\nd\n", b"a\nb\nc\nD\n"), None);
    }
}

//! Patches and their statistics.

use std::fmt;

use serde::Serialize;

use crate::lines::{Hunk, LineDiff, is_binary};
use crate::{Change, Commit, CommitId, Entry, Repo, RepoPath, Result, TreeId};

const CONTEXT: usize = 3;

/// How many lines of one file a change adds and removes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileStat {
    /// The file.
    pub path: RepoPath,
    /// Lines added; 0 for a binary file.
    pub added: usize,
    /// Lines removed; 0 for a binary file.
    pub removed: usize,
}

/// The size of a change, file by file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiffStat {
    /// Each changed file.
    pub files: Vec<FileStat>,
}

impl DiffStat {
    /// The lines added, and the lines removed.
    pub fn totals(&self) -> (usize, usize) {
        self.files.iter().fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed))
    }
}

/// The part of `patch` for each file.
pub fn files_of(patch: &str) -> impl Iterator<Item = &str> {
    let ends = patch.match_indices("\ndiff --git ").map(|(end, _)| end + 1).chain([patch.len()]);
    ends.scan(0, |start, end| Some(&patch[std::mem::replace(start, end)..end]))
}

impl fmt::Display for DiffStat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for file in &self.files {
            writeln!(f, "{} | +{} -{}", file.path, file.added, file.removed)?;
        }
        let (added, removed) = self.totals();
        writeln!(f, "files changed: {}, +{added} -{removed}", self.files.len())
    }
}

impl Repo {
    /// A patch from `old` to `new` that `git apply` accepts, with renames and binary files. A large
    /// file is only named by its id, so git can apply that part while it has the object.
    pub fn patch(&self, old: TreeId, new: TreeId) -> Result<Vec<u8>> {
        let changes = self.changes(old, new)?;
        let may_rename = changes.iter().any(|change| change.old.is_none())
            && changes.iter().any(|change| change.new.is_none());
        let mut patch = Vec::new();
        for change in &changes {
            if may_rename || !self.write_plain_patch(change, &mut patch)? {
                return self.git_patch("diff-tree -r -p -M --binary", old, new, &changes);
            }
        }
        Ok(patch)
    }

    /// A patch from `old` to `new` for someone to read: binary files are only named. No attribute
    /// in either tree can hide a text file from it.
    pub fn readable_patch(&self, old: TreeId, new: TreeId) -> Result<String> {
        let patch = self.git_patch("diff-tree -r -p -M", old, new, &self.changes(old, new)?)?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }

    /// A commit for someone to read: its author, its message and its change.
    pub fn show(&self, id: CommitId) -> Result<(Commit, String)> {
        let commit = self.commit(id)?;
        let patch = self.readable_patch(self.parent_tree(&commit)?, commit.tree)?;
        Ok((commit, patch))
    }

    fn git_patch(
        &self,
        words: &'static str,
        old: TreeId,
        new: TreeId,
        changes: &[Change],
    ) -> Result<Vec<u8>> {
        let (small, large) = self.without_large(new, changes)?;
        // In the git folder there is no checkout whose `.gitattributes` git would read.
        let call = self.program().call(self.common_dir(), words);
        let mut patch = call.args([old.to_string(), small.to_string()]).run()?;
        patch.extend(large.bytes());
        Ok(patch)
    }

    /// Writes the common case without starting git, or says that this is not it.
    fn write_plain_patch(&self, change: &Change, out: &mut Vec<u8>) -> Result<bool> {
        let plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
        let old = self.content_or_empty(change.old)?;
        let new = self.content_or_empty(change.new)?;
        let a = format!("a/{}", change.path);
        let b = format!("b/{}", change.path);
        let (index, from, to) = match (change.old, change.new) {
            (Some(old), Some(new)) if old.kind == new.kind => {
                let ids = format!("{}..{}", old.id.short(), new.id.short());
                (format!("index {ids} {}", new.kind.mode()), &*a, &*b)
            }
            (None, Some(new)) => (format!("new file mode {}", new.kind.mode()), "/dev/null", &*b),
            (Some(old), None) => {
                (format!("deleted file mode {}", old.kind.mode()), &*a, "/dev/null")
            }
            _ => return Ok(false),
        };
        if !change.path.as_bytes().iter().all(plain)
            || is_binary(&old)
            || is_binary(&new)
            || old == new
        {
            return Ok(false);
        }
        out.extend(format!("diff --git {a} {b}\n{index}\n--- {from}\n+++ {to}\n").bytes());
        let diff = LineDiff::new(&old, &new);
        for group in diff.hunks.chunk_by(share_context) {
            write_group(&diff, group, true, out);
        }
        Ok(true)
    }

    /// How many lines each file gains and loses from `old` to `new`.
    pub fn diff_stat(&self, old: TreeId, new: TreeId) -> Result<DiffStat> {
        let mut files = Vec::new();
        for Change { path, old, new } in self.changes(old, new)? {
            let old = self.content_or_empty(old)?;
            let new = self.content_or_empty(new)?;
            let binary = is_binary(&old) || is_binary(&new);
            let hunks = if binary { Vec::new() } else { LineDiff::new(&old, &new).hunks };
            files.push(FileStat {
                path,
                added: hunks.iter().map(|hunk| hunk.after.len()).sum(),
                removed: hunks.iter().map(|hunk| hunk.before.len()).sum(),
            });
        }
        Ok(DiffStat { files })
    }

    /// The lines that `change` adds to a text file, each with its number in the new version.
    pub fn added_lines(&self, change: &Change) -> Result<Vec<(usize, Vec<u8>)>> {
        let old = self.content_or_empty(change.old)?;
        let new = self.content_or_empty(change.new)?;
        if is_binary(&new) {
            return Ok(Vec::new());
        }
        let diff = LineDiff::new(&old, &new);
        let added = diff.hunks.iter().flat_map(|hunk| hunk.after.clone());
        Ok(added.map(|line| (line + 1, diff.new[line].to_vec())).collect())
    }

    /// For each hunk of `change`, its first line, and the new file with only that hunk taken back.
    pub fn without_each_hunk(&self, change: &Change) -> Result<Vec<(usize, Option<Entry>)>> {
        let old = self.content_or_empty(change.old)?;
        let new = self.content_or_empty(change.new)?;
        let (Some(_), Some(file), false) = (change.old, change.new, is_binary(&new)) else {
            return Ok(vec![(1, change.old)]);
        };
        let diff = LineDiff::new(&old, &new);
        let without = |Hunk { before, after }: &Hunk| {
            let parts =
                [&diff.new[..after.start], &diff.old[before.clone()], &diff.new[after.end..]];
            Ok((after.start + 1, Some(self.write_file(file.kind, &parts.concat().concat())?)))
        };
        diff.hunks.iter().map(without).collect()
    }
}

/// How patch `other` differs from patch `one`, line numbers and blob ids aside. It is empty for
/// the same change.
pub fn interdiff(one: &str, other: &str) -> String {
    let bare = |patch: &str| -> String {
        let lines = patch.split_inclusive('\n').filter(|line| !line.starts_with("index "));
        lines.map(|line| if line.starts_with("@@ ") { "@@\n" } else { line }).collect()
    };
    let one = bare(one);
    let other = bare(other);
    let diff = LineDiff::new(one.as_bytes(), other.as_bytes());
    let mut out = Vec::new();
    for group in diff.hunks.chunk_by(share_context) {
        write_group(&diff, group, true, &mut out);
    }
    String::from_utf8_lossy(&out).into_owned()
}

/// What a patch id is made of, for one file. `text` is absent for a binary one.
pub(crate) fn position_free_patch(change: &Change, text: Option<&LineDiff<'_>>) -> Vec<u8> {
    let mut out = change.path.as_bytes().to_vec();
    let kinds = (change.old.map(|old| old.kind), change.new.map(|new| new.kind));
    if kinds.0 != kinds.1 {
        out.extend(format!("\0{kinds:?}").bytes());
    }
    out.push(0);
    match text {
        Some(diff) => {
            for group in diff.hunks.chunk_by(share_context) {
                write_group(diff, group, false, &mut out);
            }
        }
        None => {
            for Entry { id, .. } in change.old.into_iter().chain(change.new) {
                out.extend(id.0.as_bytes());
            }
        }
    }
    out
}

fn share_context(one: &Hunk, next: &Hunk) -> bool {
    next.before.start - one.before.end <= 2 * CONTEXT
}

fn write_group(diff: &LineDiff<'_>, group: &[Hunk], numbered: bool, out: &mut Vec<u8>) {
    let (Some(first), Some(last)) = (group.first(), group.last()) else { return };
    let lead = first.before.start.min(CONTEXT);
    let trail = (diff.old.len() - last.before.end).min(CONTEXT);
    if numbered {
        let span = |start: usize, end: usize| {
            let length = lead + (end - start) + trail;
            format!("{},{length}", start - lead + usize::from(length > 0))
        };
        let old = span(first.before.start, last.before.end);
        let new = span(first.after.start, last.after.end);
        out.extend(format!("@@ -{old} +{new} @@\n").bytes());
    }
    let mut write = |sign: u8, lines: &[&[u8]]| {
        for line in lines {
            out.push(sign);
            out.extend(*line);
            if !line.ends_with(b"\n") {
                out.extend(b"\n\\ No newline at end of file\n");
            }
        }
    };
    let mut next = first.before.start - lead;
    for hunk in group {
        write(b' ', &diff.old[next..hunk.before.start]);
        write(b'-', &diff.old[hunk.before.clone()]);
        write(b'+', &diff.new[hunk.after.clone()]);
        next = hunk.before.end;
    }
    write(b' ', &diff.old[next..next + trail]);
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::files_of;

    proptest! {
        #[test]
        fn the_parts_of_a_patch_add_up_to_it(patch in "(diff --git |\n|(?s:.)){0,30}") {
            prop_assert_eq!(files_of(&patch).collect::<String>(), patch.as_str());
            prop_assert!(files_of(&patch).skip(1).all(|part| part.starts_with("diff --git ")));
        }
    }
}

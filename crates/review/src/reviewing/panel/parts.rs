//! A diff as pieces that each fit a prompt. Nothing is cut, and what is left out is named.

use px_git::{Change, Repo, RepoPath};

use crate::model::{Candidate, Error, PathSet, Result};
use crate::reviewing::DIFF_BYTES;
use px_git::files_of;

/// Each part costs a call for every role.
const MAX_PARTS: usize = 20;

const GENERATED: &[&str] = &[
    "*.lock",
    "*.lockb",
    "**/package-lock.json",
    "**/npm-shrinkwrap.json",
    "**/pnpm-lock.yaml",
    "**/go.sum",
    "*.min.js",
    "*.min.css",
    "*.js.map",
    "*.pb.go",
    "*_pb2.py",
];

/// The parts, and the changed files that are in none.
pub(super) fn of(repo: &Repo, candidate: &Candidate) -> Result<(Vec<String>, Vec<RepoPath>)> {
    let by_name = PathSet::new(GENERATED)?;
    let mut left_out = Vec::new();
    for change in repo.changes(candidate.base_tree, candidate.tree)? {
        if by_name.contains(&change.path) || is_marked(repo, candidate, &change)? {
            left_out.push((change.path, change.old));
        }
    }
    let patch =
        repo.readable_patch(candidate.base_tree, repo.edit_tree(candidate.tree, &left_out)?)?;
    let parts = split(&patch, DIFF_BYTES);
    if parts.len() > MAX_PARTS {
        return Err(Error::DiffTooLarge { parts: parts.len(), limit: MAX_PARTS });
    }
    Ok((parts, left_out.into_iter().map(|(path, _)| path).collect()))
}

/// An agent must not hide its work by calling it generated, so only the base's word counts for it.
fn is_marked(repo: &Repo, candidate: &Candidate, change: &Change) -> Result<bool> {
    let (tree, version) = match candidate.authors.is_empty() {
        true => (candidate.tree, change.new.or(change.old)),
        false => (candidate.base_tree, change.old),
    };
    let text = version.map(|entry| repo.bounded_content(entry)).transpose()?.unwrap_or_default();
    let start = String::from_utf8_lossy(&text[..text.len().min(400)]);
    let says_so = |line: &str| {
        line.contains("@generated") || (line.contains("generated") && line.contains("DO NOT EDIT"))
    };
    Ok(start.lines().take(3).any(says_so)
        || repo.attribute_is_set(tree, &change.path, "linguist-generated")?)
}

/// Whole files where they fit. A longer one goes on in the next part, under its header again.
fn split(patch: &str, limit: usize) -> Vec<String> {
    let mut parts = Vec::new();
    let mut part = String::new();
    for file in files_of(patch) {
        if !part.is_empty() && part.len() + file.len() > limit {
            parts.push(std::mem::take(&mut part));
        }
        let header = file.lines().next().unwrap_or_default();
        for line in file.split_inclusive('\n') {
            if !part.is_empty() && part.len() + line.len() > limit {
                parts.push(std::mem::replace(&mut part, format!("{header} (continued)\n")));
            }
            part.push_str(line);
        }
    }
    parts.push(part);
    parts
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn files_stay_whole_where_they_fit_and_no_line_is_lost() {
        let file =
            |name: &str, lines: usize| format!("diff --git {name}\n{}", "+line\n".repeat(lines));
        let parts = split(&[file("a", 5), file("b", 5), file("c", 5), file("d", 20)].concat(), 100);
        assert_eq!(parts[..2], [file("a", 5) + &file("b", 5), file("c", 5)]);
        assert!(parts[3].starts_with("diff --git d (continued)\n"));
        assert_eq!(parts.concat().matches("+line\n").count(), 35);
    }
}

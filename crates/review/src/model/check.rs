//! Checks that code makes on a candidate's content, with no checkout.

use std::collections::HashSet;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use px_git::{Change, Entry, Repo, RepoPath};

use super::candidate::Candidate;
use super::error::{Error, Result};
use super::objection::Objection;

/// Something that must hold for every candidate. No agent's word overrides it.
pub trait Check: Send + Sync {
    /// What is wrong with `candidate`, whose changed paths are `changes`, if anything.
    fn inspect(
        &self,
        repo: &Repo,
        candidate: &Candidate,
        changes: &[Change],
    ) -> Result<Option<Objection>>;
}

/// No conflict marker may be added.
#[derive(Clone, Debug, Default)]
pub struct ConflictMarkers {
    resolved: Vec<RepoPath>,
    expected: HashSet<Vec<u8>>,
}

impl ConflictMarkers {
    /// For the resolution of conflicts in `files`, where a lone `=======` is a marker too and
    /// not a heading's underline. The lines that `original` itself adds are meant.
    pub fn after_conflict(repo: &Repo, files: Vec<RepoPath>, original: &[Change]) -> Result<Self> {
        let mut expected = HashSet::new();
        for change in original {
            let added = repo.added_lines(change)?.into_iter().map(|(_, line)| line);
            expected.extend(added.filter(|line| is_marker(line, b"<>|=")));
        }
        Ok(Self { resolved: files, expected })
    }
}

impl Check for ConflictMarkers {
    fn inspect(&self, repo: &Repo, _: &Candidate, changes: &[Change]) -> Result<Option<Objection>> {
        let mut places = Vec::new();
        for change in changes {
            // A file that only moved adds nothing.
            if change.new.is_none() || changes.iter().any(|other| other.old == change.new) {
                continue;
            }
            let signs: &[u8] = if self.resolved.contains(&change.path) { b"<>|=" } else { b"<>" };
            let mut added = repo.added_lines(change)?.into_iter();
            let found =
                added.find(|(_, line)| is_marker(line, signs) && !self.expected.contains(line));
            places.extend(found.map(|(number, _)| format!("{}:{number}", change.path)));
            // A large file has no lines that px would know of.
            let large =
                change.new.filter(|it| self.resolved.contains(&change.path) && repo.is_large(*it));
            places.extend(has_open_conflict(repo, large)?.then(|| change.path.to_string()));
        }
        let detail = format!("conflict markers are left at {}", places.join(", "));
        Ok((!places.is_empty()).then(|| Objection::check("conflict-markers", detail)))
    }
}

/// Whether `file` still has the start of a conflict as px has git write it.
pub(crate) fn has_open_conflict(repo: &Repo, file: Option<Entry>) -> Result<bool> {
    file.map_or(Ok(false), |file| Ok(repo.contains_text(file, b"<<<<<<< target-0-g")?))
}

/// Seven of one sign, alone or before a label. Attributes can make git write longer runs.
fn is_marker(line: &[u8], signs: &[u8]) -> bool {
    let Some(sign) = line.first().filter(|sign| signs.contains(sign)) else { return false };
    let length = line.iter().take_while(|byte| *byte == sign).count();
    let rest = line[length..].trim_ascii_end();
    let labelled_by_px = rest.starts_with(b" target-0-g") || rest.starts_with(b" source-0-g");
    labelled_by_px || (length == 7 && (rest.is_empty() || (rest[0] == b' ' && *sign != b'=')))
}

/// Paths given as globs. A folder stands for everything in it, and `*` stays within one folder.
#[derive(Clone, Debug, Default)]
pub struct PathSet(GlobSet);

impl PathSet {
    /// The paths that match any of `patterns`.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::build(patterns, false)
    }

    /// Like [`Self::new`], in any letter case, as some file systems would find them.
    pub fn in_any_case(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::build(patterns, true)
    }

    fn build(patterns: impl IntoIterator<Item = impl AsRef<str>>, any_case: bool) -> Result<Self> {
        let invalid = |error: globset::Error| Error::Pattern {
            pattern: error.glob().unwrap_or_default().to_owned(),
            problem: error.kind().to_string(),
        };
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = RepoPath::from(pattern.as_ref().trim()).to_string();
            let forms = match pattern.as_str() {
                "" => vec!["**".into()],
                // As in `.gitignore`, `*.lock` means that name in any folder.
                name if name.starts_with('*') && !name.contains('/') => vec![format!("**/{name}")],
                path => vec![path.into(), format!("{path}/**")],
            };
            for form in forms {
                let mut glob = GlobBuilder::new(&form);
                glob.literal_separator(true).case_insensitive(any_case);
                set.add(glob.build().map_err(invalid)?);
            }
        }
        set.build().map(Self).map_err(invalid)
    }

    /// Exactly these paths, and what is inside them.
    pub fn literal<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<Self> {
        Self::new(paths.into_iter().map(|path| globset::escape(&path.to_string())))
    }

    /// Whether `path` is one of them.
    pub fn contains(&self, path: &RepoPath) -> bool {
        self.0.is_match(path.as_path())
    }
}

/// Some paths may not change.
#[derive(Clone, Debug)]
pub struct ProtectedPaths {
    paths: PathSet,
    allowed: PathSet,
    why: String,
}

impl ProtectedPaths {
    /// Protects `paths`, apart from `allowed`. `why` tells the author and the user the reason.
    pub fn new(paths: PathSet, allowed: PathSet, why: impl Into<String>) -> Self {
        Self { paths, allowed, why: why.into() }
    }
}

impl Check for ProtectedPaths {
    fn inspect(&self, _: &Repo, _: &Candidate, changes: &[Change]) -> Result<Option<Objection>> {
        let paths = changes.iter().map(|change| change.path.clone());
        let touched: Vec<_> = paths
            .filter(|path| self.paths.contains(path) && !self.allowed.contains(path))
            .collect();
        let detail = format!("{} must stay unchanged: {}", RepoPath::list(&touched), self.why);
        Ok((!touched.is_empty()).then(|| Objection::check(Objection::PROTECTED_PATHS, detail)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_folders_and_names_but_not_lookalikes() {
        let set = PathSet::new(["./lib/", "*.lock", "src/*.rs"]).unwrap();
        for inside in ["lib", "lib/a/b.js", "Cargo.lock", "a/b.lock", "src/main.rs"] {
            assert!(set.contains(&inside.into()), "{inside}");
        }
        for outside in ["library/a", "a/lib/b", "src/deep/main.rs"] {
            assert!(!set.contains(&outside.into()), "{outside}");
        }
    }

    #[test]
    fn markers_are_told_from_underlines_and_quotes() {
        assert!(is_marker(b"<<<<<<< HEAD\r\n", b"<>"));
        assert!(is_marker(b">>>>>>>\n", b"<>"));
        assert!(!is_marker(b"=======\n", b"<>"));
        assert!(!is_marker(b"========\n", b"<>|="));
        assert!(!is_marker(b">>>>>>>>>> banner\n", b"<>"));
    }
}

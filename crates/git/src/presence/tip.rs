//! Whether a pick onto the target changes nothing. Most that would are ruled out by their lines.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::delta::{Delta, hash};
use crate::lines::is_binary;
use crate::{Entry, PathRemap, Pick, Repo, RepoPath, Result, TreeId};

type Lines = Option<Arc<HashSet<u64>>>;

pub(super) struct Tip<'a> {
    repo: &'a Repo,
    tree: TreeId,
    remaps: &'a [PathRemap],
    lines: Mutex<HashMap<RepoPath, Lines>>,
}

impl<'a> Tip<'a> {
    pub(super) fn new(repo: &'a Repo, tree: TreeId, remaps: &'a [PathRemap]) -> Self {
        Self { repo, tree, remaps, lines: Mutex::default() }
    }

    /// Whether file `index` of the target lacks a line that `delta` adds, or still has one that
    /// `delta` does away with. A file that is not there proves nothing: it may have been renamed.
    pub(super) fn contradicts(&self, delta: &Delta<'_>, index: usize) -> Result<bool> {
        let change = &delta.changes[index];
        let Some(there) = self.lines_at(&change.path)? else { return Ok(false) };
        let changed = &delta.file(self.repo, index)?.wordy;
        if changed.iter().any(|(added, line)| *added && !there.contains(line)) {
            return Ok(true);
        }
        let mut still_there =
            changed.iter().filter(|(added, line)| !added && there.contains(line)).peekable();
        if still_there.peek().is_none() {
            return Ok(false);
        }
        let kept = self.lines_of(change.new)?.unwrap_or_default();
        Ok(still_there.any(|(_, line)| !kept.contains(line)))
    }

    pub(super) fn contains(&self, delta: &Delta<'_>) -> Result<bool> {
        for index in 0..delta.changes.len() {
            if self.contradicts(delta, index)? {
                return Ok(false);
            }
        }
        let pick = self.repo.for_trials()?.pick(delta.commit, self.tree, self.remaps)?;
        Ok(pick == Pick::Clean(self.tree))
    }

    fn lines_at(&self, path: &RepoPath) -> Result<Lines> {
        let known = || self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lines) = known().get(path) {
            return Ok(lines.clone());
        }
        let lines = self.lines_of(self.repo.entry(self.tree, path)?)?;
        known().insert(path.clone(), lines.clone());
        Ok(lines)
    }

    fn lines_of(&self, entry: Option<Entry>) -> Result<Lines> {
        let text = self.repo.content_or_empty(entry)?;
        Ok((entry.is_some() && !is_binary(&text)).then(|| {
            Arc::new(
                text.split(|byte| *byte == b'\n').map(|line| hash(line.trim_ascii())).collect(),
            )
        }))
    }
}

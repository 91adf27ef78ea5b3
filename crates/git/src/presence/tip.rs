//! Whether the target's files have a commit's edits already.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::delta::Delta;
use super::file_delta::hash;
use super::reader::{Reader, name};
use super::sides::Sides;
use crate::lines::is_binary;
use crate::three_way::ThreeWay;
use crate::{Entry, PathRemap, Pick, RepoPath, Result, TreeId};

pub(super) struct Tip<'a> {
    reader: &'a Reader<'a>,
    tree: TreeId,
    remaps: &'a [PathRemap],
    files: Mutex<HashMap<RepoPath, Arc<File>>>,
}

struct File {
    entry: Option<Entry>,
    lines: OnceLock<Option<Lines>>,
}

/// The digests of a text file's lines, sorted.
struct Lines(Vec<u64>);

impl Lines {
    fn of(reader: &Reader<'_>, path: &RepoPath, entry: Option<Entry>) -> Result<Option<Self>> {
        let text = reader.content(path, entry)?;
        Ok((entry.is_some() && !is_binary(&text)).then(|| {
            let lines = gix::bstr::ByteSlice::lines(&text[..]);
            let mut lines: Vec<_> = lines.map(|line| hash(line.trim_ascii())).collect();
            lines.sort_unstable();
            Self(lines)
        }))
    }

    fn has(&self, line: u64) -> bool {
        self.0.binary_search(&line).is_ok()
    }
}

impl<'a> Tip<'a> {
    pub(super) fn new(reader: &'a Reader<'a>, tree: TreeId, remaps: &'a [PathRemap]) -> Self {
        Self { reader, tree, remaps, files: Mutex::default() }
    }

    pub(super) fn entry(&self, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.file(path)?.entry)
    }

    /// Whether file `index` of the target lacks a line that `delta` adds, or still has one that
    /// `delta` does away with. A file that is not there proves nothing: it may have been renamed.
    pub(super) fn contradicts(&self, delta: &Delta, index: usize) -> Result<bool> {
        let change = &delta.changes[index];
        let file = self.file(&change.path)?;
        if file.entry.is_none() || file.entry == change.new {
            return Ok(false);
        }
        if file.entry == change.old {
            return Ok(true);
        }
        let [old, new, there] = [change.old, change.new, file.entry].map(name);
        self.reader.recall(&[b"contradicts", &old, &new, &there], || {
            if file.lines.get().is_none() {
                let _ = file.lines.set(Lines::of(self.reader, &change.path, file.entry)?);
            }
            let Some(Some(there)) = file.lines.get() else { return Ok(false) };
            let changed = &delta.file(self.reader, index)?.wordy;
            if changed.iter().any(|(added, line)| *added && !there.has(*line)) {
                return Ok(true);
            }
            let mut still_there =
                changed.iter().filter(|(added, line)| !added && there.has(*line)).peekable();
            if still_there.peek().is_none() {
                return Ok(false);
            }
            let kept = Lines::of(self.reader, &change.path, change.new)?;
            Ok(still_there.any(|(_, line)| !kept.as_ref().is_some_and(|kept| kept.has(*line))))
        })
    }

    /// Whether the target has every edit of `delta`.
    pub(super) fn contains(&self, sides: &Sides<'_>, delta: &Delta) -> Result<bool> {
        Ok(self.seems_to_contain(sides, delta)? && self.git_agrees(delta)?)
    }

    /// The same by reading alone, which takes a guess at what the target has renamed.
    pub(super) fn seems_to_contain(&self, sides: &Sides<'_>, delta: &Delta) -> Result<bool> {
        let mut to_read = Vec::new();
        for (index, change) in delta.changes.iter().enumerate() {
            let mut there = self.entry(&change.path)?;
            if there.is_none() && change.new.is_some() {
                there = sides.last_name_of(&change.path).map_or(Ok(None), |it| self.entry(it))?;
            }
            match (change.old, change.new, there) {
                _ if there == change.new => {}
                (Some(old), Some(new), Some(there)) if there != old => {
                    to_read.push((index, [old, there, new]));
                }
                _ => return Ok(false),
            }
        }
        // The file with the shortest history is the cheapest to rule the commit out with.
        to_read.sort_by_key(|(index, _)| {
            sides.touching.get(&delta.changes[*index].path).map(Vec::len)
        });
        for (index, versions) in to_read {
            if self.contradicts(delta, index)?
                || !self.has_the_edits(&delta.changes[index].path, versions)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_the_edits(&self, path: &RepoPath, versions: [Entry; 3]) -> Result<bool> {
        let [old, there, new] = versions;
        if old.kind != new.kind && there.kind != new.kind {
            return Ok(false);
        }
        let [base, ours, theirs] = versions.map(Some).map(name);
        self.reader.recall(&[b"has the edits", &base, &ours, &theirs], || {
            let [base, ours, theirs] = versions.map(|it| self.reader.content(path, Some(it)));
            let texts = [base?, ours?, theirs?];
            Ok([old.id, there.id].contains(&new.id)
                || (!texts.iter().any(|text| is_binary(text))
                    && ThreeWay::new(&texts[0], &texts[1], &texts[2]).own_edits()[1].is_empty()))
        })
    }

    /// Where the target lacks a file, git's pick must change nothing. Its search for renames is slow.
    pub(super) fn git_agrees(&self, delta: &Delta) -> Result<bool> {
        let mut has_each_file = true;
        for change in &delta.changes {
            has_each_file &= self.entry(&change.path)?.is_some();
        }
        if has_each_file {
            return Ok(true);
        }
        let mut is_whole = true;
        for change in &delta.changes {
            let versions = [change.old, change.new, self.entry(&change.path)?];
            is_whole &= !versions.into_iter().any(|it| self.reader.lacks(&change.path, it));
        }
        let remaps = format!("{:?}", self.remaps);
        let [commit, tree] = [&delta.commit.id.0, &self.tree.0].map(|id| id.as_bytes());
        let changes_nothing = || {
            let pick =
                self.reader.repo.for_trials()?.pick(&delta.commit, self.tree, self.remaps)?;
            Ok(pick == Pick::Clean(self.tree))
        };
        Ok(is_whole
            && self
                .reader
                .recall(&[b"contains", commit, tree, remaps.as_bytes()], changes_nothing)?)
    }

    fn file(&self, path: &RepoPath) -> Result<Arc<File>> {
        let known = || self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = known().get(path) {
            return Ok(Arc::clone(file));
        }
        let file = File { entry: self.reader.repo.entry(self.tree, path)?, lines: OnceLock::new() };
        Ok(Arc::clone(known().entry(path.clone()).or_insert(file.into())))
    }
}

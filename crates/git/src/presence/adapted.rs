//! Copies that someone has adapted to the target, and whose lines therefore differ.
//!
//! They are found by what a backport keeps of its origin, and confirmed by the words that it changes.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;

use super::delta::Delta;
use super::file_delta::{Net, hash};
use super::reader::Reader;
use super::{Evidence, Sides};
use crate::lines::{LineDiff, changed_part, is_binary};
use crate::words::is_in_word;
use crate::{Change, Commit, Result};

/// A smaller change is too easily made twice, under one subject, for two reasons.
const FEWEST_WORDS: usize = 10;

/// The source commits, by what a copy would keep of each.
pub(super) struct Origins<'a> {
    sides: &'a Sides<'a>,
    by_stamp: HashMap<(&'a [u8], i64), Vec<usize>>,
    by_subject: HashMap<&'a [u8], Vec<usize>>,
}

/// Of the words that a source commit adds, and of those that it removes: how many, and how many of
/// them a target commit does too.
#[derive(serde::Serialize, serde::Deserialize)]
struct Words {
    all: [usize; 2],
    shared: [usize; 2],
}

impl<'a> Origins<'a> {
    pub(super) fn new(sides: &'a Sides<'a>) -> Self {
        let mut origins = Self { sides, by_stamp: HashMap::new(), by_subject: HashMap::new() };
        for (index, Delta { commit, .. }) in sides.source.iter().enumerate() {
            origins.by_stamp.entry(stamp(commit)).or_default().push(index);
            origins.by_subject.entry(commit.subject_bytes()).or_default().push(index);
        }
        origins
    }

    /// The source commits with the author, date and subject of `copy`.
    pub(super) fn twins(&self, copy: &Commit) -> Vec<usize> {
        let is_twin = |source: &usize| {
            subjects(copy).any(|it| it == self.sides.source[*source].commit.subject_bytes())
        };
        self.by_stamp.get(&stamp(copy)).into_iter().flatten().copied().filter(is_twin).collect()
    }

    /// The one source commit of which `copy` is an adaptation.
    pub(super) fn of(&self, copy: &Delta) -> Result<Option<(usize, Evidence)>> {
        let source = &self.sides.source;
        let mut twins = Vec::new();
        for twin in self.twins(&copy.commit) {
            let is_akin = self.sides.recall("overlap", [&source[twin], copy], || {
                overlap(self.sides.reader, &source[twin], copy)
            })?;
            if is_akin || self.words(twin, copy)?.are_shared(50) {
                twins.push(twin);
            }
        }
        // Of several with one author, date and subject, nothing says which was copied.
        if !twins.is_empty() {
            return Ok(only(Some(&twins)).map(|twin| (twin, Evidence::Metadata)));
        }
        // A pick keeps its author's date when it is reworded. Two commits that were merely made in
        // one second were also committed in it. Counting the files spares reading a large original.
        if let Some(picked) = only(self.by_stamp.get(&stamp(&copy.commit)))
            && copy.commit.committed > copy.commit.author.seconds()
            && copy.changes.len() * 4 > source[picked].changes.len()
            && self.words(picked, copy)?.are_shared(50)
        {
            return Ok(Some((picked, Evidence::Metadata)));
        }
        if let Some(named) = subjects(&copy.commit).find_map(|it| only(self.by_subject.get(it)))
            && has_most_files_of(copy, &source[named])
            && let words = self.words(named, copy)?
            && words.all.iter().sum::<usize>() >= FEWEST_WORDS
            && words.are_shared(80)
        {
            return Ok(Some((named, Evidence::SameSubject)));
        }
        Ok(None)
    }

    fn words(&self, source: usize, copy: &Delta) -> Result<Words> {
        let original = &self.sides.source[source];
        self.sides.recall("words", [original, copy], || {
            let theirs = changed_words(self.sides.reader, &original.changes)?;
            // What else a larger commit does says nothing about this one, and may be a whole library.
            let names = has_most_files_of(copy, original).then(|| file_names(original));
            let is_compared = |change: &&Change| {
                names.as_ref().is_none_or(|it| it.contains(&change.path.as_path().file_name()))
            };
            let ours = changed_words(self.sides.reader, copy.changes.iter().filter(is_compared))?;
            let mut words = Words { all: [0; 2], shared: [0; 2] };
            theirs.0.iter().for_each(|(_, count)| words.all[usize::from(*count < 0)] += 1);
            let shared = theirs.shared_with(&ours);
            shared.for_each(|(_, count)| words.shared[usize::from(*count < 0)] += 1);
            Ok(words)
        })
    }
}

impl Words {
    /// Two edits of one line remove the same words, so the added ones must agree by themselves too.
    fn are_shared(&self, percent: usize) -> bool {
        let [all, shared] = [self.all, self.shared].map(|counts| counts.iter().sum::<usize>());
        all > 0 && shared * 100 >= all * percent && self.shared[0] * 100 >= self.all[0] * percent
    }
}

fn only(commits: Option<&Vec<usize>>) -> Option<usize> {
    commits.filter(|commits| commits.len() == 1).map(|commits| commits[0])
}

fn stamp(commit: &Commit) -> (&[u8], i64) {
    (&commit.author.0.email, commit.author.seconds())
}

/// The subject, and what is left of it without a prefix such as `[1.2] `.
fn subjects(commit: &Commit) -> impl Iterator<Item = &[u8]> {
    let subject = commit.subject_bytes();
    let starts = (2..subject.len()).filter(|at| matches!(&subject[at - 2..*at], b"] " | b": "));
    std::iter::once(0).chain(starts).map(|start| &subject[start..])
}

/// By name, since folders are often moved.
fn has_most_files_of(copy: &Delta, original: &Delta) -> bool {
    let [ours, theirs] = [copy, original].map(file_names);
    theirs.intersection(&ours).count() * 2 > theirs.len()
}

fn file_names(delta: &Delta) -> HashSet<Option<&OsStr>> {
    delta.changes.iter().map(|it| it.path.as_path().file_name()).collect()
}

/// Over all files. A version such as `1.2.3` is one word.
fn changed_words<'a>(
    reader: &Reader<'_>,
    changes: impl IntoIterator<Item = &'a Change>,
) -> Result<Net> {
    let mut words = Vec::new();
    for change in changes {
        let old = reader.content(&change.path, change.old)?;
        let new = reader.content(&change.path, change.new)?;
        if is_binary(&old) || is_binary(&new) {
            let ids = [(change.old, false), (change.new, true)].into_iter();
            words.extend(ids.filter_map(|(it, added)| Some((hash(it?.id.0.as_bytes()), added))));
            continue;
        }
        let [old, new] = changed_part(&old, &new).1;
        let diff = LineDiff::new(old, new);
        for hunk in &diff.hunks {
            let removed = diff.old[hunk.before.clone()].iter().map(|line| (line, false));
            let added = diff.new[hunk.after.clone()].iter().map(|line| (line, true));
            for (line, is_added) in removed.chain(added) {
                words.extend(words_of(line).map(|word| (hash(word), is_added)));
            }
        }
    }
    Ok(Net::of(words))
}

fn words_of(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut next = 0;
    let is_between = move |byte: &u8| {
        next += 1;
        let is_in_version = *byte == b'.' && line.get(next).is_some_and(u8::is_ascii_digit);
        !is_in_word(byte) && !is_in_version
    };
    line.split(is_between).filter(|word| !word.is_empty())
}

/// Whether both add or remove one same line: in the same file, or in one that only each has.
fn overlap(reader: &Reader<'_>, original: &Delta, copy: &Delta) -> Result<bool> {
    for (index, change) in original.changes.iter().enumerate() {
        if let Some(ours) = copy.file_at(reader, &change.path)?
            && original.file(reader, index)?.lines_shared_with(ours) > 0
        {
            return Ok(true);
        }
    }
    let lines = |delta: &Delta, other: &Delta| -> Result<HashSet<_>> {
        let mut lines = HashSet::new();
        for (index, change) in delta.changes.iter().enumerate() {
            let file = other.position(&change.path).map(|_| change.path.clone());
            lines.extend(delta.file(reader, index)?.wordy.iter().map(|it| (file.clone(), *it)));
        }
        Ok(lines)
    };
    let theirs = lines(original, copy)?;
    let ours = lines(copy, original)?;
    // Across files, a stray common line proves little: most of the smaller change must agree.
    Ok(theirs.intersection(&ours).count() * 2 > theirs.len().min(ours.len()))
}

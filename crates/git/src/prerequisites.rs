//! The earlier commits after which a conflicting one picks cleanly.
//!
//! The search merges file by file in memory. Each conflict adds the latest commit that touched its
//! lines, which may bring conflicts of its own. Real picks then prove the result.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::cache::Bytes;
use crate::lines::{LineDiff, is_binary, touch};
use crate::three_way::ThreeWay;
use crate::{
    Change, CommitId, Entry, PathRemap, Pick, Repo, RepoPath, Result, SourceCommit, TreeId,
};

/// The search gives up beyond this many commits.
const MOST: usize = 24;
/// Versions of one file to look back through. Older changes have mostly been rewritten since.
const LOOK_BACK: usize = 64;

/// How often the search is made again, without the largest commit of its last result.
const OTHER_TRIES: usize = 2;
/// A set dwarfs its commit if it has this many times the lines, and is not small itself.
const DWARFING: usize = 20;
const SMALL_LINES: usize = 500;

/// Earlier commits after which a conflicting one picks cleanly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prerequisites {
    /// Oldest first. It is empty if no such set was found.
    pub commits: Vec<CommitId>,
    /// How many lines they add and remove.
    pub lines: usize,
    /// Whether they are so much larger than the commit that it is better adapted.
    pub dwarf_it: bool,
}

impl Prerequisites {
    /// The commits, if they are worth taking.
    pub fn advised(&self) -> &[CommitId] {
        if self.dwarf_it { &[] } else { &self.commits }
    }
}

/// Indexes into [`Search::commits`].
type Set = BTreeSet<usize>;

struct Search<'a> {
    repo: &'a Repo,
    onto: TreeId,
    remaps: &'a [PathRemap],
    /// Oldest first. The last is the one that conflicts.
    commits: Vec<&'a SourceCommit>,
    /// For each path, the commits that change it.
    history: HashMap<&'a RepoPath, Vec<(usize, &'a Change)>>,
    /// The commits to do without.
    avoided: Set,
}

/// Where the commits of a set first fail on one file.
struct Failure<'a> {
    commit: usize,
    change: &'a Change,
    /// Lines of that commit's old version, unless the file as a whole is at fault.
    lines: Option<Vec<Range<usize>>>,
}

impl Repo {
    /// Some of `earlier` (oldest first) that pick cleanly onto `onto` in turn, and after which
    /// `commit` does. None of them can be left out. Of the sets that are found, it has the fewest lines.
    pub fn proven_prerequisites(
        &self,
        commit: &SourceCommit,
        onto: TreeId,
        earlier: &[&SourceCommit],
        remaps: &[PathRemap],
    ) -> Result<Prerequisites> {
        let commits = [earlier, &[commit]].concat();
        let mut history: HashMap<_, Vec<_>> = HashMap::new();
        for (index, source) in commits.iter().enumerate() {
            for change in &source.changes {
                history.entry(&change.path).or_default().push((index, change));
            }
        }
        let mut search = Search { repo: self, onto, remaps, commits, history, avoided: Set::new() };
        let size = |source: &SourceCommit| -> Result<usize> {
            let stat = self.diff_stat(self.parent_tree(&source.commit)?, source.commit.tree)?;
            Ok(stat.files.iter().map(|file| file.added + file.removed).sum())
        };
        let mut best = Prerequisites::default();
        for _ in 0..=OTHER_TRIES {
            let Some(set) = search.find()? else { break };
            let sizes = set.iter().map(|index| Ok((size(search.commits[*index])?, *index)));
            let sizes: Vec<_> = sizes.collect::<Result<_>>()?;
            let lines = sizes.iter().map(|(lines, _)| lines).sum();
            if best.commits.is_empty() || lines < best.lines {
                let commits = set.iter().map(|index| search.commits[*index].commit.id).collect();
                let dwarf_it = lines > SMALL_LINES && lines > DWARFING * size(commit)?;
                best = Prerequisites { commits, lines, dwarf_it };
            }
            search.avoided.extend(sizes.iter().max().map(|(_, index)| index));
        }
        Ok(best)
    }
}

impl<'a> Search<'a> {
    /// A set of earlier commits, proven by real picks.
    fn find(&self) -> Result<Option<Set>> {
        let Some(mut set) = self.grow()? else { return Ok(None) };
        self.prune(&mut set, |set, without| self.fits(set, without))?;
        if set.len() == 1 || !self.picks_cleanly(&set)? {
            return Ok(None);
        }
        // Git follows renames, and so may do with fewer.
        self.prune(&mut set, |set, _| self.picks_cleanly(set))?;
        set.pop_last();
        Ok(Some(set))
    }

    fn paths(&self, commit: usize) -> impl Iterator<Item = &'a RepoPath> + use<'a> {
        self.commits[commit].changes.iter().map(|change| &change.path)
    }

    fn grow(&self) -> Result<Option<Set>> {
        let last = self.commits.len() - 1;
        let mut set = Set::from([last]);
        let mut open: BTreeSet<_> = self.paths(last).collect();
        while let Some(path) = open.pop_first() {
            let Some(failure) = self.failure(&set, path)? else { continue };
            match self.cause(&set, &failure)? {
                Some(cause) if set.len() <= MOST => {
                    set.insert(cause);
                    open.extend(self.paths(cause));
                }
                // It may be a rename, which only git can see.
                None if failure.lines.is_none() => {}
                _ => return Ok(None),
            }
        }
        Ok(Some(set))
    }

    /// Takes out each commit without which the rest `holds`, until none is left to take.
    fn prune(&self, set: &mut Set, holds: impl Fn(&Set, usize) -> Result<bool>) -> Result<()> {
        let mut size = 0;
        while std::mem::replace(&mut size, set.len()) != set.len() {
            for commit in set.clone().into_iter().rev().skip(1) {
                set.remove(&commit);
                if !holds(set, commit)? {
                    set.insert(commit);
                }
            }
        }
        Ok(())
    }

    /// Whether `set` merges on the files of `commit`.
    fn fits(&self, set: &Set, commit: usize) -> Result<bool> {
        for path in self.paths(commit) {
            if self.failure(set, path)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn picks_cleanly(&self, set: &Set) -> Result<bool> {
        let mut tree = self.onto;
        for index in set {
            match self.repo.pick(&self.commits[*index].commit, tree, self.remaps)? {
                Pick::Clean(picked) => tree = picked,
                Pick::Conflict(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    fn failure(&self, set: &Set, path: &RepoPath) -> Result<Option<Failure<'a>>> {
        let repo = self.repo;
        let mut stored: Option<Entry> =
            repo.entry(self.onto, &PathRemap::apply(self.remaps, path))?;
        let mut merged: Option<Bytes> = None;
        for &(commit, change) in self.history[path].iter().filter(|(index, _)| set.contains(index))
        {
            if merged.is_none() && (stored == change.old || stored == change.new) {
                stored = change.new;
                continue;
            }
            let base = repo.content_or_empty(change.old)?;
            let ours = merged.take().map_or_else(|| repo.content_or_empty(stored), Ok)?;
            if stored.is_some() && change.old.is_some() && ours == base {
                stored = change.new;
                continue;
            }
            if [stored, change.old, change.new].contains(&None) || is_binary(&base) {
                return Ok(Some(Failure { commit, change, lines: None }));
            }
            let theirs = repo.content_or_empty(change.new)?;
            let edits = ThreeWay::new(&base, &ours, &theirs);
            let lines: Vec<_> = edits.meetings().map(|[_, theirs]| theirs.place.clone()).collect();
            merged = lines.is_empty().then(|| edits.merged(|_| None)).flatten().map(Bytes::new);
            if merged.is_none() {
                return Ok(Some(Failure { commit, change, lines: Some(lines) }));
            }
        }
        Ok(None)
    }

    /// The latest commit outside `set` that made the place of `failure` what it is in the source.
    fn cause(&self, set: &Set, failure: &Failure<'_>) -> Result<Option<usize>> {
        let history = self.history[&failure.change.path].iter().rev();
        let mut before = history.filter(|(index, _)| {
            *index < failure.commit && !set.contains(index) && !self.avoided.contains(index)
        });
        let Some(lines) = &failure.lines else {
            let path = PathRemap::apply(self.remaps, &failure.change.path);
            let is_absent = self.repo.entry(self.onto, &path)?.is_none();
            let creator = before.clone().find(|(_, change)| is_absent && change.old.is_none());
            return Ok(creator.or_else(|| before.next()).map(|(index, _)| *index));
        };
        let base = self.repo.content_or_empty(failure.change.old)?;
        for (index, change) in before.take(LOOK_BACK) {
            let old = self.repo.content_or_empty(change.old)?;
            let new = self.repo.content_or_empty(change.new)?;
            let since = LineDiff::new(&new, &base);
            let mut places =
                LineDiff::new(&old, &new).hunks.into_iter().map(|it| since.follow(&it.after));
            if places.any(|place| lines.iter().any(|lines| touch(&place, lines))) {
                return Ok(Some(*index));
            }
        }
        Ok(None)
    }
}

//! Which commits of one branch another already has, under whatever id.
//!
//! A wrong "present" drops a fix without a trace, so every rule here answers "missing" in doubt.

mod adapted;
mod contained;
mod delta;
mod file_delta;
mod left_out;
mod matching;
mod message;
mod reader;
mod sides;
mod stored;
mod tip;
mod undone;
mod verdict;

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::delta::Delta;
use self::reader::{Changed, Reader, WORTH_KEEPING};
use self::sides::Sides;
use self::tip::Tip;
pub use self::verdict::{Evidence, Presence};
use crate::{Change, Commit, CommitId, PathRemap, Repo, RepoPath, Result, TreeId};

/// A commit of the source, and what the target knows of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceCommit {
    /// The commit.
    pub commit: Commit,
    /// What it changes, under the source's paths.
    pub changes: Vec<Change>,
    /// Whether the target has it.
    pub presence: Presence,
    /// The earlier commit of the same range that this one exactly undoes.
    pub reverts: Option<CommitId>,
    /// If it is present, the paths whose change did not come, or only in part.
    pub left_out: Vec<RepoPath>,
    /// A file that this clone lacks. Without it, a commit that seems missing may be present.
    pub unreadable: Option<RepoPath>,
}

impl SourceCommit {
    /// `commit` as one change from `parent`, which need not be a parent of its own.
    pub fn since(
        repo: &Repo,
        parent: CommitId,
        mut commit: Commit,
        presence: Presence,
    ) -> Result<Self> {
        commit.parents = vec![parent];
        let changes = repo.changes_of(&commit)?;
        Ok(Self::new((commit, changes), Finding::of(presence)))
    }

    /// A commit that the target has in its own history.
    pub fn ancestor(commit: Commit) -> Self {
        let presence = Presence::Present { evidence: Evidence::Ancestor, by: commit.id };
        Self::new((commit, Vec::new()), Finding::of(presence))
    }

    fn new((commit, changes): Changed, finding: Finding) -> Self {
        let Finding { presence, reverts, left_out } = finding;
        let left_out = left_out.iter().map(|path| path[..].into()).collect();
        Self { commit, changes, presence, reverts, left_out, unreadable: None }
    }
}

/// What a comparison finds of one commit.
#[derive(Serialize, Deserialize)]
struct Finding {
    presence: Presence,
    reverts: Option<CommitId>,
    left_out: Vec<Vec<u8>>,
}

impl Finding {
    fn of(presence: Presence) -> Self {
        Self { presence, reverts: None, left_out: Vec::new() }
    }
}

/// A whole comparison as it is kept: the number of merges, the commits, and what was found of them.
type Answer = (usize, Vec<CommitId>, Vec<Finding>);

/// The commits that a source has and a target's history lacks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Those that are not merges, oldest first.
    pub commits: Vec<SourceCommit>,
    /// How many are merges.
    pub merges: usize,
}

/// How to compare two branches.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompareOptions {
    /// Paths that the target has under other names.
    pub remaps: Vec<PathRemap>,
    /// Another branch whose commits count as the target's.
    pub also_target: Option<CommitId>,
    /// If only these commits are asked about, the answer may leave others out, which is quicker.
    pub only: Vec<CommitId>,
}

impl Repo {
    /// Finds, for each commit that `source` has and `target` lacks, whether its change is there
    /// all the same. It keeps what it has read in the git folder, to be quicker the next time.
    pub fn compare(
        &self,
        source: CommitId,
        target: CommitId,
        options: &CompareOptions,
    ) -> Result<Comparison> {
        let targets: Vec<_> = options.also_target.into_iter().chain([target]).collect();
        let reader = Reader::new(self);
        let remaps = format!("{:?}", options.remaps);
        let question = stored::key(&[format!("{source} {targets:?} {remaps}").as_bytes()]);
        if options.only.is_empty()
            && let Some((merges, ids, findings)) = reader.answers.get::<Answer>(question)
        {
            let commits = reader.commits(&ids)?.into_iter().zip(findings);
            let commits = commits.map(|(changed, finding)| SourceCommit::new(changed, finding));
            return Ok(Comparison { commits: commits.collect(), merges });
        }

        let span = self.span(&targets, source)?;
        // Only a range that runs back to the start of its history can lack a merge base.
        if self.is_shallow() || span.has_a_root() {
            self.merge_base(source, target)?;
        }
        let (source_merges, all): (Vec<_>, Vec<_>) =
            span.in_order().into_iter().partition(|id| span.is_merge(*id));
        let is_narrow =
            !options.only.is_empty() && !options.only.iter().any(|id| span.is_merge(*id));
        let asked = all.iter().filter(|id| !is_narrow || options.only.contains(id));
        let deltas = |ids: &[CommitId]| -> Result<Vec<_>> {
            Ok(reader.commits(ids)?.into_iter().map(|it| Delta::new(it, &options.remaps)).collect())
        };
        let mut sides = Sides {
            reader: &reader,
            remaps: remaps.as_bytes(),
            source: deltas(&asked.copied().collect::<Vec<_>>())?,
            source_merges,
            target: Vec::new(),
            target_merges: Vec::new(),
            touching: HashMap::new(),
        };
        // Hiding the source itself would walk all of it again.
        read_targets(&mut sides, &targets, span.boundary())?;

        let tip = Tip::new(&reader, self.tree_of(target)?, &options.remaps);
        let source_tree = self.tree_of(source)?;
        let mut findings = judge(&sides, &tip, source_tree)?;
        // Other source commits can only take a copy away from these, and not one that names them.
        let is_sure = |it: &Finding| {
            use Presence::{Missing, Present};
            matches!(it.presence, Missing | Present { evidence: Evidence::Trailer, .. })
        };
        if is_narrow && !findings.iter().all(is_sure) {
            sides.source = deltas(&all)?;
            findings = judge(&sides, &tip, source_tree)?;
        }
        let merges = sides.source_merges.len();
        if findings.len() == all.len() && all.len() >= WORTH_KEEPING {
            reader.answers.put(question, &(merges, &all, &findings));
        }
        reader.save();

        let unreadable = unreadable(&sides, &tip)?;
        let commits = sides.source.into_iter().zip(findings).zip(unreadable);
        let commits = commits.map(|((delta, finding), unreadable)| SourceCommit {
            unreadable: unreadable.filter(|_| !finding.presence.is_present()),
            ..SourceCommit::new((delta.commit, delta.original.unwrap_or(delta.changes)), finding)
        });
        Ok(Comparison { commits: commits.collect(), merges })
    }
}

fn read_targets(sides: &mut Sides<'_>, tips: &[CommitId], mut hidden: Vec<CommitId>) -> Result<()> {
    for &tip in tips {
        let span = sides.reader.repo.span(&hidden, tip)?;
        let order = span.in_order();
        let mut merged = span.sides_of_merges(&order);
        for (commit, changes) in sides.reader.commits(&order)? {
            if let Some(own) = merged.remove(&commit.id) {
                sides.target_merges.push((commit, own));
                continue;
            }
            for change in &changes {
                sides.touching.entry(change.path.clone()).or_default().push(sides.target.len());
            }
            sides.target.push(Delta::new((commit, changes), &[]));
        }
        hidden.push(tip);
    }
    Ok(())
}

fn judge(sides: &Sides<'_>, tip: &Tip<'_>, source: TreeId) -> Result<Vec<Finding>> {
    let mut matches = matching::find(sides)?;
    let mut presence = undone::settle(sides, &mut matches, tip)?;
    contained::find(sides, &mut presence, tip)?;
    let mut copies = vec![Vec::new(); presence.len()];
    matches.iter().for_each(|found| copies[found.source].push(found));
    let reverts = undone::within_source(sides)?;
    let finding = |index: usize| {
        let mut finding = Finding { reverts: reverts[index], ..Finding::of(presence[index]) };
        if !copies[index].is_empty() {
            let paths = left_out::find(sides, &sides.source[index], &copies[index], tip, source)?;
            finding.left_out = paths.into_iter().map(|path| path.0.into()).collect();
        }
        Ok(finding)
    };
    (0..presence.len()).into_par_iter().map(finding).collect()
}

/// For each source commit, a file of which this clone lacks its version, or one of the target's.
fn unreadable(sides: &Sides<'_>, tip: &Tip<'_>) -> Result<Vec<Option<RepoPath>>> {
    let absent = sides.reader.absent().clone();
    let is_absent =
        |entry: Option<crate::Entry>| entry.is_some_and(|it| absent.contains_key(&it.id));
    let lacks_a_version = |change: &&Change| is_absent(change.old) || is_absent(change.new);
    let changes = sides.target.iter().flat_map(|delta| &delta.changes);
    let mut of_target: HashSet<_> = changes.filter(lacks_a_version).map(|it| &it.path).collect();
    for path in absent.values() {
        of_target.extend(is_absent(tip.entry(path)?).then_some(path));
    }
    let path = |delta: &Delta| {
        let mut changes = delta.changes.iter();
        Some(changes.find(|it| lacks_a_version(it) || of_target.contains(&it.path))?.path.clone())
    };
    Ok(sides.source.iter().map(path).collect())
}

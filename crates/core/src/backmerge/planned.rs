//! What a plan holds, for the modules that carry it out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use px_git::{
    BranchName, CommitId, PathRemap, Prerequisites, Repo, RepoPath, SourceCommit, TreeId,
};

use super::memory::{Memory, Verdicts};
use super::{Config, Decided, Decision, Options, Reason, Steering, Unknown, select};
use crate::{Context, Result};

#[derive(Clone)]
pub(super) struct Planned {
    pub(super) context: Context,
    pub(super) repo: Repo,
    pub(super) options: Options,
    pub(super) config: Config,
    pub(super) source_ref: String,
    pub(super) target_ref: String,
    /// The target without the name of its remote.
    pub(super) target_name: String,
    pub(super) source: CommitId,
    pub(super) target: CommitId,
    pub(super) work_branch: BranchName,
    /// Where the work branch is now.
    pub(super) found: Option<CommitId>,
    /// What the first new commit goes on.
    pub(super) start: CommitId,
    /// Every non-merge commit in range, chosen or not.
    pub(super) commits: Arc<[SourceCommit]>,
    pub(super) chosen: Vec<usize>,
    pub(super) left_out: HashMap<CommitId, Decided>,
    /// Those that the user wants carried, whatever git or a rule says.
    pub(super) included: HashSet<CommitId>,
    pub(super) steering: Option<Steering>,
    pub(super) memory: Memory,
    /// What triage has said under this run's policy.
    pub(super) verdicts: Verdicts,
    pub(super) merges: usize,
}

impl Planned {
    pub(super) fn gates(&self) -> impl Iterator<Item = &String> {
        self.config.verify_commands.iter().chain(&self.options.verify)
    }

    pub(super) fn settle_left_out(&mut self) -> Result<()> {
        let sources: Vec<_> = self.chosen.iter().map(|index| &self.commits[*index]).collect();
        self.left_out = select::left_out(&sources, &self.config.skip, &self.memory, &self.options)?;
        for source in sources.into_iter().filter(|source| !source.presence.is_present()) {
            if let Some(verdict) = self.verdicts.get(&source.commit.id).filter(|it| !it.carry) {
                let decided = Decided::new(source, Decision::Skip).because(
                    Decision::Skip,
                    Reason::Triage,
                    verdict.reason.clone(),
                );
                self.left_out.entry(source.commit.id).or_insert(decided);
            }
        }
        for commit in &self.included {
            self.left_out.remove(commit);
        }
        Ok(())
    }

    pub(super) fn needs_work(&self, source: &SourceCommit) -> bool {
        let id = &source.commit.id;
        self.included.contains(id)
            || !(source.presence.is_present() || self.left_out.contains_key(id))
    }

    pub(super) fn subject_template(&self) -> Option<&str> {
        self.options.subject.as_deref().or(self.config.subject_template.as_deref())
    }

    /// The commits before `index` that the target lacks, apart from those `carried`.
    pub(super) fn missing_before(
        &self,
        index: usize,
        carried: &HashSet<CommitId>,
    ) -> Vec<&SourceCommit> {
        let is_missing = |other: &&SourceCommit| {
            !other.presence.is_present() && !carried.contains(&other.commit.id)
        };
        self.commits[..index].iter().filter(is_missing).collect()
    }

    /// Those of them after which commit `index` picks cleanly onto `tree`, which `trials` has.
    pub(super) fn prerequisites(
        &self,
        trials: &Repo,
        index: usize,
        tree: TreeId,
        carried: &HashSet<CommitId>,
    ) -> Result<Prerequisites> {
        let earlier = self.missing_before(index, carried);
        let remaps = self.config.remaps();
        match trials.proven_prerequisites(&self.commits[index], tree, &earlier, &remaps) {
            Err(_) if earlier.iter().any(|it| self.absent_file(it, tree).is_some()) => {
                Ok(Prerequisites::default())
            }
            found => Ok(found?),
        }
    }

    /// A file that a pick of `source` onto `tree` would need, and that this clone lacks.
    pub(super) fn absent_file(&self, source: &SourceCommit, tree: TreeId) -> Option<Unknown> {
        let remaps = self.config.remaps();
        let absent = source.changes.iter().find(|change| {
            let there =
                self.repo.entry(tree, &PathRemap::apply(&remaps, &change.path)).ok().flatten();
            [change.old, change.new, there].into_iter().flatten().any(|it| !self.repo.has_file(it))
        });
        absent.map(|change| self.unknown(&change.path))
    }

    pub(super) fn unknown(&self, path: &RepoPath) -> Unknown {
        Unknown { path: path.clone(), remedy: self.repo.remedy_for_absent_files() }
    }

    /// The limit counts commits that need work, so that the same command makes progress each time,
    /// and those that were `worked_on` before an interruption.
    pub(super) fn within_limit(&self, worked_on: impl Fn(CommitId) -> bool) -> &[usize] {
        let costly = (0..self.chosen.len()).filter(|position| {
            let source = &self.commits[self.chosen[*position]];
            self.needs_work(source) || worked_on(source.commit.id)
        });
        let beyond = self.options.limit.and_then(|limit| { costly }.nth(limit));
        &self.chosen[..beyond.unwrap_or(self.chosen.len())]
    }
}

//! What a plan holds, for the modules that carry it out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use px_git::{BranchName, CommitId, Conflict, Repo, SourceCommit};

use super::memory::Memory;
use super::{Config, Decided, Options, Steering, select};
use crate::{Context, Result};

#[derive(Clone)]
pub(super) struct Planned {
    pub(super) context: Context,
    pub(super) repo: Repo,
    pub(super) options: Options,
    pub(super) config: Config,
    pub(super) source_ref: String,
    pub(super) target_ref: String,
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
    pub(super) merges: usize,
}

impl Planned {
    pub(super) fn gates(&self) -> impl Iterator<Item = &String> {
        self.config.verify_commands.iter().chain(&self.options.verify)
    }

    pub(super) fn settle_left_out(&mut self) -> Result<()> {
        let sources: Vec<_> = self.chosen.iter().map(|index| &self.commits[*index]).collect();
        self.left_out = select::left_out(&sources, &self.config.skip, &self.memory, &self.options)?;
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

    /// The earlier commits that commit `index` probably needs, apart from those `carried`.
    pub(super) fn prerequisites(
        &self,
        index: usize,
        conflict: &Conflict,
        carried: &HashSet<CommitId>,
    ) -> Result<Vec<CommitId>> {
        let is_missing = |other: &&SourceCommit| {
            !other.presence.is_present() && !carried.contains(&other.commit.id)
        };
        let earlier: Vec<_> = self.commits[..index].iter().filter(is_missing).collect();
        Ok(self.repo.prerequisites(&self.commits[index].commit, conflict, &earlier)?)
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

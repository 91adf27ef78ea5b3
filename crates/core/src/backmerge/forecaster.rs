//! How git's picks would go, found before any model is paid.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use px_git::{CommitId, Glance, PathRemap, Pick, Repo, RepoPath, SourceCommit, TreeId};

use super::planned::Planned;
use super::{Forecast, Plan};
use crate::Result;

/// The tree of a clean pick, or the files in conflict.
type Outcome = std::result::Result<TreeId, Vec<RepoPath>>;

/// Makes forecasts. It and its clones remember their picks, so a changed plan costs little.
#[derive(Clone, Debug, Default)]
pub struct Forecaster(Arc<Mutex<Known>>);

#[derive(Debug, Default)]
struct Known {
    /// It holds the trees of the picks.
    trials: Option<Repo>,
    picks: HashMap<(CommitId, TreeId), Outcome>,
}

impl Forecaster {
    /// Reports on each commit that `plan` would carry, oldest first. It writes nothing to the repository.
    pub fn forecast(&self, plan: &Plan, report: impl FnMut(CommitId, Forecast)) -> Result<()> {
        self.walk(&plan.0, true, report)
    }

    /// Like [`Self::forecast`], but with no prerequisites, which take most of the time.
    pub fn outline(&self, plan: &Plan, report: impl FnMut(CommitId, Forecast)) -> Result<()> {
        self.walk(&plan.0, false, report)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn walk(
        &self,
        plan: &Planned,
        proves: bool,
        mut report: impl FnMut(CommitId, Forecast),
    ) -> Result<()> {
        let trials = self.known().trials.get_or_insert(plan.trials()?.clone()).clone();
        let remaps = plan.config.remaps();
        let mut tree = plan.repo.tree_of(plan.start)?;
        let mut carried = HashSet::new();
        for &index in plan.within_limit(|_| false) {
            plan.context.check_cancelled()?;
            let source = &plan.commits[index];
            let id = source.commit.id;
            if !plan.needs_work(source) {
                continue;
            }
            let known = self.known().picks.get(&(id, tree)).cloned();
            let outcome = known.map_or_else(|| try_pick(&trials, source, tree, &remaps), Ok)?;
            self.known().picks.insert((id, tree), outcome.clone());
            let forecast = match outcome {
                Ok(picked) => {
                    carried.insert(id);
                    let is_empty = std::mem::replace(&mut tree, picked) == picked;
                    if is_empty { Forecast::Empty } else { Forecast::Clean }
                }
                Err(files) if proves => Forecast::Conflict {
                    files,
                    prerequisites: plan.prerequisites(&trials, index, tree, &carried)?,
                },
                Err(files) => Forecast::Conflict { files, prerequisites: Vec::new() },
            };
            report(id, forecast);
        }
        Ok(())
    }
}

fn try_pick(
    trials: &Repo,
    source: &SourceCommit,
    onto: TreeId,
    remaps: &[PathRemap],
) -> Result<Outcome> {
    if let Glance::Conflict(files) = trials.glance(&source.changes, onto, remaps)? {
        return Ok(Err(files));
    }
    Ok(match trials.pick(&source.commit, onto, remaps)? {
        Pick::Clean(tree) => Ok(tree),
        Pick::Conflict(conflict) => Err(conflict.paths()),
    })
}

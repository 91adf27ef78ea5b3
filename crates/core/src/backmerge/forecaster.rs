//! How git's picks would go, found before any model is paid.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use px_git::{CommitId, Glance, PathRemap, Pick, Repo, RepoPath, SourceCommit, TreeId};
use rayon::prelude::*;

use super::planned::Planned;
use super::{Forecast, Plan};
use crate::Result;

/// How many commits are worked on between two reports.
const AT_ONCE: usize = 32;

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

/// A commit's forecast, with no prerequisites yet.
struct Outlined {
    index: usize,
    onto: TreeId,
    forecast: Forecast,
}

impl Forecaster {
    /// Reports on each commit that `plan` would carry, oldest first. It writes nothing to the repository.
    pub fn forecast(&self, plan: &Plan, mut report: impl FnMut(CommitId, Forecast)) -> Result<()> {
        let plan = &plan.0;
        let trials = self.trials(plan)?;
        let id = |outlined: &Outlined| plan.commits[outlined.index].commit.id;
        let mut all = Vec::new();
        self.walk(plan, |outlined| all.push(outlined))?;
        let is_clean = |it: &&Outlined| !matches!(it.forecast, Forecast::Conflict { .. });
        let carried = all.iter().filter(is_clean).map(id).collect();
        for some in all.chunks_mut(AT_ONCE) {
            some.par_iter_mut().try_for_each(|Outlined { index, onto, forecast }| {
                if let Forecast::Conflict { prerequisites, .. } = forecast
                    && plan.absent_file(&plan.commits[*index], *onto).is_none()
                {
                    *prerequisites = plan.prerequisites(&trials, *index, *onto, &carried)?;
                }
                plan.context.check_cancelled()
            })?;
            some.iter().for_each(|outlined| report(id(outlined), outlined.forecast.clone()));
        }
        Ok(())
    }

    /// Like [`Self::forecast`], but with no prerequisites, which take much of the time.
    pub fn outline(&self, plan: &Plan, mut report: impl FnMut(CommitId, Forecast)) -> Result<()> {
        self.walk(&plan.0, |it| report(plan.0.commits[it.index].commit.id, it.forecast))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn trials(&self, plan: &Planned) -> Result<Repo> {
        Ok(self.known().trials.get_or_insert(plan.repo.for_trials()?.clone()).clone())
    }

    fn walk(&self, plan: &Planned, mut report: impl FnMut(Outlined)) -> Result<()> {
        let trials = self.trials(plan)?;
        let remaps = plan.config.remaps();
        let outcome = |index: usize, onto| -> Result<Outcome> {
            let source = &plan.commits[index];
            let key = (source.commit.id, onto);
            if let Some(known) = self.known().picks.get(&key) {
                return Ok(known.clone());
            }
            let outcome = try_pick(&trials, source, onto, &remaps).or_else(|error| {
                plan.absent_file(source, onto).map(|absent| Err(vec![absent.path])).ok_or(error)
            })?;
            self.known().picks.insert(key, outcome.clone());
            Ok(outcome)
        };
        let mut onto = plan.repo.tree_of(plan.start)?;
        let mut open = plan.within_limit(|_| false).to_vec();
        open.retain(|index| plan.needs_work(&plan.commits[*index]));
        let mut open = &open[..];
        while !open.is_empty() {
            plan.context.check_cancelled()?;
            // A conflict leaves the tree as it is, so all up to the next clean pick are tried side by side.
            let next = AtomicUsize::new(0);
            let last = AtomicUsize::new(open.len().min(AT_ONCE) - 1);
            rayon::broadcast(|_| {
                while let position = next.fetch_add(1, Relaxed)
                    && position <= last.load(Relaxed)
                {
                    if !matches!(outcome(open[position], onto), Ok(Err(_))) {
                        last.fetch_min(position, Relaxed);
                    }
                }
            });
            let tried;
            (tried, open) = open.split_at(last.into_inner() + 1);
            for &index in tried {
                let before = onto;
                let forecast = match outcome(index, onto)? {
                    Ok(picked) if picked == onto => Forecast::Empty,
                    Ok(picked) => {
                        onto = picked;
                        Forecast::Clean
                    }
                    Err(files) => Forecast::Conflict { files, prerequisites: Default::default() },
                };
                report(Outlined { index, onto: before, forecast });
            }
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

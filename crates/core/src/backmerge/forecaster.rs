//! How git's picks would go, found before any model is paid.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use px_git::{CommitId, Pick, TreeId};

use super::{Forecast, Plan};
use crate::Result;

/// Makes forecasts. It and its clones remember their picks, so a changed plan costs little.
#[derive(Clone, Debug, Default)]
pub struct Forecaster(Arc<Mutex<HashMap<(CommitId, TreeId), Pick>>>);

impl Forecaster {
    /// Reports on each commit that `plan` would carry, oldest first. It moves no ref.
    pub fn forecast(&self, plan: &Plan, mut report: impl FnMut(CommitId, Forecast)) -> Result<()> {
        let plan = &plan.0;
        let remaps = plan.config.remaps();
        let mut tree = plan.repo.tree_of(plan.start)?;
        let picks = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut carried = HashSet::new();
        for &index in plan.within_limit(|_| false) {
            plan.context.check_cancelled()?;
            let source = &plan.commits[index];
            let id = source.commit.id;
            if !plan.needs_work(source) {
                continue;
            }
            let known = picks().get(&(id, tree)).cloned();
            let pick = known.map_or_else(|| plan.repo.pick(&source.commit, tree, &remaps), Ok)?;
            picks().insert((id, tree), pick.clone());
            let forecast = match pick {
                Pick::Clean(picked) => {
                    carried.insert(id);
                    let is_empty = std::mem::replace(&mut tree, picked) == picked;
                    if is_empty { Forecast::Empty } else { Forecast::Clean }
                }
                Pick::Conflict(conflict) => Forecast::Conflict {
                    files: conflict.paths(),
                    prerequisites: plan.prerequisites(index, &conflict, &carried)?,
                },
            };
            report(id, forecast);
        }
        Ok(())
    }
}

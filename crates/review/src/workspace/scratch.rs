//! Throwaway checkouts. One is made when first needed, reused, and removed at the end.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use px_agents::store::{FileError, Lock};
use px_git::{Checkout, CommitId, Repo, RepoPath};
use rayon::prelude::*;

use super::base_runs::BaseRuns;
use super::build_products::BuildProducts;
use super::leftovers::Leftovers;
use super::products::Products;
use super::{copying, saved_work};
use crate::model::Result;

/// Gates that are quicker build nothing that is worth keeping.
const WORTH_KEEPING: Duration = Duration::from_secs(2);
/// How many checkouts of one repository keep what gates have built.
const KEPT_BUILDS: u32 = 4;

/// What a checkout is for. The kinds are never mixed, so that nothing a reviewer writes, not even
/// an ignored file, can reach a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// A read-only step. It has a repository of its own, so it cannot even move a branch.
    Reading,
    /// Write steps. Ignored files stay, so that build caches do.
    Building,
    /// Gates alone, where not even an ignored file of an agent's may reach them.
    Gating,
}

impl Purpose {
    fn word(self) -> &'static str {
        match self {
            Self::Reading => "read",
            Self::Building => "build",
            Self::Gating => "gate",
        }
    }
}

/// The throwaway checkouts of one process. They go when the last clone of this is dropped.
#[derive(Clone, Debug)]
pub struct Scratch(Arc<Pool>);

#[derive(Debug)]
struct Pool {
    repo: Repo,
    home: PathBuf,
    root: PathBuf,
    idle: Mutex<Vec<Slot>>,
    base_runs: BaseRuns,
}

#[derive(Debug)]
struct Slot {
    purpose: Purpose,
    checkout: Checkout,
    prepared: bool,
    /// The ignored files that its preparation made.
    products: HashSet<RepoPath>,
    leftovers: Leftovers,
    /// The digest of its preparation, if what gates build in it may be kept.
    keeps_builds_for: Option<u64>,
    /// For how long it has been used.
    use_so_far: Duration,
    number: u32,
    _lock: Lock,
}

/// The use of one throwaway checkout.
#[derive(Debug)]
pub struct Lease {
    slot: Option<Slot>,
    checkout: Checkout,
    purpose: Purpose,
    pool: Scratch,
    is_spoiled: bool,
    since: Instant,
}

impl Scratch {
    /// Keeps checkouts under the operator's folder `home`. Inside the repository, build tools
    /// would find the user's own files by looking upwards.
    pub fn new(repo: &Repo, home: &Path) -> Self {
        let root =
            home.join("checkouts").join(format!("{:016x}", px_agents::digest(repo.common_dir())));
        Self(Arc::new(Pool {
            repo: repo.clone(),
            home: home.to_owned(),
            root,
            idle: Mutex::default(),
            base_runs: BaseRuns::default(),
        }))
    }

    /// A checkout of exactly `commit`, on no branch.
    pub fn lease(&self, purpose: Purpose, commit: CommitId) -> Result<Lease> {
        let idle = {
            let mut idle = self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
            idle.iter().position(|slot| slot.purpose == purpose).map(|index| idle.remove(index))
        };
        // One that an agent has wrecked is left for the sweep.
        let reusable = |slot: &Slot| {
            slot.checkout.is_intact()
                && !slot.checkout.has_private_repo()
                && slot.checkout.discard_and_detach(commit).is_ok()
                && (purpose != Purpose::Reading || slot.discard_ignored().is_ok())
        };
        let slot = match idle.filter(reusable) {
            Some(slot) => slot,
            None => self.0.new_slot(purpose, commit)?,
        };
        Ok(Lease {
            checkout: slot.checkout.clone(),
            slot: Some(slot),
            purpose,
            pool: self.clone(),
            is_spoiled: false,
            since: Instant::now(),
        })
    }

    pub(super) fn products(&self) -> Products {
        Products(self.0.home.join("set-ups").join(self.0.root.file_name().unwrap_or_default()))
    }

    /// The folder for the locks that all of the user's repositories share.
    pub(crate) fn locks(&self) -> PathBuf {
        self.0.home.join("locks")
    }

    pub(crate) fn base_runs(&self) -> &BaseRuns {
        &self.0.base_runs
    }

    /// Makes sure that the next lease for `purpose` gets a new checkout.
    pub(super) fn discard_idle(&self, purpose: Purpose) {
        let mut idle = self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
        idle.retain(|slot| slot.purpose != purpose);
    }

    /// Removes the checkouts that no living process holds, after saving the work in them.
    pub fn sweep(&self) {
        self.0.sweep();
    }

    /// Removes what gates have built for later ones to start from.
    pub(crate) fn discard_build_products(&self) {
        for lock in self.0.locks() {
            copying::remove(&BuildProducts::folder(&lock));
        }
        self.0.sweep();
    }
}

impl Slot {
    fn keep_builds(self, repo: &Repo) -> Result<()> {
        let is_worth_it = self.use_so_far >= WORTH_KEEPING && self.number <= KEPT_BUILDS;
        let Some(preparation) = self.keeps_builds_for.filter(|_| is_worth_it) else {
            return Ok(());
        };
        let mut entries = self.checkout.ignored_entries()?;
        entries.retain(|it| !self.products.contains(it) && !it.as_path().ends_with("__pycache__"));
        BuildProducts { preparation, leftovers: self.leftovers, entries }.keep(repo, &self.checkout)
    }

    /// Deletes the ignored files that are not its products.
    fn discard_ignored(&self) -> px_git::Result<()> {
        if self.products.is_empty() {
            return self.checkout.discard_ignored();
        }
        for path in self.checkout.ignored_entries()?.iter().filter(|it| !self.products.contains(it))
        {
            copying::remove(&self.checkout.path().join(path.as_path()));
        }
        Ok(())
    }
}

impl Pool {
    fn new_slot(&self, purpose: Purpose, commit: CommitId) -> Result<Slot> {
        let mut number = 0;
        loop {
            number += 1;
            let name = format!("px-{}-{number}", purpose.word());
            let Some(lock) = Lock::attempt(&self.root.join(format!("{name}.lock")))? else {
                continue;
            };
            let path = self.root.canonicalize().map_err(FileError::io(&self.root))?.join(name);
            // What a killed process left may still be written to by its last git command.
            if self.remove(&path).is_ok() || number > 100 {
                let checkout = match purpose {
                    Purpose::Reading => {
                        let git_dir = path.with_extension("git");
                        self.repo.add_isolated_checkout(&path, &git_dir, commit)?
                    }
                    _ => self.repo.add_untrusted_worktree(&path, None, commit)?,
                };
                return Ok(Slot {
                    purpose,
                    checkout,
                    prepared: false,
                    products: HashSet::new(),
                    leftovers: Leftovers::default(),
                    keeps_builds_for: None,
                    use_so_far: Duration::ZERO,
                    number,
                    _lock: lock,
                });
            }
        }
    }

    fn remove(&self, path: &Path) -> Result<()> {
        saved_work::salvage(&self.repo.checkout(path))?;
        let is_empty = path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        if !(is_empty && BuildProducts::are_kept_for(path)) {
            for folder in [path, &path.with_extension("git"), &BuildProducts::folder(path)] {
                px_os::remove_all(folder).map_err(FileError::io(folder))?;
            }
        }
        Ok(self.repo.forget_worktree(path)?)
    }

    /// Each checkout has one.
    fn locks(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.root.canonicalize().and_then(std::fs::read_dir).into_iter().flatten();
        let paths = entries.flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "lock"))
    }

    fn sweep(&self) {
        self.locks().collect::<Vec<_>>().into_par_iter().for_each(|lock| {
            if let Ok(Some(_held)) = Lock::attempt(&lock) {
                // The next sweep tries again.
                let _ = self.remove(&lock.with_extension(""));
            }
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for slot in self.idle.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
            if let Err(error) = slot.keep_builds(&self.repo) {
                tracing::debug!(%error, "the next gate builds everything again");
            }
        }
        self.sweep();
        px_agents::sandbox::discard_unused_homes(&self.home);
    }
}

impl Lease {
    /// The checkout.
    pub fn checkout(&self) -> &Checkout {
        &self.checkout
    }

    pub(super) fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub(crate) fn is_prepared(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.prepared)
    }

    pub(super) fn mark_prepared(&mut self) -> Result<()> {
        if let Some(slot) = &mut self.slot {
            slot.prepared = true;
            if slot.purpose != Purpose::Building {
                slot.products = slot.checkout.ignored_entries()?.into_iter().collect();
            }
        }
        Ok(())
    }

    /// Whose code has run in it.
    pub(super) fn leftovers(&mut self) -> Option<&mut Leftovers> {
        self.slot.as_mut().map(|slot| &mut slot.leftovers)
    }

    /// Has what gates build in it kept for checkouts with the same `preparation`. If it has started
    /// from such products, they stay however quick its gates are.
    pub(super) fn keep_builds(&mut self, preparation: u64, has_some: bool) {
        if let Some(slot) = &mut self.slot {
            slot.keeps_builds_for = Some(preparation);
            slot.use_so_far += WORTH_KEEPING * u32::from(has_some);
        }
    }

    /// Makes sure that no later lease gets this checkout. It is removed when this is dropped.
    pub(super) fn spoil(&mut self) {
        self.is_spoiled = true;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.is_spoiled {
            // The next sweep tries again.
            let _ = self.pool.0.remove(self.checkout.path());
            return;
        }
        // One whose work cannot be saved now is not used again, and the next sweep tries once more.
        if saved_work::salvage(&self.checkout).is_ok() {
            let mut idle = self.pool.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
            self.slot.iter_mut().for_each(|slot| slot.use_so_far += self.since.elapsed());
            idle.extend(self.slot.take());
        }
    }
}

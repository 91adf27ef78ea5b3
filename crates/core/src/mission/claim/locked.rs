//! A mission that this process has locked.

use std::ops::{Deref, DerefMut};

use px_agents::store::Lock;
use px_agents::{Launcher, Step};
use px_git::CommitId;
use px_review::{AgentStep, Change, History, landings};

use super::view::MissionView;
use super::{bookkeeping, interrupt};
use crate::mission::project::{Options, Repository, log, spending, stats};
use crate::mission::record::{LEDGER, Progress, Record, stored};
use crate::{Error, Result};

/// The guard of a mission's lock. It alone saves the mission, and gives it to the loop.
pub(crate) struct Claim {
    mission: MissionView,
    pub(crate) options: Options,
    _lock: Lock,
}

impl Deref for Claim {
    type Target = MissionView;

    fn deref(&self) -> &MissionView {
        &self.mission
    }
}

impl DerefMut for Claim {
    fn deref_mut(&mut self) -> &mut MissionView {
        &mut self.mission
    }
}

impl Claim {
    /// Takes the mission, so that no other px process can work on it.
    pub(crate) fn take(project: &Repository, record: Record, options: &Options) -> Result<Self> {
        px_review::PathSet::new(&options.allow)?;
        let records = project.records_of(&record.slug);
        let lock = records.claim(&record.slug)?;
        interrupt::forget(&records)?;
        spending::end_abandoned(&records)?;
        // Another process may have moved it on since it was read, or taken its name.
        let mut record = match project.record(&record.slug)? {
            Some(stored) if stored.request != record.request && stored.task_file.is_none() => {
                return Err(Error::Busy(record.slug.to_string()));
            }
            Some(Record { progress: Progress { landing: Some(landing), .. }, .. })
                if record.progress.reopens == Some(landing.commit) =>
            {
                record
            }
            stored => stored.unwrap_or(record),
        };
        // It is new, or comes from the keys that the next save of `state.json` leaves out.
        if records.load::<History>(LEDGER)?.unwrap_or_default() != record.history {
            records.save(LEDGER, &record.history)?;
        }
        let expected = project.worktree_path(record.slug.as_str());
        match project.repo.reconnect_worktree(&record.worktree, &expected)? {
            Some(found) => record.worktree = found,
            // The repository may have been moved, and then its old place is none of px's.
            None if !record.worktree.exists() => record.worktree = expected,
            None => {}
        }
        let checkout = project.repo.checkout(&record.worktree);
        checkout.clear_abandoned_locks()?;
        for name in checkout.end_abandoned_private_repo(&project.context.now())?.set_aside {
            project.context.warn(format!("the stash of a step that was cut off is kept as {name}"));
        }
        landings::recover(&project.repo, &record.branch)?;

        if record.progress.landing.is_some() {
            // The leader of a batch may be landing what a killed process left in the queue.
            drop(landings::exclude(&project.repo)?);
        }
        let mut mission = MissionView::of(project, record)?;
        mission
            .author_worktree()
            .restore(&project.repo, &mission.project.context.loop_observer())?;
        mission.ledger =
            records.keep(LEDGER, mission.ledger.clone(), mission.record.history.clone());
        let allowed = &mut mission.record.progress.allowed;
        allowed.extend(options.allow.iter().cloned());
        allowed.sort();
        allowed.dedup();
        let context = &mut mission.project.context;
        context.host.meter = context.host.meter.for_a_change();
        context.observer = log::recording(context, &records);
        context.observer = spending::recording(context, &records);
        context.observer = stats::recording(context, project, &mission.record.slug);
        Ok(Self { mission, options: options.clone(), _lock: lock })
    }

    pub(crate) fn save(&self) -> Result<()> {
        self.record.save(&self.records)
    }

    /// Fails unless each of `steps` has an agent, and gives the launcher.
    pub(crate) fn launcher_for(&self, steps: &[Step]) -> Result<Launcher> {
        self.options.launcher_for(&self.project, steps)
    }

    /// Its change in the loop, under the settings that its base has now. Fails unless each of
    /// `steps` has an agent.
    pub(crate) fn change(&self, steps: &[Step]) -> Result<Change> {
        Ok(self.project.change_loop(Some(&self.launcher_for(steps)?)).open(&self.ledger))
    }

    /// Whether it needs a person's approval, and has none for the change as it is now.
    pub(crate) fn awaits_approval(&self) -> Result<bool> {
        Ok(self.project.needs_person()
            && !self
                .ledger
                .person_approves(&self.candidate()?, &bookkeeping::outside_approval(self)))
    }

    /// Writes down that the commits from `base` to `commit` are about to land. The base says whether
    /// they did.
    pub(crate) fn announce_landing(&mut self, base: CommitId, commit: CommitId) -> Result<()> {
        self.record.progress.landed_nothing = base == commit;
        let earlier = self.project.repo.range(&[base], commit)?.len().saturating_sub(1);
        self.record.progress.landing = Some(stored::Landing { commit, tip: self.tip()?, earlier });
        self.save()
    }

    /// A step for an agent that writes.
    pub(crate) fn step(&self, step: Step, prompt: String) -> AgentStep {
        let mut call = AgentStep::new(step, prompt);
        call.task.pinned = self.options.pinned(step).cloned();
        call.task.transcripts = Some(self.records.file("transcripts"));
        call.path_vars = vec![("PX_MISSION_DIR".into(), self.dir())];
        call
    }
}

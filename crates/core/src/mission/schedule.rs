//! The order in which missions may start.

use super::record::Record;
use super::repository::Repository;
use super::subject::IfDone;
use super::{MissionError, Slug, State, Summary, subject};
use crate::Result;
use crate::shared::backlog::{Backlog, Tasks};

/// Missions to run, and what each waits for. Making one changes nothing.
pub struct Schedule {
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) record: Record,
    /// Its dependencies that have not landed.
    pub(super) waits_for: Vec<Slug>,
}

pub(super) fn schedule(project: &Repository, requests: &[String]) -> Result<Schedule> {
    project.repo.branch_tip(&project.base)?;
    let mut records: Vec<Record> = Vec::new();
    for request in requests {
        let record = subject::resolve(project, request, IfDone::Same, &records)?;
        if !records.iter().any(|other| other.slug == record.slug) {
            records.push(record);
        }
    }
    let backlog = project.backlog()?;
    order(records, &backlog, &backlog.tasks()?)
}

pub(super) fn schedule_backlog(project: &Repository) -> Result<Schedule> {
    project.repo.branch_tip(&project.base)?;
    let backlog = project.backlog()?;
    let mut tasks = backlog.tasks()?;
    if let Some((_, error)) = tasks.unreadable.pop() {
        return Err(error.into());
    }
    let mut records: Vec<Record> = Vec::new();
    for task in &tasks.tasks {
        let record = subject::resolve_task(project, &backlog, task)?;
        // A landing that was killed before it had cleared up is finished too.
        let is_open = match backlog.state_of(task) {
            State::Done => {
                record.progress.landing.is_some() && project.repo.branch(&record.branch)?.is_some()
            }
            _ => true,
        };
        if is_open && !records.iter().any(|other| other.slug == record.slug) {
            records.push(record);
        }
    }
    order(records, &backlog, &tasks)
}

fn order(records: Vec<Record>, backlog: &Backlog, tasks: &Tasks) -> Result<Schedule> {
    let mut entries = Vec::new();
    for record in records {
        let task = tasks.get(&record.slug).filter(|task| backlog.state_of(task) != State::Done);
        let mut waits_for = Vec::new();
        for dependency in task.iter().flat_map(|task| &task.dependencies) {
            let unknown = || MissionError::UnknownDependency {
                task: record.slug.clone(),
                dependency: dependency.clone(),
            };
            let id = backlog
                .as_id(dependency)
                .or_else(|| dependency.parse().ok())
                .ok_or_else(unknown)?;
            match tasks.get(&id) {
                Some(task) if backlog.state_of(task) == State::Done => {}
                Some(task) => waits_for.push(task.slug.clone()),
                None if backlog.is_archived(&id)? => {}
                None => return Err(unknown().into()),
            }
        }
        entries.push(Entry { record, waits_for });
    }
    let schedule = Schedule { entries };
    schedule.cycle().map_or(Ok(schedule), |cycle| Err(MissionError::Cycle(cycle).into()))
}

impl Schedule {
    /// Every mission, in the order given.
    pub fn slugs(&self) -> impl Iterator<Item = &Slug> {
        self.entries.iter().map(|entry| &entry.record.slug)
    }

    /// Where each stands now.
    pub fn summaries(&self) -> Vec<Summary> {
        self.entries.iter().map(|entry| Summary::of(&entry.record)).collect()
    }

    /// Groups that can run side by side, each after those before it have landed. A mission that
    /// waits for a task outside the schedule is in none.
    pub fn waves(&self) -> Vec<Vec<Slug>> {
        self.layers(|_| false)
    }

    fn layers(&self, is_met: impl Fn(&Slug) -> bool) -> Vec<Vec<Slug>> {
        let mut waves = Vec::new();
        let mut placed = std::collections::HashSet::new();
        loop {
            let is_ready = |entry: &&Entry| {
                !placed.contains(&entry.record.slug)
                    && entry.waits_for.iter().all(|slug| placed.contains(slug) || is_met(slug))
            };
            let wave: Vec<_> = self
                .entries
                .iter()
                .filter(is_ready)
                .map(|entry| entry.record.slug.clone())
                .collect();
            if wave.is_empty() {
                return waves;
            }
            placed.extend(wave.iter().cloned());
            waves.push(wave);
        }
    }

    /// Each mission that cannot be placed waits for another such, so following them comes round.
    fn cycle(&self) -> Option<Vec<Slug>> {
        let placed = self.layers(|slug| !self.slugs().any(|own| own == slug)).concat();
        let stuck = |slug: &Slug| {
            self.entries.iter().find(|e| e.record.slug == *slug && !placed.contains(slug))
        };
        let mut entry = self.slugs().find_map(stuck)?;
        let mut path = Vec::new();
        while !path.contains(&entry.record.slug) {
            path.push(entry.record.slug.clone());
            entry = entry.waits_for.iter().find_map(stuck)?;
        }
        let cycle = path.into_iter().skip_while(|slug| *slug != entry.record.slug);
        Some(cycle.chain([entry.record.slug.clone()]).collect())
    }
}

//! The order in which missions may start.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::repository::Repository;
use super::subject::IfDone;
use super::{issue, landed, reverts, subject};
use crate::Result;
use crate::mission::record::{Record, Summary};
use crate::shared::backlog::task::Task;
use crate::shared::backlog::{Backlog, Tasks};
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};

/// Missions to run, and what each waits for. Making one changes nothing.
pub struct Schedule {
    pub(crate) entries: Vec<Entry>,
    left: Vec<LeftTask>,
}

/// An open task whose status does not mean "to do".
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LeftTask {
    /// Its id.
    pub slug: Slug,
    /// Its status, as its file has it.
    pub status: String,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) record: Record,
    /// Its dependencies that have not landed.
    pub(crate) waits_for: Vec<Slug>,
    pub(crate) flaw: Option<Flaw>,
}

/// What keeps a task from starting until a person mends the backlog.
#[derive(Clone)]
pub(crate) enum Flaw {
    UnknownDependency(String),
    Cycle(Vec<Slug>),
    /// Its file makes no sense, or another has its id.
    Unreadable(String),
}

impl Entry {
    pub(crate) fn is_ready(&self) -> bool {
        self.waits_for.is_empty() && self.flaw.is_none()
    }

    /// Why it does not start.
    pub(crate) fn obstacle(&self) -> MissionError {
        let task = self.record.slug.clone();
        match self.flaw.clone() {
            Some(Flaw::UnknownDependency(dependency)) => {
                MissionError::UnknownDependency { task, dependency }
            }
            Some(Flaw::Cycle(cycle)) => MissionError::InCycle { task, cycle },
            Some(Flaw::Unreadable(problem)) => MissionError::UnreadableTask { task, problem },
            None => MissionError::HeldBack { slug: task, waits_for: self.waits_for.clone() },
        }
    }
}

pub(crate) async fn schedule_with_issues(
    project: &Repository,
    requests: &[String],
) -> Result<Schedule> {
    let mut issues = HashMap::new();
    for request in requests {
        issues.extend(issue::resolve(project, request).await?.map(|record| (request, record)));
    }
    schedule(project, requests, &issues)
}

/// `issues` has the missions of those requests that name an issue.
pub(crate) fn schedule(
    project: &Repository,
    requests: &[String],
    issues: &HashMap<&String, Record>,
) -> Result<Schedule> {
    project.repo.branch_tip(&project.base)?;
    let backlog = project.backlog()?;
    let mut tasks = backlog.tasks()?;
    let mut records = Vec::new();
    for request in requests {
        let same = IfDone::Same;
        let record = match issues.get(request) {
            Some(record) => record.clone(),
            None => subject::resolve(project, &backlog, &mut tasks, request, same, &records)?,
        };
        records.push(reverts::or_reopened(project, record)?);
    }
    let schedule = order(records, &backlog, &tasks)?;
    schedule.cycle().map_or(Ok(schedule), |cycle| Err(MissionError::Cycle(cycle).into()))
}

pub(crate) fn schedule_backlog(project: &Repository) -> Result<Schedule> {
    project.repo.branch_tip(&project.base)?;
    let backlog = project.backlog()?;
    let tasks = backlog.tasks()?;
    let mut records = Vec::new();
    let mut left = Vec::new();
    for task in &tasks.tasks {
        let record = subject::resolve_task(project, &backlog, task)?;
        let has_begun = record.progress.state != State::Backlog;
        match backlog.meaning_of(task) {
            // A landing that was killed before it had cleared up is finished too, and so is a
            // mission that was opened again after an undo.
            Some(State::Done) => {
                let is_px_s =
                    record.progress.landing.is_some() || record.progress.reopens.is_some();
                if is_px_s && project.repo.branch(&record.branch)?.is_some() {
                    records.push(record);
                }
            }
            // One that is under way with no mission is someone else's.
            Some(state) if state <= State::Refined || has_begun => records.push(record),
            _ => left.push(LeftTask { slug: task.slug.clone(), status: task.status.clone() }),
        }
    }
    let mut schedule = Schedule { left, ..order(records, &backlog, &tasks)? };
    while let Some(cycle) = schedule.cycle() {
        for entry in schedule.entries.iter_mut().filter(|it| cycle.contains(&it.record.slug)) {
            entry.waits_for.clear();
            entry.flaw = Some(Flaw::Cycle(cycle.clone()));
        }
    }
    for (slug, error) in &tasks.unreadable {
        if schedule.slugs().all(|other| other != slug) {
            let record = subject::new_record(project, slug.clone(), "", "")?;
            let flaw = Some(Flaw::Unreadable(error.to_string()));
            schedule.entries.push(Entry { record, waits_for: Vec::new(), flaw });
        }
    }
    Ok(schedule)
}

/// The missions that `names` name, or with none all that are approved.
pub(crate) fn schedule_landings(project: &Repository, names: &[String]) -> Result<Schedule> {
    let named = names.iter().map(|name| subject::named(project, Some(name)));
    let mut records = named.collect::<Result<Vec<_>>>()?;
    if names.is_empty() {
        records = project.records()?;
        records.retain(|record| record.progress.state == State::Approved);
        records.sort_by_key(|record| record.progress.started_at);
    }
    let backlog = project.backlog()?;
    order(records, &backlog, &backlog.tasks()?)
}

/// The dependencies of a mission's task that have a mission on the same base, which has not landed.
pub(crate) fn open_dependencies(project: &Repository, record: &Record) -> Result<Vec<Slug>> {
    let Some(name) = &record.task_file else { return Ok(Vec::new()) };
    let backlog = project.backlog()?;
    let path = backlog.open.join(name);
    let bytes = project.side.read(&[path.as_path()])?.map(|(_, bytes)| bytes);
    let task = bytes.and_then(|bytes| Task::parse(path.clone(), path.as_path(), bytes).ok());
    let mut open = Vec::new();
    for dependency in task.iter().flat_map(|task| &task.dependencies) {
        let id = backlog.as_id(dependency).or_else(|| dependency.parse().ok());
        if let Some(other) = id.and_then(|id| project.record(&id).ok()?)
            && other.base == record.base
            && other.progress.state != State::Done
            && !landed::has_landed(project, &other)?
        {
            open.push(other.slug);
        }
    }
    Ok(open)
}

fn order(mut records: Vec<Record>, backlog: &Backlog, tasks: &Tasks) -> Result<Schedule> {
    let mut seen = HashSet::new();
    records.retain(|record| seen.insert(record.slug.clone()));
    let archived = backlog.archived()?;
    let mut entries = Vec::new();
    for record in records {
        let task = tasks.get(&record.slug).filter(|task| backlog.state_of(task) != State::Done);
        let mut entry = Entry { record, waits_for: Vec::new(), flaw: None };
        for dependency in task.iter().flat_map(|task| &task.dependencies) {
            let id = backlog.as_id(dependency).or_else(|| dependency.parse().ok());
            if let Some(unreadable) = id.as_ref().and_then(|id| tasks.unreadable_id(id)) {
                entry.waits_for.push(unreadable.clone());
                continue;
            }
            match id.as_ref().and_then(|id| tasks.get(id)) {
                Some(task) if backlog.state_of(task) == State::Done => {}
                Some(task) => entry.waits_for.push(task.slug.clone()),
                None if id.is_some_and(|id| archived.contains(&id.natural_key())) => {}
                None => entry.flaw = Some(Flaw::UnknownDependency(dependency.clone())),
            }
        }
        entries.push(entry);
    }
    Ok(Schedule { entries, left: Vec::new() })
}

impl Schedule {
    pub(crate) fn of_one(record: Record) -> Self {
        Self {
            entries: vec![Entry { record, waits_for: Vec::new(), flaw: None }],
            left: Vec::new(),
        }
    }

    /// Every mission, in the order given.
    pub fn slugs(&self) -> impl Iterator<Item = &Slug> {
        self.entries.iter().map(|entry| &entry.record.slug)
    }

    /// Where each stands now.
    pub fn summaries(&self) -> Vec<Summary> {
        self.entries.iter().map(|entry| Summary::of(&entry.record)).collect()
    }

    /// The open tasks of the backlog that are not part of it.
    pub fn left(&self) -> &[LeftTask] {
        &self.left
    }

    /// Groups that can run side by side, each after those before it have landed. A mission that
    /// waits for a task outside the schedule is in none.
    pub fn waves(&self) -> Vec<Vec<Slug>> {
        let slugs = |wave: Vec<&Entry>| wave.iter().map(|it| it.record.slug.clone()).collect();
        let obstacles = |entry: &Entry| entry.waits_for.len() + usize::from(entry.flaw.is_some());
        self.layers(obstacles).into_iter().map(slugs).collect()
    }

    /// The missions that are in no wave, each with the reason.
    pub fn held_back(&self) -> Vec<(Slug, MissionError)> {
        let placed: HashSet<_> = self.waves().into_iter().flatten().collect();
        let others = self.entries.iter().filter(|entry| !placed.contains(&entry.record.slug));
        others.map(|entry| (entry.record.slug.clone(), entry.obstacle())).collect()
    }

    /// An entry is placed once as many of its dependencies are as `obstacles` gives for it.
    fn layers(&self, obstacles: impl Fn(&Entry) -> usize) -> Vec<Vec<&Entry>> {
        let mut open: Vec<_> = self.entries.iter().map(obstacles).collect();
        let mut dependents: HashMap<&Slug, Vec<usize>> = HashMap::new();
        for (index, entry) in self.entries.iter().enumerate() {
            entry.waits_for.iter().for_each(|slug| dependents.entry(slug).or_default().push(index));
        }
        let mut layers = Vec::new();
        let mut ready: Vec<_> = (0..open.len()).filter(|index| open[*index] == 0).collect();
        while !ready.is_empty() {
            ready.sort_unstable();
            let layer: Vec<_> = ready.drain(..).map(|index| &self.entries[index]).collect();
            for index in layer.iter().filter_map(|it| dependents.get(&it.record.slug)).flatten() {
                open[*index] -= 1;
                ready.extend((open[*index] == 0).then_some(*index));
            }
            layers.push(layer);
        }
        layers
    }

    /// Each mission that cannot be placed waits for another such, so following them comes round.
    fn cycle(&self) -> Option<Vec<Slug>> {
        let mut stuck: HashMap<_, _> = self.slugs().zip(&self.entries).collect();
        let inside =
            |entry: &Entry| entry.waits_for.iter().filter(|it| stuck.contains_key(it)).count();
        for entry in self.layers(inside).concat() {
            stuck.remove(&entry.record.slug);
        }
        let mut entry = self.slugs().find_map(|slug| stuck.get(slug))?;
        let mut path = Vec::new();
        let mut seen = HashSet::new();
        while seen.insert(&entry.record.slug) {
            path.push(entry.record.slug.clone());
            entry = entry.waits_for.iter().find_map(|slug| stuck.get(slug))?;
        }
        let cycle = path.into_iter().skip_while(|slug| *slug != entry.record.slug);
        Some(cycle.chain([entry.record.slug.clone()]).collect())
    }
}

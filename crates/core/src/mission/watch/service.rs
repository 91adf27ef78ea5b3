//! The loop: poll, start jobs, and sleep until one ends or the next poll is due.

use std::time::Duration;

use px_agents::store::Lock;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::job::{self, Ended};
use super::options::{WatchOptions, Watched};
use super::poll::{self, Occasion};
use super::state::Watcher;
use super::ticket::Standing;
use crate::mission::project::Repository;
use crate::mission::run::many;
use crate::mission::run::notify::{self, Notice};
use crate::shared::error::MissionError;
use crate::shared::model::Slug;
use crate::{Error, Result};

/// While polls fail, the time between them doubles this often.
const DOUBLINGS: u32 = 3;

struct Service {
    watcher: Watcher,
    jobs: JoinSet<Ended>,
    /// How many polls in a row have failed. No job starts meanwhile.
    failed_polls: u32,
    /// Whether the operator has been told of those.
    has_told: bool,
}

pub(crate) async fn watch(project: &Repository, how: &WatchOptions) -> Result<Vec<Watched>> {
    if let Some(here) = &project.here {
        return Err(MissionError::Nested(project.branch_of(here)?).into());
    }
    if how.dry_run {
        let mut watcher = Watcher::open(project.clone(), how)?;
        poll::poll(&mut watcher, Occasion::Time).await?;
        return Ok(report(&watcher));
    }
    let Some(_lock) = take_turn(project, how).await? else { return Ok(Vec::new()) };
    let watcher = Watcher::open(project.clone(), how)?;
    project.repo.user()?;
    project.recover_base()?;
    many::ensure_agents_can_work(&watcher.project, &job::options(&watcher))?;
    project.context.note(format!(
        "watching {}, for {}",
        watcher.tracker.description(),
        project.base
    ));

    let mut service = Service { watcher, jobs: JoinSet::new(), failed_polls: 0, has_told: false };
    let outcome = service.run().await;
    service.watcher.running.values().for_each(px_agents::CancellationToken::cancel);
    while let Some(ended) = service.jobs.join_next().await {
        job::finish(&mut service.watcher, resumed(ended)).await?;
    }
    outcome.map(|()| report(&service.watcher))
}

/// One process at a time watches from one clone. Another stands by, unless it is for one pass.
async fn take_turn(project: &Repository, how: &WatchOptions) -> Result<Option<Lock>> {
    let context = &project.context;
    loop {
        match Watcher::folder(project).claim("the issues") {
            Err(Error::Busy(_)) => context.warn_once("another px watch is at work in this clone"),
            lock => return lock.map(Some),
        }
        if how.once {
            return Ok(None);
        }
        context.cancel.run_until_cancelled(sleep(interval(project))).await;
        context.check_cancelled()?;
    }
}

fn interval(project: &Repository) -> Duration {
    Duration::from_secs(project.config.adapters.watch.poll_seconds)
}

fn resumed(joined: Result<Ended, tokio::task::JoinError>) -> Ended {
    joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

fn report(watcher: &Watcher) -> Vec<Watched> {
    let mut keys = watcher.keys(|key, _| !watcher.ended.contains_key(key));
    keys.extend(watcher.ended.keys().cloned());
    keys.sort_by_cached_key(Slug::natural_key);
    let row = |key: &Slug| match watcher.ended.get(key) {
        Some(ended) if !watcher.tickets().contains_key(key) => ended.clone(),
        _ => watcher.describe(key),
    };
    keys.iter().map(row).collect()
}

impl Service {
    async fn run(&mut self) -> Result<()> {
        let context = self.watcher.project.context.clone();
        let mut occasion = Some(Occasion::Time);
        let mut next_poll = Instant::now();
        loop {
            if occasion == Some(Occasion::Time) {
                self.watcher.deferred.clear();
            }
            let stepped = self.step(occasion).await;
            context.check_cancelled()?;
            self.note_trouble(stepped).await?;
            if occasion == Some(Occasion::Time) {
                let factor = 1 << self.failed_polls.min(DOUBLINGS);
                next_poll = Instant::now() + interval(&self.watcher.project) * factor;
            }
            if self.jobs.is_empty() {
                if self.watcher.how.once
                    && self.failed_polls > 0
                    && occasion != Some(Occasion::Time)
                {
                    occasion = Some(Occasion::Time);
                    continue;
                }
                context.host.meter.ensure_some_is_left().map_err(px_agents::Error::from)?;
                if self.watcher.how.once {
                    return Ok(());
                }
            }
            occasion = tokio::select! {
                biased;
                () = context.cancel.cancelled() => return context.check_cancelled(),
                () = sleep_until(next_poll) => Some(Occasion::Time),
                Some(ended) = self.jobs.join_next() => {
                    job::finish(&mut self.watcher, resumed(ended)).await?;
                    self.next().is_none().then_some(Occasion::JobEnded)
                }
            };
        }
    }

    async fn step(&mut self, occasion: Option<Occasion>) -> Result<()> {
        match occasion {
            _ if self.failed_polls > 0 && occasion != Some(Occasion::Time) => return Ok(()),
            Some(occasion) => poll::poll(&mut self.watcher, occasion).await?,
            None => poll::write_comments(&mut self.watcher).await?,
        }
        if std::mem::take(&mut self.failed_polls) > 0 {
            self.has_told = false;
            self.watcher.project.context.note("polling works again");
        }
        self.tell_of_spent_day().await?;
        let jobs = self.watcher.how.jobs.unwrap_or_else(|| self.watcher.project.jobs());
        while self.jobs.len() < jobs.max(1)
            && let Some(key) = self.next()
        {
            self.watcher.project.context.check_cancelled()?;
            let prepared = job::prepare(&mut self.watcher, &key).await;
            match poll::or_warn(&self.watcher, &key, prepared)?.flatten() {
                Some(job) => drop(self.jobs.spawn(job.run())),
                None => drop(self.watcher.deferred.insert(key)),
            }
        }
        Ok(())
    }

    /// The ticket for the next job. Clearing up needs no agent, so no limit holds it back.
    fn next(&self) -> Option<Slug> {
        let watcher = &self.watcher;
        let may_work = watcher.day.meter.ensure_some_is_left().is_ok()
            && watcher.stored.limits.obstacle(watcher.project.context.now().timestamp()).is_none();
        let tickets = watcher.tickets().iter().filter(|(key, ticket)| {
            let is_due = ticket.standing == Standing::Merged
                || (ticket.standing == Standing::Ready && may_work);
            is_due && !watcher.running.contains_key(key) && !watcher.deferred.contains(key)
        });
        // What has been begun comes before what has not, and a rebase last.
        let first =
            tickets.min_by_key(|(key, it)| (it.is_upkeep, it.comment.is_none(), key.natural_key()));
        first.map(|(key, _)| key.clone())
    }

    async fn tell_of_spent_day(&mut self) -> Result<()> {
        let Watcher { project, stored, day, .. } = &mut self.watcher;
        let Err(spent) = day.meter.ensure_some_is_left() else { return Ok(()) };
        if spent.scope() == px_agents::Scope::Day && stored.limits.told_of_day != day.date {
            stored.limits.told_of_day.clone_from(&day.date);
            let text = format!("{spent}, so px watch starts nothing until tomorrow");
            project.context.warn(&text);
            notify::send(project, Notice::Paused, None, &text).await;
            self.watcher.save()?;
        }
        Ok(())
    }

    /// A service outlasts whatever goes wrong in a poll. One pass does not.
    async fn note_trouble(&mut self, stepped: Result<()>) -> Result<()> {
        let Err(error) = stepped else { return Ok(()) };
        if self.watcher.how.once && self.jobs.is_empty() {
            return Err(error);
        }
        let project = &self.watcher.project;
        self.failed_polls += 1;
        let text = format!("px watch starts nothing until a poll works again: {error}");
        if self.failed_polls == 1 {
            project.context.warn(&text);
        }
        if self.failed_polls > DOUBLINGS && !std::mem::replace(&mut self.has_told, true) {
            notify::send(project, Notice::Paused, None, &text).await;
        }
        Ok(())
    }
}

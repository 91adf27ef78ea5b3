//! Running many missions at once, each as soon as its dependencies have landed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use px_agents::Step;
use px_review::{Arrival, Queue};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::action::{Action, perform};
use super::notify;
use crate::mission::claim::{Claim, Slot, gates};
use crate::mission::land::{integrate, pull_request};
use crate::mission::project::{Entry, IntegrateOptions, Options, Repository, Schedule, landed};
use crate::mission::record::{Record, Summary};
use crate::mission::session::Session;
use crate::mission::work::draft;
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};
use crate::{Error, EventKind, Result};

/// How many missions may wait for a landing or a forge, beyond those that have a slot.
const MAX_WAITING: usize = 100;

/// How to run a schedule.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The agents, and the paths that are allowed.
    pub mission: Options,
    /// How to land.
    pub integrate: IntegrateOptions,
    /// Stop each mission when it is approved.
    pub no_integrate: bool,
    /// Only land, and start no work on a mission that is not approved.
    pub only_integrate: bool,
    /// How many missions at once; by default `subagents.maxParallel`, or else 2.
    pub jobs: Option<usize>,
}

/// How one mission of a run ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct MissionResult {
    /// Where it stands.
    pub summary: Summary,
    /// Why it got no further.
    pub error: Option<Error>,
}

pub(crate) async fn run(
    project: &Repository,
    schedule: Schedule,
    how: &RunOptions,
) -> Result<Vec<MissionResult>> {
    let mut waiting = schedule.entries.clone();
    for Entry { record, .. } in waiting.iter().filter(|entry| entry.flaw.is_none()) {
        draft::ensure_can_start(project, record)?;
    }
    if !how.only_integrate && waiting.iter().any(|it| it.record.progress.state < State::Approved) {
        ensure_agents_can_work(project, how)?;
    }
    if how.integrate.pull_request || project.lands_through_forge() {
        project.required_forge()?;
    }
    let jobs = how.jobs.filter(|jobs| *jobs > 0).unwrap_or_else(|| project.jobs());
    let slots = Arc::new(Semaphore::new(jobs.min(Semaphore::MAX_PERMITS)));
    let is_approved = |entry: &Entry| entry.record.progress.state == State::Approved;
    // Those that are approved go first, and share a batch with the approved ones that they wait for.
    waiting.sort_by_key(|entry| !is_approved(entry));
    let mut arrival = None;
    if !how.no_integrate && waiting.first().is_some_and(is_approved) {
        arrival = Some(Queue::of(&project.repo, &project.base).expect()?);
    }

    let mut running = JoinSet::new();
    let mut landing = HashSet::new();
    let mut ended: HashMap<Slug, MissionResult> = HashMap::new();
    loop {
        let can_start = |entry: &Entry| {
            let follows =
                is_approved(entry) && entry.waits_for.iter().all(|it| landing.contains(it));
            entry.is_ready() || (follows && entry.flaw.is_none())
        };
        let has_room = running.len() < jobs.saturating_add(MAX_WAITING)
            && !project.context.cancel.is_cancelled();
        let ready = waiting.iter().position(can_start).filter(|_| has_room);
        arrival = arrival.filter(|_| ready.is_some_and(|ready| is_approved(&waiting[ready])));
        let joined = tokio::select! {
            biased;
            Some(joined) = running.join_next() => joined,
            Ok(permit) = Arc::clone(&slots).acquire_owned(), if ready.is_some() => {
                let entry = waiting.remove(ready.unwrap_or_default());
                let slot = Slot::new(jobs, permit, is_approved(&entry));
                let is_local = !(how.integrate.pull_request || project.lands_through_forge() || entry.record.progress.through_forge);
                landing.extend((is_local && arrival.is_some()).then(|| entry.record.slug.clone()));
                let start = Start { record: entry.record, slot, arrival: arrival.clone() };
                let own = project.clone();
                let how = how.clone();
                // Git work blocks, so each mission gets a thread.
                let runtime = tokio::runtime::Handle::current();
                running.spawn_blocking(move || runtime.block_on(run_one(&own, start, &how)));
                continue;
            }
            else => break,
        };
        let ran: MissionResult =
            joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let slug = ran.summary.slug.clone();
        if landing.remove(&slug)
            && let Some(Error::Mission(MissionError::HeldBack { waits_for, .. })) = &ran.error
        {
            // What it followed has left the queue, and may come again.
            let is_open =
                |it: &&Slug| ended.get(*it).is_none_or(|it| it.summary.state != State::Done);
            let waits_for: Vec<_> = waits_for.iter().filter(is_open).cloned().collect();
            waits_for.iter().for_each(|it| _ = landing.remove(it));
            let entry = schedule.entries.iter().find(|entry| entry.record.slug == slug);
            waiting.extend(entry.map(|entry| Entry { waits_for, ..entry.clone() }));
            continue;
        }
        if ran.summary.state == State::Done {
            if !is_only_on_forge(project, &slug) {
                waiting.iter_mut().for_each(|entry| entry.waits_for.retain(|it| *it != slug));
            }
        } else if !project.context.is_unattended {
            project.context.for_mission(&slug).emit(EventKind::Stopped);
        }
        ended.insert(slug, ran);
    }

    let waits_by_choice = how.no_integrate
        || how.integrate.no_wait
        || ended.values().any(|it| it.summary.awaits_approval);
    for entry in waiting {
        let held_back = entry.obstacle();
        let record = entry.record;
        let error = match project.context.check_cancelled() {
            Err(interrupted) => Some(interrupted),
            // Waiting for the user's last look is what was asked for.
            Ok(()) if waits_by_choice && entry.flaw.is_none() => {
                project.context.note(held_back.to_string());
                None
            }
            Ok(()) => Some(held_back.into()),
        };
        ended.insert(record.slug.clone(), MissionResult { summary: Summary::of(&record), error });
    }
    Ok(schedule.slugs().filter_map(|slug| ended.remove(slug)).collect())
}

/// Fails before anything is made or paid for.
pub(crate) fn ensure_agents_can_work(project: &Repository, how: &RunOptions) -> Result<()> {
    how.mission.launcher_for(project, &[Step::Draft, Step::Active, Step::Review])?;
    if gates::pipelines(project, None)?.is_empty() && !how.no_integrate {
        project.config.ensure_gate()?;
    }
    project.ensure_sandbox()
}

/// Its dependents would start from a base that lacks it.
fn is_only_on_forge(project: &Repository, slug: &Slug) -> bool {
    let record = project.record(slug).ok().flatten().filter(|it| it.progress.through_forge);
    record.is_some_and(|record| !landed::has_landed(project, &record).unwrap_or(false))
}

/// A mission whose turn has come.
struct Start {
    record: Record,
    slot: Slot,
    arrival: Option<Arrival>,
}

async fn run_one(project: &Repository, start: Start, how: &RunOptions) -> MissionResult {
    let Start { record, slot, arrival } = start;
    let summary = Summary::of(&record);
    let is_lost =
        landed::lost_commit(project, &record, &Default::default()).is_ok_and(|lost| lost.is_some());
    if record.progress.state == State::Done && !is_lost {
        project
            .context
            .for_mission(&record.slug)
            .note(format!("{} has already landed", record.slug));
    }
    match Claim::take(project, record, &how.mission) {
        Ok(mission) => {
            let mut session = Session::from(mission);
            session.pacing.slot = slot;
            session.pacing.arrival = arrival;
            let before = session.mission.summary();
            let outcome = run_to_the_end(&mut session, how).await;
            notify::after(&session.mission, &before, &outcome).await;
            MissionResult { summary: session.mission.summary(), error: outcome.err() }
        }
        Err(error) => MissionResult { summary, error: Some(error) },
    }
}

async fn run_to_the_end(session: &mut Session, how: &RunOptions) -> Result<()> {
    let mission = &mut session.mission;
    integrate::reopen_if_lost(mission)?;
    let is_done = mission.state() == State::Done;
    mission.record.progress.through_forge |= how.integrate.pull_request && !is_done;
    if is_done
        || how.only_integrate
        || landed::has_landed(&mission.project, &mission.record)?
        || pull_request::is_merged(mission).await
    {
        return perform(session, Action::Integrate(&how.integrate)).await;
    }
    if mission.state() <= State::Draft && !mission.record.progress.drafted {
        perform(session, Action::Create).await?;
        perform(session, Action::Draft).await?;
    }
    perform(session, Action::Active).await?;
    if how.no_integrate {
        return Ok(());
    }
    perform(session, Action::IntegrateOrMend(&how.integrate)).await
}

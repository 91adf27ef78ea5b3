//! Running many missions at once, each as soon as its dependencies have landed.

use std::collections::HashMap;

use px_agents::Step;
use tokio::task::JoinSet;

use super::action::{Action, perform};
use super::record::Record;
use super::repository::Repository;
use super::schedule::Entry;
use super::session::Session;
use super::{
    IntegrateOptions, MissionError, Options, Schedule, State, Summary, active, draft, gates,
    integrate, landed, notify,
};
use crate::{Error, EventKind, Result};

const DEFAULT_JOBS: usize = 2;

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
    /// How many missions at once; by default `subagents.maxParallel`, or else 2.
    pub jobs: Option<usize>,
}

/// How one mission of a run ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ran {
    /// Where it stands.
    pub summary: Summary,
    /// Why it got no further.
    pub error: Option<Error>,
}

pub(super) async fn run(
    project: &Repository,
    schedule: Schedule,
    how: &RunOptions,
) -> Result<Vec<Ran>> {
    let mut waiting = schedule.entries.clone();
    for Entry { record, .. } in &waiting {
        draft::ensure_can_start(project, record)?;
    }
    if waiting.iter().any(|entry| entry.record.progress.state < State::Approved) {
        how.mission.launcher_for(project, &[Step::Draft, Step::Active, Step::Review])?;
        gates::pipelines(project, None)?;
    }
    let configured = project.config.adapters.agents.subagents.max_parallel;
    let jobs = how.jobs.or(configured).filter(|jobs| *jobs > 0).unwrap_or(DEFAULT_JOBS);

    let mut running = JoinSet::new();
    let mut ended = HashMap::new();
    loop {
        while running.len() < jobs && !project.context.cancel.is_cancelled() {
            let Some(ready) = waiting.iter().position(Entry::is_ready) else {
                break;
            };
            let own = project.clone();
            let record = waiting.remove(ready).record;
            let how = how.clone();
            // Git work blocks, so each mission gets a thread.
            let runtime = tokio::runtime::Handle::current();
            running.spawn_blocking(move || runtime.block_on(run_one(&own, record, &how)));
        }
        let Some(joined) = running.join_next().await else { break };
        let ran: Ran = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        if ran.summary.state == State::Done {
            waiting
                .iter_mut()
                .for_each(|entry| entry.waits_for.retain(|slug| *slug != ran.summary.slug));
        } else {
            project.context.for_mission(&ran.summary.slug).emit(EventKind::Stopped);
        }
        ended.insert(ran.summary.slug.clone(), ran);
    }
    for entry in waiting {
        let held_back = entry.obstacle();
        let record = entry.record;
        let error = match project.context.check_cancelled() {
            Err(interrupted) => Some(interrupted),
            // Waiting for the user's last look is what was asked for.
            Ok(()) if how.no_integrate && entry.unknown.is_none() => {
                project.context.note(held_back.to_string());
                None
            }
            Ok(()) => Some(held_back.into()),
        };
        ended.insert(record.slug.clone(), Ran { summary: Summary::of(&record), error });
    }
    Ok(schedule.slugs().filter_map(|slug| ended.remove(slug)).collect())
}

async fn run_one(project: &Repository, record: Record, how: &RunOptions) -> Ran {
    let summary = Summary::of(&record);
    let is_lost = landed::lost_commit(project, &record).is_ok_and(|lost| lost.is_some());
    if record.progress.state == State::Done && !is_lost {
        project
            .context
            .for_mission(&record.slug)
            .note(format!("{} has already landed", record.slug));
    }
    match Session::claim(project, record, &how.mission) {
        Ok(mut mission) => {
            let before = mission.summary();
            let outcome = run_to_the_end(&mut mission, how).await;
            notify::after(&mission, &before, &outcome).await;
            Ran { summary: mission.summary(), error: outcome.err() }
        }
        Err(error) => Ran { summary, error: Some(error) },
    }
}

async fn run_to_the_end(mission: &mut Session, how: &RunOptions) -> Result<()> {
    let integrate = Action::Integrate(&how.integrate);
    integrate::reopen_if_lost(mission)?;
    if mission.state() == State::Done || landed::has_landed(&mission.project, &mission.record)? {
        return perform(mission, integrate).await;
    }
    if mission.state() <= State::Draft && !mission.record.progress.drafted {
        perform(mission, Action::Create).await?;
        perform(mission, Action::Draft).await?;
    }
    loop {
        perform(mission, Action::Active).await?;
        if how.no_integrate {
            return Ok(());
        }
        match perform(mission, integrate).await {
            Err(Error::Mission(MissionError::NotAccepted { .. })) if active::send_back(mission) => {
                mission
                    .project
                    .context
                    .note("it did not pass at the landing, and goes back to its agent");
            }
            Err(Error::Mission(MissionError::Unread(_))) => {}
            outcome => return outcome,
        }
    }
}

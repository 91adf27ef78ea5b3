//! Taking one ticket's mission as far as it goes without a person, and what follows from its end.

use px_agents::Scope;
use px_review::BaseGate;

use super::state::Watcher;
use super::ticket::{Cause, OpenPull, Standing, Ticket};
use super::{comment, poll};
use crate::mission::project::{IntegrateOptions, Repository, Schedule, issue, spending, subject};
use crate::mission::record::{Record, Summary};
use crate::mission::run::notify::{self, Notice};
use crate::mission::run::{RunOptions, many};
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};
use crate::{Error, Exit, Result};

/// A forge that restarts fails git too, in words that px cannot tell from a refusal.
const RETRIES: u32 = 3;

pub(super) struct Job {
    key: Slug,
    ticket: Ticket,
    project: Repository,
    how: RunOptions,
}

pub(super) struct Ended {
    key: Slug,
    /// How many calls its mission had had before.
    calls_before: u64,
    error: Option<Error>,
}

pub(super) fn options(watcher: &Watcher) -> RunOptions {
    let pull_request = watcher.tracker.connection.is_some();
    RunOptions {
        mission: watcher.how.mission.clone(),
        integrate: IntegrateOptions { pull_request, no_wait: true, ..IntegrateOptions::default() },
        jobs: watcher.how.jobs,
        ..RunOptions::default()
    }
}

/// Claims the issue if that is yet to do. There is no job if it turns out to be another's, or no
/// longer wanted.
pub(super) async fn prepare(watcher: &mut Watcher, key: &Slug) -> Result<Option<Job>> {
    let is_ready = |watcher: &Watcher| watcher.ticket(key).standing == Standing::Ready;
    let Ticket { issue, comment, .. } = watcher.ticket(key);
    if issue.is_some() && comment.is_none() && is_ready(watcher) {
        poll::refresh(watcher, key).await?;
        if is_ready(watcher) {
            comment::write(watcher, key).await?;
            // Of two watchers that comment at once, the first has it.
            poll::refresh(watcher, key).await?;
        }
        if !is_ready(watcher) || watcher.ticket(key).comment.is_none() {
            return Ok(None);
        }
    }

    let ticket = watcher.ticket(key);
    let mut project = watcher.project.clone();
    let used = spending::total(&project.records_of(ticket.mission.as_ref().unwrap_or(key)))?;
    let allowance = project.config.adapters.watch.for_an_issue();
    let context = &mut project.context;
    context.host.meter =
        watcher.day.meter.inner(Scope::Issue, allowance, used.since(ticket.used_before));
    context.observer = spending::recording(context, &watcher.day.records);
    context.cancel = context.cancel.child_token();
    watcher.running.insert(key.clone(), context.cancel.clone());
    Ok(Some(Job { key: key.clone(), how: options(watcher), ticket, project }))
}

impl Job {
    pub(super) async fn run(self) -> Ended {
        let slug = self.ticket.mission.as_ref().unwrap_or(&self.key);
        let calls_before =
            spending::total(&self.project.records_of(slug)).unwrap_or_default().calls;
        let run = async {
            let schedule = Schedule::of_one(self.record(slug)?);
            Ok(many::run(&self.project, schedule, &self.how).await?.pop().and_then(|ran| ran.error))
        };
        let error = run.await.unwrap_or_else(Some);
        Ended { key: self.key, calls_before, error }
    }

    fn record(&self, slug: &Slug) -> Result<Record> {
        let Self { project, ticket, .. } = self;
        let Some(number) = ticket.issue else {
            let backlog = project.backlog()?;
            return match backlog.tasks()?.get(slug) {
                Some(task) => subject::resolve_task(project, &backlog, task),
                None => subject::named(project, Some(slug.as_str())),
            };
        };
        let new =
            || issue::new_record(project, slug.clone(), number, &ticket.title, &ticket.request);
        project.record(slug)?.map_or_else(new, Ok)
    }
}

/// Records how a job ended, and tells the operator.
pub(super) async fn finish(watcher: &mut Watcher, ended: Ended) -> Result<()> {
    let Ended { key, calls_before, error } = ended;
    let was_stopped = watcher.running.remove(&key).is_some_and(|cancel| cancel.is_cancelled());
    let mut ticket = watcher.ticket(&key);
    let slug = ticket.mission.clone().unwrap_or_else(|| key.clone());
    let calls = spending::total(&watcher.project.records_of(&slug))?.calls;
    ticket.records = watcher.digest_of_records(&slug);
    let record = watcher.project.record(&slug).ok().flatten();
    let summary = record.as_ref().map(Summary::of);
    ticket.pull = record.as_ref().and_then(|record| open_pull(record, ticket.pull.take()));
    // A message that came as the job ended.
    let has_unread = record
        .is_some_and(|record| record.history.has_unread(px_agents::Step::Active, record.messages));

    let mut notice = None;
    match (&summary, &error) {
        (Some(summary @ Summary { state: State::Done, .. }), _) => {
            let commit = summary.commit.map(|it| it.short()).unwrap_or_default();
            ticket.set(Standing::Landed, format!("{commit} on {}", summary.base));
            watcher.note_landing(&slug);
            notice = Some(Notice::Landed);
        }
        // Whoever stopped it has said how it stands.
        _ if was_stopped => return watcher.put(&key, ticket),
        (_, Some(error)) if may_pass(watcher, &mut ticket, error) => {
            watcher
                .project
                .context
                .for_mission(&slug)
                .warn(format!("{error}; px tries again later"));
            watcher.deferred.insert(key.clone());
            return watcher.put(&key, ticket);
        }
        (_, None) if has_unread => return watcher.put(&key, ticket),
        (Some(summary), None) => {
            let by_person = summary.awaits_approval.then(|| match summary.pull_request {
                Some(_) => "a person is to merge it".to_owned(),
                None => summary.notice.clone().unwrap_or_default(),
            });
            ticket.set(
                Standing::Waits,
                by_person.or(summary.pull_request_waits.clone()).unwrap_or_default(),
            );
            notice = summary.awaits_approval.then_some(Notice::Attention);
        }
        (None, None) => ticket.set(Standing::HandedBack, "its mission has no record"),
        (_, Some(error)) if notify::is_for_a_person(error) => {
            let question = summary.as_ref().and_then(|it| it.attention.as_ref());
            ticket.set(
                Standing::Asks,
                question.map_or_else(|| error.to_string(), ToString::to_string),
            );
            notice = Some(Notice::Attention);
        }
        (_, Some(error)) => {
            ticket.set(Standing::HandedBack, error.to_string());
            ticket.cause = cause_of(error, summary.as_ref());
            notice = (error.exit() != Exit::Interrupted).then_some(Notice::Failed);
        }
    }
    ticket.retries = 0;
    // A rebase, or one more look at a pull request, is no news.
    notice.take_if(|it| *it == Notice::Attention && ticket.told_at.replace(calls) == Some(calls));
    let said = format!("{} {}: {}", ticket.name(&key), ticket.standing, ticket.reason);
    let project = watcher.project.clone();
    let mut pause = None;
    if ticket.cause.is_some() || calls > calls_before {
        let now = project.context.now().timestamp();
        pause = watcher.stored.limits.count(ticket.cause.clone(), watcher.base, now);
    }
    watcher.put(&key, ticket)?;
    watcher.save()?;
    if watcher.how.once {
        let mut row = watcher.describe(&key);
        row.has_just_failed = notice == Some(Notice::Failed);
        watcher.ended.insert(key, row);
    }
    if let Some(notice) = notice {
        notify::send(&project, notice, summary.as_ref(), &said).await;
    }
    if let Some(text) = pause {
        project.context.warn(&text);
        notify::send(&project, Notice::Paused, None, &text).await;
    }
    Ok(())
}

fn open_pull(record: &Record, earlier: Option<OpenPull>) -> Option<OpenPull> {
    let progress = &record.progress;
    let (number, proposed) =
        progress.pull.zip(progress.proposed).filter(|_| progress.state != State::Done)?;
    let mut remarks = progress.seen_remarks.clone();
    // One that the job did not get to must not start job after job.
    remarks.extend(earlier.iter().flat_map(|it| it.remarks.clone()));
    remarks.sort();
    remarks.dedup();
    let same = earlier.filter(|it| it.proposed.commit == proposed.commit);
    Some(OpenPull {
        number,
        proposed,
        awaits_person: progress.awaits_approval,
        remarks,
        revision: same.as_ref().and_then(|it| it.revision),
        looked_at: same.as_ref().map(|it| it.looked_at).unwrap_or_default(),
        base: same.map_or(proposed.base, |it| it.base),
        is_settled: false,
    })
}

/// Whether the same job may do better later, with no one doing anything.
fn may_pass(watcher: &mut Watcher, ticket: &mut Ticket, error: &Error) -> bool {
    match error {
        Error::Busy(_) => true,
        Error::Forge(error) if error.may_pass() => true,
        Error::Agent(px_agents::Error::OverBudget(over)) => {
            matches!(over.scope(), Scope::Day | Scope::Run)
        }
        Error::Agent(px_agents::Error::Exhausted { agents, .. }) => {
            let back_at = agents.iter().filter_map(|agent| agent.back_at).min();
            watcher.stored.limits.asleep_until = back_at;
            back_at.is_some()
        }
        // While Gitea shuts down, it refuses a good token.
        Error::Git(_) | Error::Forge(_) => {
            ticket.retries += 1;
            ticket.retries <= RETRIES
        }
        _ => false,
    }
}

fn cause_of(error: &Error, summary: Option<&Summary>) -> Option<Cause> {
    let is_base_red = summary.is_some_and(|it| {
        it.base_gate == Some(BaseGate::Failed)
            && it.objections.iter().any(|it| matches!(it.source, px_review::Source::Gate(_)))
    });
    Some(match error {
        Error::Mission(MissionError::BaseFails { .. }) => Cause::RedBase,
        Error::Mission(MissionError::NotAccepted { .. }) if is_base_red => Cause::RedBase,
        Error::Agent(px_agents::Error::NotLoggedIn { agent, .. }) => {
            Cause::Other(format!("{agent} is not logged in"))
        }
        Error::Agent(px_agents::Error::Exhausted { .. }) => {
            Cause::Other("no agent is available".into())
        }
        Error::Agent(px_agents::Error::Failed { agent, .. }) => {
            Cause::Other(format!("{agent} fails"))
        }
        Error::Git(_) => Cause::Other("git fails".into()),
        Error::Loop(px_review::Error::NeedsIgnoredFiles { .. }) => Cause::RedBase,
        _ if error.exit() == Exit::CouldNotRun => {
            Cause::Other(px_agents::text::headline(&error.to_string(), 200))
        }
        _ => return None,
    })
}

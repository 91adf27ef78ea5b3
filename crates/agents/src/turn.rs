//! One agent's turn at a task: its runs, with the waits and retries between them.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::limit::{self, THROTTLE};
use crate::process::Ending;
use crate::remote::{CUT_OFF, TurnEnd};
use crate::run::{Runner, keep_transcript};
use crate::store::FileError;
use crate::task::AnswerForm;
use crate::{
    Access, Agent, Allowance, Block, Blocklist, Conversation, Diagnosis, Error, EventKind, Meter,
    Observer, Remote, Result, Task, TurnOrder, TurnReport, text,
};

/// How many throttles one agent may wait out in one task.
const THROTTLE_WAITS: u32 = 3;

/// How much of what a program printed comes back from a worker.
const TRANSCRIPT_BYTES: usize = 2 << 20;

/// Takes the turn on this machine. `note` says what an earlier agent did.
pub(crate) async fn here(
    runner: &Runner,
    blocklist: &Blocklist,
    agent: &Agent,
    task: &Task,
    note: &str,
) -> Result<TurnEnd> {
    let mut resume = task
        .follow_up
        .as_ref()
        .filter(|(conversation, _)| conversation.agent == agent.name && conversation.id.is_some());
    let mut throttles = 0;
    let mut delays = runner.registry.retry_delays();
    let mut after = "";
    loop {
        let prompt = resume.map_or(task.prompt.as_str(), |(_, text)| text);
        let prompt = format!("{note}{prompt}{after}");
        let conversation = resume.map(|(conversation, _)| conversation);
        let (ending, transcript) = runner.run_once(agent, task, &prompt, conversation).await?;
        if ending == Ending::Cancelled {
            return Err(Error::Cancelled);
        }
        if matches!(ending, Ending::TimedOut(_)) {
            runner.host.meter.ensure_some_is_left()?;
        }
        let now = runner.host.clock.now();
        let activity = || transcript.activity.text();
        let out = |back_at, why, failure| {
            Ok(TurnEnd::Out { activity: activity(), back_at, why, failure })
        };
        let diagnosis = agent.diagnose_run(ending, &transcript, &now);
        // A proxy's refusal looks to a program like a provider's.
        if let (Diagnosis::Failure { .. } | Diagnosis::LoggedOut { .. }, Some(denial)) =
            (&diagnosis, transcript.denial.clone())
        {
            return Err(Error::Denied { who: agent.name.to_string(), denial });
        }
        match diagnosis {
            Diagnosis::Success => {
                let id = transcript.conversation.clone();
                return Ok(TurnEnd::Done {
                    conversation: Conversation {
                        agent: agent.name.clone(),
                        id,
                        reported: transcript.usage,
                    },
                    text: transcript.answer(),
                    is_cut: transcript.is_cut(),
                });
            }
            Diagnosis::Limit { resets_at, until, said } => {
                let wait = resets_at.map(|time| runner.time_until(time));
                let Some(wait) = wait.filter(|wait| *wait < THROTTLE) else {
                    let reason = Some(format!("usage limit: {said}"));
                    blocklist.extend(agent, &Block { until: Some(until), resets_at, reason })?;
                    runner.emit(agent, task, EventKind::LimitHit { until, said });
                    return Ok(TurnEnd::Blocked { activity: activity() });
                };
                throttles += 1;
                if throttles > THROTTLE_WAITS {
                    let why = format!("still throttled after {THROTTLE_WAITS} waits ({said})");
                    return out(now.timestamp().checked_add(THROTTLE).ok(), why, None);
                }
                runner.emit(agent, task, EventKind::Throttled { wait });
                runner.sleep(wait).await?;
            }
            Diagnosis::LoggedOut { said } => {
                return Ok(TurnEnd::LoggedOut { activity: activity(), said });
            }
            Diagnosis::Failure { .. } if matches!(ending, Ending::Silent(_)) => {
                return out(None, ending.to_string(), None);
            }
            // A model that is not on this machine fails like anything else.
            Diagnosis::Failure { said } if agent.local_model.is_some() && resume.is_none() => {
                return out(None, format!("{ending}: {said}"), None);
            }
            Diagnosis::Failure { said }
                if limit::is_temporary_failure(agent.adapter, ending, &transcript) =>
            {
                let how = text::headline(&failure(ending, &text::one_line(&said)), 300);
                let Some(wait) = delays.next() else { return out(None, how.clone(), Some(how)) };
                runner.emit(agent, task, EventKind::FailedTemporarily { how, wait });
                runner.sleep(wait).await?;
                after = if task.access == Access::ReadOnly { "" } else { CUT_OFF };
            }
            Diagnosis::Failure { .. } if resume.is_some() => {
                runner.emit(agent, task, EventKind::StartingAfresh);
                resume = None;
            }
            Diagnosis::Failure { said } => {
                return Ok(TurnEnd::Failed { how: failure(ending, &said) });
            }
        }
    }
}

/// Has a worker take the turn. What it spends there is counted here. It gives `None` if no
/// worker began it.
pub(crate) async fn elsewhere(
    runner: &Runner,
    remote: &dyn Remote,
    agent: &Agent,
    task: &Task,
    note: &str,
) -> Result<Option<TurnEnd>> {
    let vars = task.vars.iter().map(|(name, value)| (name.clone(), value.to_string_lossy().into()));
    let order = TurnOrder {
        agent: agent.name.clone(),
        step: task.step,
        access: task.access,
        prompt: task.prompt.clone(),
        vars: vars.collect(),
        note: note.to_owned(),
        follow_up: task.follow_up.clone(),
        schema: task.answer.as_ref().map(|form| form.schema.clone()),
        models: (*runner.models).clone(),
        failed_fix_rounds: task.failed_fix_rounds,
        time_left: runner.host.meter.within_time_left(None),
    };
    let meter = runner.host.meter.clone();
    let name = agent.name.clone();
    let step = task.step;
    let has_started = Arc::new(AtomicBool::new(false));
    let started = Arc::clone(&has_started);
    let observer: Observer<EventKind> = runner.observer.wrap(move |kind| {
        started.store(true, Ordering::Relaxed);
        meter.count(&kind);
        crate::Event { agent: name.clone(), step, kind }
    });
    let report = remote.turn(task, order, observer).await;
    // A worker that ran out of time only knows that it did.
    let report = report.or_else(|error| {
        runner.host.meter.ensure_some_is_left()?;
        Err(error)
    });
    let Some(TurnReport { mut end, transcript }) = report? else {
        let cut_off = TurnEnd::Blocked { activity: String::new() };
        return Ok(has_started.load(Ordering::Relaxed).then_some(cut_off));
    };
    keep_transcript(agent, task, &transcript)?;
    if let TurnEnd::Done { conversation, .. } = &mut end {
        // A worker does not get to say who did the work.
        conversation.agent = agent.name.clone();
    }
    Ok(Some(end))
}

/// Takes the turn that another machine has ordered. `task` has only its place and its confinement.
pub(crate) async fn ordered(
    runner: &Runner,
    blocklist: &Blocklist,
    order: TurnOrder,
    mut task: Task,
) -> Result<TurnReport> {
    let agent = runner.registry.installed(&order.agent)?;
    if blocklist.block_on(agent, &runner.host.clock.now())?.is_some() {
        let end = TurnEnd::Blocked { activity: String::new() };
        return Ok(TurnReport { end, transcript: String::new() });
    }
    let temp = runner.host.env.temp_dir();
    let transcripts = tempfile::tempdir_in(temp).map_err(FileError::io(temp))?;
    task.access = order.access;
    task.prompt = order.prompt;
    task.failed_fix_rounds = order.failed_fix_rounds;
    task.follow_up = order.follow_up;
    task.vars.splice(..0, order.vars.into_iter().map(|(name, value)| (name, value.into())));
    task.answer = order.schema.map(|schema| AnswerForm { schema, check: |_| Ok(()) });
    task.transcripts = Some(transcripts.path().to_owned());
    let mut runner = Runner { models: Arc::new(order.models), ..runner.clone() };
    let allowance = Allowance { time: order.time_left, ..Allowance::default() };
    runner.host.meter = Meter::new(allowance, Allowance::default());
    let end = here(&runner, blocklist, agent, &task, &order.note).await?;
    Ok(TurnReport { end, transcript: all_in(transcripts.path()) })
}

fn all_in(transcripts: &Path) -> String {
    let files = std::fs::read_dir(transcripts).into_iter().flatten().flatten();
    let mut files: Vec<_> = files.map(|file| file.path()).collect();
    files.sort();
    let bytes: Vec<_> = files.iter().flat_map(std::fs::read).flatten().collect();
    text::ending(&String::from_utf8_lossy(&bytes), TRANSCRIPT_BYTES).to_owned()
}

fn failure(ending: Ending, said: &str) -> String {
    format!("{ending}{}{said}", if said.is_empty() { "" } else { ": " })
}

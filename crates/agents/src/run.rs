//! One run of one agent's program.

use std::convert::Infallible;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::adapter::{Launch, Reader, Transcript, acp};
use crate::in_process::Embedded;
use crate::limit::{self, THROTTLE};
use crate::process::{Activity, Ending, Finished, Process};
use crate::store::FileError;
use crate::{
    Access, Agent, CancellationToken, Conversation, Error, Event, EventKind, Host, Models,
    Observer, Registry, Result, Sandbox, Task, Usage, watchdog,
};

/// The largest prompt. It is far more than any model reads.
const MAX_PROMPT_BYTES: usize = 8 << 20;
/// How much of a run's output goes to its transcript on disk, apart from its last lines.
const MAX_TRANSCRIPT_BYTES: usize = 16 << 20;

const MAX_DEPTH: u32 = 2;

/// Runs the agent that has been chosen.
#[derive(Clone, Debug)]
pub(crate) struct Runner {
    pub(crate) host: Host,
    pub(crate) registry: Arc<Registry>,
    pub(crate) models: Arc<Models>,
    pub(crate) cancel: CancellationToken,
    pub(crate) observer: Observer<Event>,
}

impl Runner {
    pub(crate) async fn run_once(
        &self,
        agent: &Agent,
        task: &Task,
        prompt: &str,
        resume: Option<&Conversation>,
    ) -> Result<(Ending, Transcript)> {
        if prompt.len() > MAX_PROMPT_BYTES {
            let step = task.step;
            let bytes = prompt.len();
            return Err(Error::PromptTooLarge { step, bytes, limit: MAX_PROMPT_BYTES });
        }
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.host.meter.ensure_some_is_left()?;
        if let Some(code) = &agent.embedded {
            return Ok(self.run_in_process(agent, code, task, prompt).await);
        }
        let program = agent.path().unwrap_or(Path::new(&agent.program));
        let cannot_start = |source| Error::Spawn { program: program.to_owned(), source };
        let temp = self.host.env.temp_dir();
        let scratch = tempfile::tempdir_in(temp).map_err(FileError::io(temp))?;
        let choice = self.models.choice(agent, task.step, task.failed_fix_rounds);
        let confinement = match task.confinement.clone() {
            Some(confinement) => confinement,
            None => Sandbox::of(&self.host).confinement(drop)?.not_for_a_gate(),
        };
        let mut confinement = agent.needing(confinement);
        confinement.own.push(scratch.path().to_owned());
        let launch = Launch {
            access: task.access,
            full_access: agent.full_access && task.access != Access::ReadOnly,
            choice: &choice,
            local_model: agent.local_model.as_deref(),
            resume: resume.and_then(|conversation| conversation.id.as_deref()),
            schema: task.answer.as_ref().map(|form| &form.schema),
            scratch: scratch.path(),
            is_confined: confinement.mechanism.is_some(),
        };
        let mut process = self.process(agent, program, task);
        process.input = prompt.into();
        process.confinement = Some(confinement);
        let process = agent.adapter.prepare(&launch, process).map_err(cannot_start)?;

        let emit = |kind| self.emit(agent, task, kind);
        let mut log =
            task.transcripts.as_deref().map(|dir| Log::create(dir, agent, task)).transpose()?;
        let mut reader = Reader::new(agent.adapter);
        emit(EventKind::Started { resumed: resume.is_some() });
        let observe = |bytes: &[u8], events: Vec<EventKind>| {
            log.iter_mut().for_each(|log| log.write(bytes));
            events.into_iter().for_each(emit);
        };
        let finished = match agent.adapter.speaks_acp() {
            true => acp::converse(process, &launch, &mut reader, &self.cancel, observe).await,
            false => listen(process, &mut reader, &self.cancel, observe).await,
        };
        let finished = finished.map_err(cannot_start)?;
        log.into_iter().for_each(|log| log.finish(&finished));

        let mut transcript = reader.finish();
        agent.adapter.collect(scratch.path(), &mut transcript);
        transcript.denial = finished.denial;
        let earlier = resume.map(|conversation| conversation.reported).unwrap_or_default();
        let usage = agent.adapter.usage_since(earlier, transcript.usage);
        emit(EventKind::Finished { model: choice.model, usage, elapsed: finished.elapsed });
        Ok((finished.ending, transcript))
    }

    /// Gives what a command would have left, had it printed the same reply or error.
    async fn run_in_process(
        &self,
        agent: &Agent,
        Embedded(code): &Embedded,
        task: &Task,
        prompt: &str,
    ) -> (Ending, Transcript) {
        let emit = |kind| self.emit(agent, task, kind);
        let start = Instant::now();
        emit(EventKind::Started { resumed: false });
        let limit = self.time_limit().unwrap_or(Duration::MAX);
        let work = tokio::time::timeout(limit, code.work(task, prompt));
        let outcome = self.cancel.run_until_cancelled(work).await;
        let mut reader = Reader::new(agent.adapter);
        let (ending, events) = match outcome {
            Some(Ok(Ok(reply))) => {
                (Ending::Exited(0), reader.stdout(format!("{reply}\n").as_bytes()))
            }
            Some(Ok(Err(error))) => {
                (Ending::Exited(1), reader.stderr(format!("{error}\n").as_bytes()))
            }
            Some(Err(_)) => (Ending::TimedOut(limit), Vec::new()),
            None => (Ending::Cancelled, Vec::new()),
        };
        events.into_iter().for_each(emit);
        emit(EventKind::Finished {
            model: None,
            usage: Usage::default(),
            elapsed: start.elapsed(),
        });
        (ending, reader.finish())
    }

    pub(crate) fn emit(&self, agent: &Agent, task: &Task, kind: EventKind) {
        self.host.meter.count(&kind);
        self.observer.emit(Event { agent: agent.name.clone(), step: task.step, kind });
    }

    pub(crate) fn time_until(&self, time: Timestamp) -> Duration {
        self.host.clock.now().timestamp().duration_until(time).try_into().unwrap_or_default()
    }

    pub(crate) async fn sleep(&self, duration: Duration) -> Result<()> {
        let Self { host, cancel, .. } = self;
        let duration = host.meter.within_time_left(Some(duration)).unwrap_or(duration);
        cancel.run_until_cancelled(tokio::time::sleep(duration)).await.ok_or(Error::Cancelled)?;
        Ok(host.meter.ensure_some_is_left()?)
    }

    fn time_limit(&self) -> Option<Duration> {
        self.host.meter.within_time_left(self.registry.time_limit())
    }

    /// How many agents that px started stand above this process.
    fn depth(&self) -> u32 {
        self.host.env.text("PX_DEPTH").map_or(0, |depth| depth.parse().unwrap_or(MAX_DEPTH))
    }

    /// An agent may use px, and so may start agents. Those may not.
    pub(crate) fn ensure_shallow(&self) -> Result<()> {
        if self.depth() < MAX_DEPTH { Ok(()) } else { Err(Error::TooDeep { limit: MAX_DEPTH }) }
    }

    fn process(&self, agent: &Agent, program: &Path, task: &Task) -> Process {
        let access = if task.access == Access::ReadOnly { "read-only" } else { "write" };
        // A px that an agent started must not hand that agent's variables down.
        let mut env = (self.host.env.clone())
            .without(&["PX_ROLE", "PX_MISSION_DIR", "PX_SOURCE_COMMIT", "PX_MODEL", "PX_EFFORT"])
            .with("PX_AGENT", agent.name.as_str())
            .with("PX_STEP", task.step.as_str())
            .with("PX_DEPTH", (self.depth() + 1).to_string())
            .with("PX_ACCESS", access);
        for (name, value) in &task.vars {
            env = env.with(name, value);
        }
        let mut process = Process::new(program, &task.dir, &env).args(&agent.args);
        process.time_limit = self.time_limit();
        process.silence_limit = self.registry.silence_limit();
        process.watchdog = watchdog::timings(&self.host.env, task.step);
        process
    }
}

/// Runs a program that has its whole prompt on stdin. `observe` gets all that it prints, with the
/// events in that.
async fn listen(
    process: Process,
    reader: &mut Reader,
    cancel: &CancellationToken,
    mut observe: impl FnMut(&[u8], Vec<EventKind>) + Send,
) -> std::io::Result<Finished> {
    let first_notice = process.watchdog.map(|(first, _)| first).unwrap_or_default();
    let stop = cancel.child_token();
    let (held_up, changes) = watch::channel(false);
    let patience = process.silence_limit.map_or(THROTTLE, |limit| limit.min(THROTTLE));
    let finished = process.run(&stop, |activity| {
        match activity {
            Activity::Stdout(bytes) => observe(bytes, reader.stdout(bytes)),
            Activity::Stderr(bytes) => observe(bytes, reader.stderr(bytes)),
            Activity::NoOutputYet { pid, elapsed } => {
                let starting_up = elapsed < first_notice;
                observe(&[], vec![EventKind::NoOutputYet { pid, elapsed, starting_up }]);
            }
        }
        let is_held_up = reader.logged_error().is_some_and(limit::is_stated_in);
        held_up.send_if_modified(|was| std::mem::replace(was, is_held_up) != is_held_up);
    });
    let mut finished = tokio::select! {
        finished = finished => finished?,
        never = stop_when_held_up(changes, patience, &stop) => match never {},
    };
    if finished.ending == Ending::Cancelled && !cancel.is_cancelled() {
        finished.ending = Ending::Silent(patience);
    }
    Ok(finished)
}

/// Ends a program that waits longer for a limit to pass than px itself would.
async fn stop_when_held_up(
    mut held_up: watch::Receiver<bool>,
    patience: Duration,
    stop: &CancellationToken,
) -> Infallible {
    while held_up.wait_for(|is| *is).await.is_ok() {
        if timeout(patience, held_up.wait_for(|is| !is)).await.is_err() {
            stop.cancel();
            break;
        }
    }
    std::future::pending().await
}

/// Keeps what a run on a worker printed with the task's other transcripts.
pub(crate) fn keep_transcript(agent: &Agent, task: &Task, text: &str) -> Result<(), FileError> {
    let Some(dir) = task.transcripts.as_deref().filter(|_| !text.is_empty()) else { return Ok(()) };
    Log::create(dir, agent, task).map(|mut log| log.write(text.as_bytes()))
}

/// A run's output on disk. A full disk costs the transcript, not the run.
struct Log {
    file: File,
    seen: usize,
}

impl Log {
    fn create(dir: &Path, agent: &Agent, task: &Task) -> Result<Self, FileError> {
        std::fs::create_dir_all(dir).map_err(FileError::io(dir))?;
        let name = agent.name.as_str().replace(|c: char| !c.is_alphanumeric(), "-");
        let mut number = std::fs::read_dir(dir).map_err(FileError::io(dir))?.count();
        loop {
            number += 1;
            let path = dir.join(format!("{number:03}-{}-{name}.log", task.step));
            match File::create_new(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                file => return Ok(Self { file: file.map_err(FileError::io(&path))?, seen: 0 }),
            }
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        let room = MAX_TRANSCRIPT_BYTES.saturating_sub(self.seen);
        let _ = self.file.write_all(&bytes[..bytes.len().min(room)]);
        self.seen = self.seen.saturating_add(bytes.len());
    }

    fn finish(mut self, finished: &Finished) {
        if self.seen > MAX_TRANSCRIPT_BYTES {
            let total = self.seen;
            let Finished { stdout, stderr, .. } = finished;
            let _ = write!(
                self.file,
                "\n[px: cut; the last of {total} bytes follow]\n{stdout}\n{stderr}"
            );
        }
    }
}

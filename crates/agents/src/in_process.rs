//! Agents that are code in the caller's own process.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;

use crate::adapter::{Reader, Transcript};
use crate::process::Ending;
use crate::{Agent, EventKind, Launcher, Task, Usage};

/// An agent with no program. Add one with [`Host::with_agent`](crate::Host::with_agent).
///
/// It is trusted no more than any other: its work passes the same checks, and an error that reads
/// as a usage limit blocks it and hands the task on. Its future is dropped to cancel it.
#[async_trait]
pub trait InProcessAgent: Send + Sync {
    /// Does what `prompt` says in [`Task::dir`], and gives its reply. px commits what it leaves.
    /// `prompt` is the task's own, after a note on any agent that had to stop.
    async fn work(
        &self,
        task: &Task,
        prompt: &str,
    ) -> Result<String, Box<dyn std::error::Error + Send + Sync>>;
}

#[derive(Clone)]
pub(crate) struct Embedded(pub(crate) Arc<dyn InProcessAgent>);

impl std::fmt::Debug for Embedded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("InProcessAgent")
    }
}

impl Launcher {
    /// Gives what a command would have left, had it printed the same reply or error.
    pub(crate) async fn run_in_process(
        &self,
        agent: &Agent,
        Embedded(code): &Embedded,
        task: &Task,
        prompt: &str,
    ) -> (Ending, Transcript) {
        let emit = |kind| self.emit(agent, task, kind);
        let start = Instant::now();
        emit(EventKind::Started { resumed: false });
        let limit = self.registry.time_limit().unwrap_or(Duration::MAX);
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
}

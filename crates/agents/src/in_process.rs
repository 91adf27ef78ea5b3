//! Agents that are code in the caller's own process.

use std::sync::Arc;

use async_trait::async_trait;

use crate::Task;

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

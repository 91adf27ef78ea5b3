//! Work that goes on beside the drawing thread.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};

use px_core::agents::{CancellationToken, Observer};
use px_core::backmerge::Options;
use px_core::git::Repo;
use px_core::{Context, Event, EventKind, Result};

use super::wake::Wake;

/// How many messages a job may be ahead of its screen before it has to wait.
const BACKLOG: usize = 1024;

/// What screens reach the engine with.
#[derive(Clone)]
pub(super) struct Engine {
    pub(super) context: Context,
    pub(super) repo: Repo,
    /// What the command line asked for.
    pub(super) options: Options,
    runtime: tokio::runtime::Handle,
    waker: Sender<Wake>,
    /// Set while a wake is on its way, so that a flood of messages cannot queue ahead of a key.
    is_waking: Arc<AtomicBool>,
}

impl Engine {
    pub(super) fn new(mut context: Context, options: Options, waker: Sender<Wake>) -> Result<Self> {
        let wake = waker.clone();
        let seen = Mutex::new(HashSet::new());
        context.observer = Observer::new(move |event: Event| {
            // A mission's own are in its log, and a file that is read each second warns once.
            let is_new =
                |text: &String| seen.lock().is_ok_and(|mut seen| seen.insert(text.clone()));
            if let (None, EventKind::Warning(text)) = (event.mission, event.kind)
                && is_new(&text)
            {
                let _ = wake.send(Wake::Warning(text));
            }
        });
        let runtime = tokio::runtime::Handle::current();
        let is_waking = Arc::default();
        Ok(Self { repo: context.repo()?, context, options, runtime, waker, is_waking })
    }

    /// Says that the screens are about to read their messages.
    pub(super) fn woke(&self) {
        self.is_waking.store(false, Ordering::SeqCst);
    }

    /// Starts `work`, whose result is its last message. A signal does not cancel it: the interface
    /// does that, and not while the user is away in a checkout that the work holds.
    pub(super) fn spawn<M: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(Context, Post<M>) -> M + Send + 'static,
    ) -> Job<M> {
        let (sender, messages) = mpsc::sync_channel(BACKLOG);
        let post = Post { sender, engine: self.clone() };
        let mut context = self.context.clone();
        context.cancel = CancellationToken::new();
        let cancel = context.cancel.clone();
        let runtime = self.runtime.clone();
        let thread = std::thread::spawn(move || {
            post.send(runtime.block_on(work(context, post.clone())));
        });
        Job { messages, cancel, thread }
    }
}

/// How a job reports to its screen.
pub(super) struct Post<M> {
    sender: SyncSender<M>,
    engine: Engine,
}

impl<M> Clone for Post<M> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), engine: self.engine.clone() }
    }
}

impl<M> Post<M> {
    pub(super) fn send(&self, message: M) {
        if self.sender.send(message).is_ok() && !self.engine.is_waking.swap(true, Ordering::SeqCst)
        {
            let _ = self.engine.waker.send(Wake::Job);
        }
    }
}

/// Work in progress. Dropping it cancels the work.
pub(super) struct Job<M> {
    messages: Receiver<M>,
    cancel: CancellationToken,
    thread: std::thread::JoinHandle<()>,
}

impl<M> Job<M> {
    /// What it has sent since the last call.
    pub(super) fn messages(&self) -> Vec<M> {
        self.messages.try_iter().take(BACKLOG + 1).collect()
    }

    pub(super) fn next(&self) -> Option<M> {
        self.messages.try_recv().ok()
    }

    pub(super) fn cancel(&self) {
        self.cancel.cancel();
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Whether its thread is over, as it is after a panic too.
    pub(super) fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }
}

impl<M> Drop for Job<M> {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// Reads what a screen wants to show, one thing at a time, passing over what is no longer wanted.
pub(super) struct Loader<K, V> {
    key: Option<K>,
    job: Option<Job<V>>,
}

impl<K, V> Default for Loader<K, V> {
    fn default() -> Self {
        Self { key: None, job: None }
    }
}

impl<K: Clone + PartialEq + Send + 'static, V: Send + 'static> Loader<K, V> {
    /// Sees to it that `read` runs for `key`. Gives a value that has just come in, with its key.
    pub(super) fn want(
        &mut self,
        engine: &Engine,
        key: K,
        read: impl FnOnce(&Engine, K) -> V + Send + 'static,
    ) -> Option<(K, V)> {
        let mut arrived = None;
        if let Some(job) = &self.job {
            arrived = self.key.clone().zip(Some(job.next()?));
            self.job = None;
        }
        if self.key.as_ref() != Some(&key) {
            let own = engine.clone();
            self.key = Some(key.clone());
            self.job = Some(engine.spawn(async move |_, _| read(&own, key)));
        }
        arrived
    }
}

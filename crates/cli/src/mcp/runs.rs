//! Commands that go on after the call that started them has been answered.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use px_core::agents::{CancellationToken, Observer};
use px_core::{Context, Event, Exit, Level};
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::invocation::Invocation;
use crate::session::Session;

#[derive(Clone, Default)]
struct State {
    /// How many things have happened, and the latest.
    progress: (u32, String),
    result: Option<(Value, Exit)>,
}

#[derive(Clone)]
pub(super) struct Run {
    id: String,
    cancel: CancellationToken,
    state: watch::Receiver<State>,
}

#[derive(Clone, Default)]
pub(super) struct Runs(Arc<Mutex<Vec<Run>>>);

impl Runs {
    fn all(&self) -> std::sync::MutexGuard<'_, Vec<Run>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, id: &str) -> Option<Run> {
        self.all().iter().find(|run| run.id == id).cloned()
    }

    pub(super) fn start(&self, server: &Context, invocation: Invocation) -> Run {
        let (sender, state) = watch::channel(State::default());
        let mut context = server.clone();
        let reporter = sender.clone();
        let cancel = server.cancel.child_token();
        context.cancel = cancel.clone();
        context.observer = Observer::new(move |event: Event| {
            if event.level() > Level::Output {
                reporter.send_modify(|state| {
                    state.progress = (state.progress.0.saturating_add(1), event.to_string())
                });
            }
        });
        // Git work blocks, so each run gets a thread.
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || {
            let report = runtime.block_on(invocation.run(Session::for_a_program(context)));
            sender.send_modify(|state| state.result = Some(report.into_json()));
        });
        let mut all = self.all();
        let run = Run { id: format!("run-{}", all.len() + 1), cancel, state };
        all.push(run.clone());
        run
    }

    /// Waits for each run to reach a safe point, and to clear up its checkouts.
    pub(super) async fn stop_all(&self) {
        let all = self.all().clone();
        all.iter().for_each(Run::cancel);
        for mut run in all {
            let _ = run.state.wait_for(|state| state.result.is_some()).await;
        }
    }
}

impl Run {
    pub(super) fn cancel(&self) {
        self.cancel.cancel();
    }

    pub(super) fn pending(&self) -> Value {
        json!({"runId": self.id, "running": true, "latest": self.state.borrow().progress.1})
    }

    /// The result, if it comes within `wait`. Meanwhile the client hears of progress, if it asked to.
    pub(super) async fn follow(
        &self,
        wait: Duration,
        client: &RequestContext<RoleServer>,
    ) -> Option<(Value, Exit)> {
        let mut state = self.state.clone();
        let deadline = tokio::time::Instant::now() + wait;
        let mut told = 0;
        loop {
            let State { progress: (count, latest), result } = state.borrow_and_update().clone();
            if let Some(token) = client.meta.get_progress_token().filter(|_| count > told) {
                told = count;
                let _ = client
                    .peer
                    .notify_progress(
                        ProgressNotificationParam::new(token, count.into()).with_message(latest),
                    )
                    .await;
            }
            if result.is_some() {
                return result;
            }
            if tokio::time::timeout_at(deadline, state.changed()).await.ok()?.is_err() {
                return Some((json!({"error": "the run ended with no result"}), Exit::CouldNotRun));
            }
        }
    }
}

//! Any agent that speaks the Agent Client Protocol, on its stdin and stdout.

mod client;
mod permission;
mod report;

use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc;

use self::client::Turn;
use super::{Adapter, Command, Launch, Reader, Transcript};
use crate::process::{Activity, Ending, Finished, Lines, Process};
use crate::{Access, CancellationToken, EventKind, Usage};

/// A longer message is no message.
const MAX_LINE_BYTES: usize = 16 << 20;
/// How long a program has to end by itself once its stdin is closed.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Acp;

impl Adapter for Acp {
    fn prepare(&self, launch: &Launch<'_>, mut process: Process) -> std::io::Result<Process> {
        // The protocol leaves it to an agent whether it asks at all.
        if let Some(confinement) = &mut process.confinement {
            confinement.is_read_only = launch.access == Access::ReadOnly;
        }
        Command.prepare(launch, process)
    }

    fn read(&self, _: &Value, _: &mut Transcript) {}

    /// Its cost covers the whole session.
    fn usage_since(&self, earlier: Usage, reported: Usage) -> Usage {
        super::Claude.usage_since(earlier, reported)
    }

    fn streams_json(&self) -> bool {
        false
    }

    fn speaks_acp(&self) -> bool {
        true
    }

    fn login(&self) -> &'static str {
        "start its program yourself, and log in there"
    }
}

/// Runs `process` for one turn, whose prompt is its input. `observe` gets all that it prints, with
/// the events in that.
pub(crate) async fn converse(
    mut process: Process,
    launch: &Launch<'_>,
    reader: &mut Reader,
    cancel: &CancellationToken,
    mut observe: impl FnMut(&[u8], Vec<EventKind>) + Send,
) -> std::io::Result<Finished> {
    let prompt = String::from_utf8_lossy(&std::mem::take(&mut process.input)).into_owned();
    let turn = Turn::new(launch, &process.dir, prompt);
    let (to_agent, input) = mpsc::unbounded_channel();
    let (to_client, from_agent) = mpsc::unbounded_channel();
    let (report, mut reports) = mpsc::unbounded_channel();
    let stop = cancel.child_token();
    let shared = std::sync::Mutex::new((reader, &mut observe));
    let pass_on = |bytes: &[u8], read: &mut dyn FnMut(&mut Reader) -> Vec<EventKind>| {
        let mut shared = shared.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let events = read(shared.0);
        (shared.1)(bytes, events);
    };

    let mut lines = Lines::new(MAX_LINE_BYTES);
    let program = async {
        let finished = process.run_with_input(input, &stop, move |activity| match activity {
            Activity::Stdout(bytes) => {
                pass_on(bytes, &mut |_| Vec::new());
                lines.push(bytes, |line| {
                    // Some print a banner first.
                    if line.starts_with(b"{") {
                        let _ = to_client.send(String::from_utf8_lossy(line).into_owned());
                    }
                });
            }
            Activity::Stderr(bytes) => pass_on(bytes, &mut |reader| reader.stderr(bytes)),
            Activity::NoOutputYet { pid, elapsed } => pass_on(&[], &mut |_| {
                vec![EventKind::NoOutputYet { pid, elapsed, starting_up: true }]
            }),
        });
        let finished = finished.await;
        stop.cancel();
        finished
    };
    let client = async {
        let outcome = turn.take(to_agent, from_agent, report).await;
        stop.run_until_cancelled(tokio::time::sleep(GRACE)).await;
        stop.cancel();
        outcome
    };
    let listen = async {
        while let Some(report) = reports.recv().await {
            pass_on(&[], &mut |reader| reader.take_in(|transcript| report.write_to(transcript)));
        }
    };
    let (finished, outcome, ()) = tokio::join!(program, client, listen);

    let mut finished = finished?;
    let is_cut_off =
        outcome.as_ref().is_err_and(agent_client_protocol::is_incoming_transport_closed);
    let was_stopped = finished.ending == Ending::Cancelled && !cancel.is_cancelled();
    if was_stopped || (outcome.is_ok() && finished.ending != Ending::Cancelled) {
        finished.ending = Ending::Exited(0);
    }
    // A program that has died says why on stderr.
    if !is_cut_off || finished.ending.is_success() {
        pass_on(&[], &mut |reader| reader.take_in(|it| report::write_end(&outcome, it)));
    }
    Ok(finished)
}

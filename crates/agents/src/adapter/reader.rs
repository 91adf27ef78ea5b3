//! Turning a program's output into common events, in bounded memory.

use serde_json::Value;

use super::{Adapter, Transcript};
use crate::EventKind;
use crate::answer::MAX_ANSWER_BYTES;
use crate::process::{Lines, TAIL_BYTES};

/// Reads both streams of one run.
pub(crate) struct Reader {
    adapter: &'static dyn Adapter,
    stdout: Lines,
    stderr: Lines,
    transcript: Transcript,
}

impl Reader {
    pub(crate) fn new(adapter: &'static dyn Adapter) -> Self {
        Self {
            adapter,
            stdout: Lines::new(MAX_ANSWER_BYTES),
            stderr: Lines::new(TAIL_BYTES),
            transcript: Transcript::new(),
        }
    }

    /// Takes in the next bytes of stdout, or none at its end, and gives the events in them.
    pub(crate) fn stdout(&mut self, bytes: &[u8]) -> Vec<EventKind> {
        let Self { adapter, stdout, transcript, .. } = self;
        if adapter.streams_json() {
            stdout.push(bytes, |line| read_event(*adapter, line, transcript));
        } else {
            transcript.message.push(bytes);
            transcript.plain.push(bytes);
            if !transcript.is_muted() {
                stdout.push(bytes, |line| transcript.show(line, EventKind::Text));
            }
        }
        std::mem::take(&mut transcript.events)
    }

    /// Like [`Self::stdout`], for stderr.
    pub(crate) fn stderr(&mut self, bytes: &[u8]) -> Vec<EventKind> {
        let Self { adapter, stderr, transcript, .. } = self;
        transcript.stderr.push(bytes);
        if !transcript.is_muted() {
            stderr.push(bytes, |line| {
                if adapter.read_log(&String::from_utf8_lossy(line), transcript) {
                    transcript.show(line, EventKind::Text);
                }
            });
        }
        std::mem::take(&mut transcript.events)
    }

    /// Takes in what did not come as a line of output, and gives the events in it.
    pub(super) fn take_in(&mut self, read: impl FnOnce(&mut Transcript)) -> Vec<EventKind> {
        read(&mut self.transcript);
        std::mem::take(&mut self.transcript.events)
    }

    /// The provider's latest error, if the program has logged one and nothing has happened since.
    pub(crate) fn logged_error(&self) -> Option<&str> {
        self.transcript.logged_error.as_deref()
    }

    pub(crate) fn finish(mut self) -> Transcript {
        self.stdout(&[]);
        self.transcript
    }
}

fn read_event(adapter: &dyn Adapter, line: &[u8], transcript: &mut Transcript) {
    let event = line.starts_with(b"{").then(|| serde_json::from_slice::<Value>(line).ok());
    match event {
        Some(Some(event)) if event.get("type").is_some() => {
            adapter.read(&event, transcript);
            transcript.logged_error = None;
        }
        // An event that was cut short is tool output, or a reply that no earlier one may stand in for.
        Some(None) if line.len() > MAX_ANSWER_BYTES => {
            transcript.set_answer("");
            transcript.has_lost_event = true;
        }
        Some(None) => {}
        _ if line.len() > TAIL_BYTES => {}
        _ => {
            transcript.plain.push(line);
            transcript.plain.push(b"\n");
            transcript.show(line, EventKind::Text);
        }
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;
    use crate::built_in::BUILT_IN;

    const KEYS: &str = "session_id|sessionID|sessionId|thread_id|usage|input_tokens|input|part|tokens|stats|message|content|error|result|rate_limit_info|resetsAt";

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(u64::MAX.into()),
            any::<i64>().prop_map(Value::from),
            "-{0,2}[a-z]{0,3}".prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 40, 8, |inner| {
            prop::collection::vec((KEYS, inner), 0..8).prop_map(Value::from_iter)
        })
    }

    proptest! {
        #[test]
        fn no_stream_upsets_an_adapter_or_plants_a_flag(
            events in prop::collection::vec(("thread.started|turn.completed|result|assistant|init|message|step_finish|error|rate_limit_event", value()), 0..6),
            noise in any::<Vec<u8>>(),
        ) {
            for built_in in BUILT_IN {
                let mut reader = Reader::new(built_in.agent().adapter);
                for (kind, value) in &events {
                    let mut event: Value = KEYS.split('|').map(|key| (key, value.clone())).collect();
                    event["type"] = kind.as_str().into();
                    reader.stdout(format!("{event}\n").as_bytes());
                }
                reader.stdout(&noise);
                prop_assert!(!reader.finish().conversation.unwrap_or_default().starts_with('-'));
            }
        }
    }
}

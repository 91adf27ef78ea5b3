//! What is known of one run, in bounded memory.

use jiff::Timestamp;
use serde_json::Value;

use crate::answer::MAX_ANSWER_BYTES;
use crate::output::Tail;
use crate::process::TAIL_BYTES;
use crate::sandbox::Denial;
use crate::{EventKind, Usage, text};

/// How much of a run's output becomes events, in bytes and in lines.
const MAX_SHOWN_BYTES: usize = 8 << 20;
const MAX_SHOWN_LINES: usize = 100_000;
/// How much of one message or line is shown.
const MAX_EVENT_BYTES: usize = 16 << 10;
/// How much of its latest activity the next agent is told.
const ACTIVITY_BYTES: usize = 4 << 10;

/// What is known of a run.
pub(crate) struct Transcript {
    /// What its sandbox refused it, if it failed on that.
    pub(crate) denial: Option<Denial>,
    /// The latest message, which at the end is the reply.
    pub(super) message: Tail,
    pub(crate) conversation: Option<String>,
    pub(crate) usage: Usage,
    /// The error that the program ended on, from its structured output.
    pub(crate) error: Option<String>,
    /// Set where a structured event says that a usage limit is in force, with its reset time.
    pub(crate) limit: Option<Option<Timestamp>>,
    /// Whether the latest answer of the provider, by a structured event, was to refuse the login.
    pub(crate) is_logged_out: bool,
    /// The provider's latest error, where only the program's log has it and no event has followed.
    pub(crate) logged_error: Option<String>,
    /// What stdout held apart from structured events.
    pub(crate) plain: Tail,
    pub(crate) stderr: Tail,
    pub(crate) activity: Tail,
    pub(super) events: Vec<EventKind>,
    shown: (usize, usize),
    /// Whether an event too long to read has come since the latest message, and may be the reply.
    pub(super) has_lost_event: bool,
}

impl Transcript {
    pub(super) fn new() -> Self {
        Self {
            denial: None,
            message: Tail::new(MAX_ANSWER_BYTES),
            conversation: None,
            usage: Usage::default(),
            error: None,
            limit: None,
            is_logged_out: false,
            logged_error: None,
            plain: Tail::new(TAIL_BYTES),
            stderr: Tail::new(TAIL_BYTES),
            activity: Tail::new(ACTIVITY_BYTES),
            events: Vec::new(),
            shown: (0, 0),
            has_lost_event: false,
        }
    }

    pub(crate) fn answer(&self) -> String {
        self.message.text()
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.has_lost_event || self.answer().len() >= MAX_ANSWER_BYTES
    }

    /// A whole message, which is the reply unless another follows.
    pub(super) fn say(&mut self, message: &str) {
        if !message.trim().is_empty() {
            self.set_answer(message);
            self.show(message.trim_end().as_bytes(), EventKind::Text);
        }
    }

    /// A piece of a message. [`Self::end_message`] shows the whole.
    pub(super) fn say_more(&mut self, piece: &str) {
        self.message.push(piece.as_bytes());
    }

    pub(super) fn end_message(&mut self) {
        self.say(&self.answer());
    }

    pub(super) fn set_answer(&mut self, answer: &str) {
        self.has_lost_event = false;
        self.message.clear();
        self.message.push(answer.as_bytes());
    }

    pub(super) fn call_tool(&mut self, tool: &str, input: &Value) {
        let keys = ["command", "file_path", "filePath", "path", "pattern", "query", "url"];
        let detail = input.as_str().or_else(|| keys.iter().find_map(|key| input[key].as_str()));
        self.usage.tool_calls += 1;
        let detail = text::headline(detail.unwrap_or_default(), 200);
        let tool = text::headline(tool, 60);
        self.show(detail.as_bytes(), |detail| EventKind::ToolCall { tool, detail });
    }

    /// The id goes on a command line later, and it comes from the agent.
    pub(super) fn set_conversation(&mut self, id: &Value) {
        let plain = |id: &&str| {
            id.len() <= 200
                && id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if let Some(id) = id.as_str().filter(plain) {
            self.conversation = Some(id.to_owned());
        }
    }

    pub(super) fn is_muted(&self) -> bool {
        self.shown.0 > MAX_SHOWN_BYTES || self.shown.1 > MAX_SHOWN_LINES
    }

    pub(super) fn show(&mut self, bytes: &[u8], event: impl FnOnce(String) -> EventKind) {
        if self.is_muted() {
            return;
        }
        let bytes = &bytes[..bytes.len().min(MAX_EVENT_BYTES)];
        self.activity.push(bytes);
        self.activity.push(b"\n");
        self.shown = (self.shown.0 + bytes.len(), self.shown.1 + 1);
        self.events.push(match self.is_muted() {
            true => EventKind::OutputMuted,
            false => event(String::from_utf8_lossy(bytes).into_owned()),
        });
    }
}

//! Everything that the engine reports while it works.

use std::fmt;

use crate::shared::model::{RunEvent, Slug, Stage, State};

/// Something that happened. It displays as one message, with control characters removed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The mission that it belongs to, or the repository of a dispatch.
    pub mission: Option<Slug>,
    /// What happened.
    pub kind: EventKind,
}

/// What happened. The text inside is untrusted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum EventKind {
    /// To an agent.
    Agent(px_agents::Event),
    /// In the loop of checks and review.
    Loop(px_review::Event),
    /// In a backmerge.
    Backmerge(RunEvent),
    /// On the way to a backmerge's next decision.
    Carry(Stage),
    /// A mission reached a state.
    Mission(State),
    /// A run leaves a mission, short of a landing.
    Stopped,
    /// Something worth knowing.
    Note(String),
    /// Something that the user should look at, though the work goes on.
    Warning(String),
}

/// How much an event matters to a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// What an agent or a command printed.
    Output,
    /// px's own account of the work.
    Progress,
    /// Something to look at.
    Warning,
}

impl Event {
    /// How much it matters.
    pub fn level(&self) -> Level {
        match &self.kind {
            EventKind::Agent(event) if event.is_output() => Level::Output,
            EventKind::Loop(px_review::Event::CommandOutput(_)) => Level::Output,
            EventKind::Warning(_) => Level::Warning,
            _ => Level::Progress,
        }
    }
}

impl From<EventKind> for Event {
    fn from(kind: EventKind) -> Self {
        Self { mission: None, kind }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match &self.kind {
            EventKind::Agent(event) => event.to_string(),
            EventKind::Loop(event) => event.to_string(),
            EventKind::Backmerge(event) => event.to_string(),
            EventKind::Carry(stage) => stage.to_string(),
            EventKind::Mission(state) => format!("the mission is now: {state}"),
            EventKind::Stopped => "the mission stops here".into(),
            EventKind::Note(text) | EventKind::Warning(text) => text.clone(),
        };
        f.write_str(&px_agents::text::printable(&text))
    }
}

//! Keys. One list of bindings serves the dispatch, the footer and the help.

use px_core::Choice;
use px_core::git::CommitId;
use px_core::mission::Slug;
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers, MouseEventKind};
use ratatui::layout::Position;

use super::Tab;

/// What a key or a dialog asks for. One that was confirmed names its object, which the screen may
/// have moved on from in the meantime.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    Move(Motion),
    Help,
    Quit,
    StopAndQuit,
    Interrupt,
    Show(Tab),
    Dismiss,
    Back,
    Accept,
    Search,
    Filter,
    NextView,
    New,
    Resume,

    Toggle,
    CarryShown(bool),
    Run { only_shown: bool },
    Pause,
    Confirm(Box<Action>),
    Skip(CommitId),
    Retry(CommitId),
    Answer(Choice),
    LeaveAll,
    Editor,
    Shell,
    Stop,

    Mission(Order),
}

/// Something to do to a mission.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Order {
    Create(String),
    Start(Slug),
    Approve(Slug),
    RequestChanges(Slug, String),
    /// A message, and the question that it answers if there is one.
    Tell {
        slug: Slug,
        asked: Option<String>,
        text: String,
    },
    Integrate(Slug),
    Abandon {
        slug: Slug,
        is_dirty: bool,
    },
    Stop(Slug),
}

impl Order {
    /// The mission that it is about, unless it makes a new one.
    pub(super) fn slug(&self) -> Option<&Slug> {
        match self {
            Self::Create(_) => None,
            Self::Start(slug)
            | Self::Approve(slug)
            | Self::RequestChanges(slug, _)
            | Self::Tell { slug, .. }
            | Self::Integrate(slug)
            | Self::Abandon { slug, .. }
            | Self::Stop(slug) => Some(slug),
        }
    }
}

impl Action {
    /// The same action, once the user has said that they mean it.
    pub(super) fn confirmed(self) -> Self {
        Self::Confirm(Box::new(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Motion {
    Lines(isize),
    Pages(isize),
    /// Lines of the detail, wherever the focus is.
    Detail(isize),
    Wheel(isize, Position),
    Left,
    Right,
    Zoom,
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    /// Names as [`name`] gives them, with spaces between. The footer shows the first.
    pub(super) keys: &'static str,
    pub(super) label: String,
    pub(super) action: Action,
}

pub(super) fn bind(keys: &'static str, label: impl Into<String>, action: Action) -> Binding {
    Binding { keys, label: label.into(), action }
}

/// The keys that move, which the help lists and the footer does not.
pub(super) fn motions() -> Vec<Binding> {
    let motions = [
        ("↓ j ctrl-n", "down", Motion::Lines(1)),
        ("↑ k ctrl-p", "up", Motion::Lines(-1)),
        ("pgdn ctrl-d", "page down", Motion::Pages(1)),
        ("pgup ctrl-u", "page up", Motion::Pages(-1)),
        ("home g", "to the top", Motion::Lines(isize::MIN)),
        ("end G", "to the end, and follow", Motion::Lines(isize::MAX)),
        ("→ l", "focus the detail", Motion::Right),
        ("← h", "focus the list", Motion::Left),
        ("J", "scroll the detail down", Motion::Detail(3)),
        ("K", "scroll the detail up", Motion::Detail(-3)),
        ("z", "zoom the focused pane", Motion::Zoom),
    ];
    motions.map(|(keys, label, motion)| bind(keys, label, Action::Move(motion))).into()
}

/// What `event` asks for under `bindings`, of which the first to have its key counts.
pub(super) fn action(bindings: &[Binding], event: &Event) -> Option<Action> {
    if let Event::Mouse(mouse) = event {
        let lines = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            _ => return None,
        };
        return Some(Action::Move(Motion::Wheel(lines, (mouse.column, mouse.row).into())));
    }
    let name = name(event)?;
    let binding = bindings.iter().find(|binding| binding.keys.split(' ').any(|key| key == name));
    binding.map(|binding| binding.action.clone())
}

pub(super) fn name(event: &Event) -> Option<String> {
    let key =
        event.as_key_press_event().filter(|key| !key.modifiers.contains(KeyModifiers::ALT))?;
    let name = match key.code {
        KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            return Some(format!("ctrl-{letter}"));
        }
        KeyCode::Char(' ') => "space",
        KeyCode::Char(letter) => return Some(letter.into()),
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        _ => return None,
    };
    Some(name.to_owned())
}

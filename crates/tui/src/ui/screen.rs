//! What every screen does.

use std::process::Command;

use px_core::backmerge::{Options, Summary};
use px_core::{Error, Result};
use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;

use super::dialog::Dialog;
use super::job::Engine;
use super::keys::{Action, Binding};

pub(super) trait Screen: Send {
    /// What the header says beside the tabs.
    fn title(&self) -> String;

    /// The keys that apply now, the most useful first.
    fn bindings(&self) -> Vec<Binding>;

    fn act(&mut self, engine: &Engine, action: Action) -> Step;

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect);

    /// Whether letters go to a field, and so are no commands.
    fn is_typing(&self) -> bool {
        false
    }

    /// Offers an input to that field, and says whether it was taken.
    fn type_in(&mut self, _engine: &Engine, _event: &Event) -> bool {
        false
    }

    /// Takes in what its jobs have sent. It is called while another tab shows, too.
    fn update(&mut self, _engine: &Engine) -> Step {
        Step::Stay
    }

    /// Whether it has to be drawn each second.
    fn shows_time(&self) -> bool {
        false
    }

    /// Whether it has work that must be stopped and waited for before xab ends.
    fn is_working(&self) -> bool {
        false
    }

    /// Whether its work waits for the user.
    fn is_asking(&self) -> bool {
        false
    }

    fn stop(&mut self) {}
}

/// Where a screen goes next.
pub(super) enum Step {
    Stay,
    Back,
    Push(Box<dyn Screen>),
    Replace(Box<dyn Screen>),
    /// This screen alone in the backmerge tab, unless a run is going on there.
    Backmerge(Destination),
    /// That screen, on top of this one.
    Open(Destination),
    /// A run is over, and this screen has its result.
    Ended(Box<dyn Screen>, Box<Result<Summary>>),
    /// The screen cannot go on, and the one under it shows why.
    Failed(Error),
    Ask(Dialog),
    /// A program gets the terminal until it ends.
    Lend(Command),
}

/// A screen that comes earlier in a backmerge. It is named, so that no two screens make each other.
pub(super) enum Destination {
    /// The pickers, whatever the flags and the config name.
    Pickers,
    Plan(Box<Options>),
    /// The run that these options began.
    Resume(Box<Options>),
}

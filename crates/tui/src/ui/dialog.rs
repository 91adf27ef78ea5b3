//! A box over the screen, which takes every key until it is answered.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Text;
use ratatui::widgets::{Clear, Padding};

use super::field::Field;
use super::keys::{self, Action, Binding, bind};
use super::pane::{Page, Pane};
use super::{chrome, look};

const WIDTH: u16 = 76;
const WARNING: &str = "Warning";

type Submit = Box<dyn Fn(String) -> Action + Send>;

pub(super) struct Dialog {
    title: String,
    text: Box<Pane>,
    choices: Vec<Binding>,
    input: Option<(Field, Submit)>,
}

impl Dialog {
    /// Each of `choices` closes it, and so does escape.
    pub(super) fn new(title: impl Into<String>, text: Page, choices: Vec<Binding>) -> Self {
        Self { title: title.into(), text: Box::new(Pane::new(text)), choices, input: None }
    }

    /// Only `y` means yes, so that a second press of enter does no harm.
    pub(super) fn confirm(title: impl Into<String>, text: &str, yes: &str, action: Action) -> Self {
        let choices = vec![bind("y", yes, action), bind("n", "cancel", Action::Dismiss)];
        Self::new(title, Page::of(text, look::PLAIN), choices)
    }

    pub(super) fn prompt(
        title: impl Into<String>,
        text: &str,
        submit: impl Fn(String) -> Action + Send + 'static,
    ) -> Self {
        let choices =
            vec![bind("enter", "go", Action::Accept), bind("esc", "cancel", Action::Dismiss)];
        let input = Some((Field::default(), Box::new(submit) as Submit));
        Self { input, ..Self::new(title, Page::of(text, look::PLAIN), choices) }
    }

    pub(super) fn error(error: &px_core::Error) -> Self {
        Self::errors(std::slice::from_ref(error))
    }

    pub(super) fn errors(errors: &[px_core::Error]) -> Self {
        let mut text = Page::default();
        errors.iter().for_each(|error| text.add_error(error));
        Self::new("Error", text, vec![bind("enter q", "close", Action::Dismiss)])
    }

    pub(super) fn warning(text: &str) -> Self {
        Self::new(
            WARNING,
            Page::of(text, look::PLAIN),
            vec![bind("enter q", "close", Action::Dismiss)],
        )
    }

    pub(super) fn is_warning(&self) -> bool {
        self.title == WARNING
    }

    pub(super) fn add(&mut self, text: &str) {
        self.text.end().add(text, look::PLAIN);
    }

    pub(super) fn help(bindings: &[Binding]) -> Self {
        let entry = |binding: &Binding| {
            let keys = look::column(binding.keys, 13, look::PLAIN);
            look::column(format!("{keys}{}", binding.label), 36, look::PLAIN).to_string()
        };
        let (left, right) = bindings.split_at(bindings.len().div_ceil(2));
        let mut text = Page::default();
        for (row, binding) in left.iter().enumerate() {
            text.add(entry(binding) + &right.get(row).map(entry).unwrap_or_default(), look::PLAIN);
        }
        text.add("\nThe wheel scrolls the pane under it. Hold shift to select text.", look::FAINT);
        Self::new("Keys", text, vec![bind("esc ? q enter", "close", Action::Dismiss)])
    }

    pub(super) fn bindings(&self) -> Vec<Binding> {
        self.choices.clone()
    }

    /// Gives the answer, once there is one.
    pub(super) fn handle(&mut self, event: &Event) -> Option<Action> {
        if self.input.as_mut().is_some_and(|(field, _)| field.handle(event)) {
            return None;
        }
        let escape = vec![bind("esc", "", Action::Dismiss)];
        match (
            keys::action(&[self.bindings(), escape, keys::motions()].concat(), event)?,
            &self.input,
        ) {
            (Action::Move(motion), _) => {
                self.text.scroll(motion);
                None
            }
            (Action::Accept, Some((field, submit))) => {
                (!field.text().is_empty()).then(|| submit(field.text().to_owned()))
            }
            (action, _) => Some(action),
        }
    }

    pub(super) fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let width = WIDTH.min(area.width);
        let keys = chrome::key_lines(&self.choices, (width - 4).into());
        let key_rows = keys.len() as u16;
        let field_rows = 2 * u16::from(self.input.is_some());
        let below = 1 + field_rows + key_rows;
        let height = self.text.height_at(width - 4).saturating_add(below + 2);
        let area = area.centered(Constraint::Length(width), Constraint::Length(height));

        frame.render_widget(Clear, area);
        let block = look::frame(&self.title, true).padding(Padding::new(1, 1, 0, below));
        let inner = block.inner(area);
        self.text.draw(frame, area, block);
        let rows = |skip, height| {
            Rect { y: inner.bottom() + 1 + skip, height, ..inner }.intersection(area)
        };
        if let Some((field, _)) = &self.input {
            field.draw(frame, rows(0, 1), "> ", true);
        }
        frame.render_widget(Text::from(keys), rows(field_rows, key_rows));
    }
}

//! Text that wraps and scrolls.

use px_core::agents::text::headline;
use px_core::git::{CommitId, Repo};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Text};
use ratatui::widgets::Block;

use super::keys::Motion;
use super::look;

/// How much of a patch is shown, and at least how much of a log is kept.
const MAX_LINES: usize = 5_000;
const MAX_LINE_CHARS: usize = 2_000;

/// Lines that are safe to show, each in one style.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Page(Vec<(String, Style)>);

impl Page {
    pub(super) fn of(text: impl AsRef<str>, style: Style) -> Self {
        let mut page = Self::default();
        page.add(text, style);
        page
    }

    pub(super) fn add(&mut self, text: impl AsRef<str>, style: Style) {
        for line in text.as_ref().split('\n') {
            let line = match line.len() {
                0..MAX_LINE_CHARS => look::clean(line),
                _ => look::clean(&headline(line, MAX_LINE_CHARS)),
            };
            self.0.push((line, style));
        }
    }

    /// What an agent or a command printed, set off so that it cannot pass for xab's own words.
    pub(super) fn add_output(&mut self, text: &str) {
        text.lines().for_each(|line| self.add(format!("| {line}"), look::FAINT));
    }

    pub(super) fn add_error(&mut self, error: &px_core::Error) {
        self.add(error.to_string(), look::BAD);
        error.hint().iter().for_each(|hint| self.add(format!("hint: {hint}"), look::PLAIN));
    }

    pub(super) fn add_patch(&mut self, patch: &str) {
        let mut lines = patch.lines();
        let mut in_header = false;
        for line in lines.by_ref().take(MAX_LINES) {
            in_header = line.starts_with("diff --git ") || (in_header && !line.starts_with("@@"));
            let is_noise = ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
            let style = match line.bytes().next() {
                _ if in_header && is_noise => continue,
                _ if in_header => look::HEADING,
                Some(b'+') => look::GOOD,
                Some(b'-') => look::BAD,
                Some(b'@') => look::ACCENT,
                _ => look::PLAIN,
            };
            self.add(line, style);
        }
        match lines.count() {
            0 => {}
            rest => {
                self.add(format!("… {} not shown", look::count(rest, "more line")), look::NOTICE)
            }
        }
    }

    /// A commit's change, or why it cannot be read.
    pub(super) fn of_commit(repo: &Repo, id: CommitId, with_message: bool) -> Self {
        let mut page = Self::default();
        match repo.show(id) {
            Ok((commit, patch)) => {
                if with_message {
                    page.add(format!("{} {}", id.short(), commit.author), look::ACCENT);
                    page.add(format!("{}\n", commit.text().trim()), look::PLAIN);
                }
                page.add_patch(&patch);
            }
            Err(error) => page.add_error(&error.into()),
        }
        page
    }

    pub(super) fn then(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    pub(super) fn rows(&self, width: u16) -> Vec<Line<'static>> {
        wrap(&self.0, width)
    }
}

fn wrap(lines: &[(String, Style)], width: u16) -> Vec<Line<'static>> {
    let options = textwrap::Options::new(width.max(4).into())
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let rows = |(text, style): &(String, Style)| {
        let indent = match text.as_bytes() {
            [b'|', b' ', ..] => "| ",
            [b'+', ..] => "+↳",
            [b'-', ..] => "-↳",
            [b' ', ..] => " ↳",
            _ => "",
        };
        let rows = textwrap::wrap(text, options.clone().subsequent_indent(indent));
        rows.into_iter().map(|row| Line::styled(row.into_owned(), *style)).collect::<Vec<_>>()
    };
    lines.iter().flat_map(rows).collect()
}

#[derive(Default)]
pub(super) struct Pane {
    page: Page,
    /// The first `wrapped` lines of the page, as they are at the width of `area`.
    rows: Vec<Line<'static>>,
    wrapped: usize,
    area: Rect,
    top: usize,
    is_log: bool,
    /// Whether the user has left the end of a log, so that it no longer follows.
    is_held: bool,
}

impl Pane {
    pub(super) fn new(page: Page) -> Self {
        Self { page, ..Self::default() }
    }

    /// One that shows its end.
    pub(super) fn log() -> Self {
        Self { is_log: true, ..Self::default() }
    }

    /// Shows another text at the same place.
    pub(super) fn set(&mut self, page: Page) {
        if page != self.page {
            self.page = page;
            self.wrapped = 0;
        }
    }

    /// The page of a log, to add to.
    pub(super) fn end(&mut self) -> &mut Page {
        // It keeps more while the user reads back.
        let limit = MAX_LINES * if self.is_held { 20 } else { 2 };
        if self.page.0.len() > limit {
            self.page.0.drain(..self.page.0.len() - MAX_LINES);
            self.wrapped = 0;
            self.top = 0;
        }
        &mut self.page
    }

    pub(super) fn is_under(&self, position: ratatui::layout::Position) -> bool {
        self.area.contains(position)
    }

    pub(super) fn scroll(&mut self, motion: Motion) {
        let lines = match motion {
            Motion::Lines(lines) | Motion::Detail(lines) => lines,
            Motion::Wheel(lines, _) => 3 * lines,
            Motion::Pages(pages) => pages * (self.area.height.max(2) as isize - 1),
            Motion::Left | Motion::Right | Motion::Zoom => 0,
        };
        self.top = self.top.saturating_add_signed(lines).min(self.last_top());
        self.is_held = self.top < self.last_top();
    }

    fn last_top(&self) -> usize {
        self.rows.len().saturating_sub(self.area.height.into())
    }

    /// How many rows it would need.
    pub(super) fn height_at(&self, width: u16) -> u16 {
        self.page.rows(width).len().try_into().unwrap_or(u16::MAX)
    }

    pub(super) fn draw(&mut self, frame: &mut Frame, area: Rect, mut block: Block) {
        let inner = block.inner(area);
        if self.wrapped == 0 || inner.width != self.area.width {
            self.rows = Vec::new();
            self.wrapped = 0;
        }
        self.rows.extend(wrap(&self.page.0[self.wrapped..], inner.width));
        self.wrapped = self.page.0.len();
        self.area = inner;
        let follows = self.is_log && !self.is_held;
        self.top = if follows { self.last_top() } else { self.top.min(self.last_top()) };

        if self.top < self.last_top() {
            let below = self.last_top() - self.top;
            block = block.title_bottom(Line::from(format!(" ↓ {below} more ")).right_aligned());
        }
        let shown = self.rows.iter().skip(self.top).take(inner.height.into());
        frame.render_widget(block, area);
        frame.render_widget(Text::from_iter(shown.cloned()), inner);
    }
}

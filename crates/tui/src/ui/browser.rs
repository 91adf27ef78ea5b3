//! A list, and a list beside the detail of its selected row.

use px_core::git::CommitId;
use ratatui::Frame;
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;

use super::job::{Engine, Loader};
use super::keys::Motion;
use super::look;
use super::pane::{Page, Pane};

/// A cursor in rows that the screen keeps. Only those in view are made.
#[derive(Default)]
pub(super) struct List {
    cursor: usize,
    top: usize,
    length: usize,
    height: usize,
}

impl List {
    pub(super) fn cursor(&self) -> usize {
        self.cursor
    }

    pub(super) fn reset(&mut self, length: usize, cursor: usize) {
        self.length = length;
        self.cursor = cursor.min(length.saturating_sub(1));
    }

    pub(super) fn in_view(&self) -> std::ops::Range<usize> {
        self.top.min(self.length)..self.length.min(self.top + self.height)
    }

    pub(super) fn go(&mut self, motion: Motion) {
        let rows = match motion {
            Motion::Lines(rows) | Motion::Wheel(rows, _) => rows,
            Motion::Pages(pages) => pages * self.height as isize,
            _ => 0,
        };
        self.reset(self.length, self.cursor.saturating_add_signed(rows));
    }

    /// `row` is given a row's number and the width that it has.
    pub(super) fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        block: Block,
        row: impl Fn(usize, usize) -> Vec<Span<'static>>,
    ) {
        let inner = block.inner(area);
        self.height = usize::from(inner.height).max(1);
        self.top = self.top.min(self.length.saturating_sub(self.height));
        self.top = self.top.clamp((self.cursor + 1).saturating_sub(self.height), self.cursor);
        let place = format!(" {} of {} ", self.length.min(self.cursor + 1), self.length);
        frame.render_widget(block.title_bottom(Line::from(place).right_aligned()), area);
        for (index, area) in self.in_view().zip(inner.rows()) {
            let width = usize::from(inner.width).saturating_sub(2);
            let mut spans = row(index, width);
            if let Some(last) = spans.pop() {
                let left = width.saturating_sub(spans.iter().map(Span::width).sum());
                spans.push(look::column(last.content, left + 1, last.style));
            }
            let line = match index == self.cursor {
                true => {
                    let plain = spans.into_iter().map(|span| span.style(look::PLAIN));
                    Line::from_iter([Span::raw("› ")].into_iter().chain(plain))
                        .style(Style::new().reversed())
                }
                false => Line::from_iter([Span::raw("  ")].into_iter().chain(spans)),
            };
            frame.render_widget(line, area);
        }
    }
}

#[derive(Default)]
pub(super) struct Browser {
    pub(super) list: List,
    pub(super) detail: Pane,
    is_on_detail: bool,
    is_zoomed: bool,
}

impl Browser {
    pub(super) fn go(&mut self, motion: Motion) {
        match motion {
            Motion::Left => self.is_on_detail = false,
            Motion::Right => self.is_on_detail = true,
            Motion::Zoom => self.is_zoomed = !self.is_zoomed,
            Motion::Detail(_) => self.detail.scroll(motion),
            Motion::Wheel(_, position) if self.shows_detail() && self.detail.is_under(position) => {
                self.detail.scroll(motion);
            }
            Motion::Lines(_) | Motion::Pages(_) if self.is_on_detail => self.detail.scroll(motion),
            _ => self.list.go(motion),
        }
    }

    fn shows_detail(&self) -> bool {
        self.is_on_detail || !self.is_zoomed
    }

    pub(super) fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        layout: Layout,
        titles: [&str; 2],
        row: impl Fn(usize, usize) -> Vec<Span<'static>>,
    ) {
        let [list, detail] = if self.is_zoomed { [area; 2] } else { layout.areas(area) };
        if !(self.is_zoomed && self.is_on_detail) {
            self.list.draw(frame, list, look::frame(titles[0], !self.is_on_detail), row);
        }
        if self.shows_detail() {
            self.detail.draw(frame, detail, look::frame(titles[1], self.is_on_detail));
        }
    }
}

/// Keeps a pane on one commit. What is known of it shows at once, and its patch when it is read.
#[derive(Default)]
pub(super) struct CommitView {
    is_patch_only: bool,
    loader: Loader<CommitId, Page>,
    read: Option<(CommitId, Page)>,
    shown: Option<(Option<CommitId>, Page)>,
}

impl CommitView {
    /// Without the message, so that two changes line up.
    pub(super) fn of_patch() -> Self {
        Self { is_patch_only: true, ..Self::default() }
    }

    pub(super) fn show(
        &mut self,
        engine: &Engine,
        pane: &mut Pane,
        id: Option<CommitId>,
        facts: Page,
    ) {
        let with_message = !self.is_patch_only;
        let read = move |engine: &Engine, id| Page::of_commit(&engine.repo, id, with_message);
        let arrived = id.and_then(|id| self.loader.want(engine, id, read));
        let shown = Some((id, facts.clone()));
        if arrived.is_none() && self.shown == shown {
            return;
        }
        if self.shown.as_ref().is_none_or(|(before, _)| *before != id) {
            *pane = Pane::default();
        }
        self.read = arrived.or(self.read.take());
        self.shown = shown;
        pane.set(match &self.read {
            Some((read, page)) if Some(*read) == id => facts.then(page),
            _ => facts,
        });
    }
}

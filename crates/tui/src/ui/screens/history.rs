//! Earlier runs.

use px_core::backmerge::{PastRun, RunState, history};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::loading::loading;
use super::result::{Outcome, tally};
use crate::ui::browser::Browser;
use crate::ui::job::Engine;
use crate::ui::keys::{Action, Binding, bind};
use crate::ui::look;
use crate::ui::pane::Page;
use crate::ui::screen::{Destination, Screen, Step};

struct History {
    runs: Vec<PastRun>,
    browser: Browser,
}

pub(in crate::ui) fn earlier_runs(engine: &Engine) -> Box<dyn Screen> {
    loading(engine, "Reading earlier runs", |engine| {
        let mut screen = History { runs: history(&engine.context)?, browser: Browser::default() };
        screen.browser.list.reset(screen.runs.len(), 0);
        Ok(Box::new(screen))
    })
}

fn state(run: &PastRun) -> (&'static str, Style) {
    match run.state {
        RunState::Finished if run.options.dry_run => ("dry run", look::FAINT),
        RunState::Finished => ("finished", look::GOOD),
        RunState::Running => ("running", look::ACCENT),
        RunState::Interrupted => ("interrupted", look::NOTICE),
        _ => ("unfinished", look::FAINT),
    }
}

fn started(run: &PastRun, engine: &Engine) -> String {
    let time = engine.context.host.clock.now().time_zone().to_datetime(run.started_at);
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

pub(super) fn describe(run: &PastRun, engine: &Engine) -> Page {
    let summary = &run.summary;
    let source = run.options.source_ref.as_deref().unwrap_or_default();
    let branches = format!("{source} → {}, for {}", summary.work_branch, summary.target_ref);
    let mut page = Page::of(branches, look::HEADING);
    page.add(format!("Started: {}", started(run, engine)), look::PLAIN);
    page.add(format!("Decided: {}", tally(summary, summary.usage)), look::PLAIN);
    run.options.verify.iter().for_each(|gate| page.add(format!("Gate:    {gate}"), look::PLAIN));
    if run.options.no_agent {
        page.add("It starts no agent.", look::PLAIN);
    }
    page
}

impl History {
    fn selected(&self) -> Option<&PastRun> {
        self.runs.get(self.browser.list.cursor())
    }
}

impl Screen for History {
    fn title(&self) -> String {
        "Earlier runs".into()
    }

    fn bindings(&self) -> Vec<Binding> {
        let open = self.selected().map(|_| bind("enter", "open", Action::Accept));
        let interrupted = self.selected().filter(|run| run.state == RunState::Interrupted);
        open.into_iter().chain(interrupted.map(|_| bind("r", "resume", Action::Resume))).collect()
    }

    fn act(&mut self, _engine: &Engine, action: Action) -> Step {
        match (action, self.selected()) {
            (Action::Accept, Some(run)) => return Step::Push(Box::new(Outcome::earlier(run))),
            (Action::Resume, Some(run)) => {
                return Step::Backmerge(Destination::Resume(run.options.clone().into()));
            }
            (Action::Move(motion), _) => self.browser.go(motion),
            _ => {}
        }
        Step::Stay
    }

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect) {
        let none = || Page::of("No backmerge has run in this checkout.", look::PLAIN);
        self.browser.detail.set(self.selected().map_or_else(none, |run| describe(run, engine)));
        let row = |index: usize, width: usize| {
            let run = &self.runs[index];
            let (word, style) = state(&self.runs[index]);
            let mut spans = vec![
                look::column(started(run, engine), 18, look::PLAIN),
                look::column(word, 13, style),
                look::column(
                    &run.summary.work_branch,
                    width.saturating_sub(57).clamp(20, 48),
                    look::PLAIN,
                ),
            ];
            spans.extend(tally(&run.summary, Default::default()).spans);
            spans
        };
        let layout = Layout::vertical([Constraint::Fill(1), Constraint::Length(7)]);
        self.browser.draw(frame, area, layout, ["Runs, newest first", "Run"], row);
    }
}

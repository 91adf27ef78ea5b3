//! What became of each commit of a run, and what to type next.

use px_core::Error;
use px_core::agents::Usage;
use px_core::backmerge::{Decided, Decision, Options, PastRun, Plan, Summary};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Text};

use crate::ui::browser::{Browser, CommitView};
use crate::ui::job::Engine;
use crate::ui::keys::{Action, Binding, bind};
use crate::ui::look;
use crate::ui::pane::Page;
use crate::ui::screen::{Destination, Screen, Step};

enum Ending {
    Finished,
    Stopped(Page),
    Earlier,
}

pub(super) struct Outcome {
    options: Options,
    summary: Summary,
    ending: Ending,
    filter: Option<Decision>,
    shown: Vec<usize>,
    browser: Browser,
    commit: CommitView,
}

impl Outcome {
    fn new(options: &Options, summary: Summary, ending: Ending) -> Self {
        let (filter, shown, browser, commit) = Default::default();
        let mut outcome =
            Self { options: options.clone(), summary, ending, filter, shown, browser, commit };
        outcome.narrow();
        outcome
    }

    pub(super) fn finished(plan: &Plan, summary: Summary) -> Self {
        Self::new(plan.options(), summary, Ending::Finished)
    }

    pub(super) fn stopped(plan: &Plan, mut summary: Summary, error: &Error) -> Self {
        summary.work_branch = plan.work_branch().to_string();
        summary.target_ref = plan.target_ref().into();
        let why = Page::of(format!("The run stopped: {error}"), look::BAD);
        Self::new(plan.options(), summary, Ending::Stopped(why))
    }

    pub(super) fn earlier(run: &PastRun) -> Self {
        Self::new(&run.options, run.summary.clone(), Ending::Earlier)
    }

    /// The cursor starts on what most needs a look.
    fn narrow(&mut self) {
        let decision = |index: &usize| self.summary.decisions[*index].decision;
        let is_shown = |index: &usize| self.filter.is_none_or(|filter| filter == decision(index));
        self.shown = (0..self.summary.decisions.len()).filter(is_shown).collect();
        let first = |wanted| self.shown.iter().position(|index| decision(index) == wanted);
        let cursor = first(Decision::Failed).or(first(Decision::Applied));
        self.browser.list.reset(self.shown.len(), cursor.unwrap_or(0));
    }

    fn heading(&self, engine: &Engine) -> Page {
        let mut page =
            if let Ending::Stopped(why) = &self.ending { why.clone() } else { Page::default() };
        for (command, purpose) in self.summary.next_commands() {
            page.add(format!("To {purpose}: {command}"), look::HEADING);
        }
        let report = std::path::Path::new(&self.summary.run_dir).join("report.md");
        if report.is_absolute() && report.exists() {
            let report = report.strip_prefix(&engine.context.cwd).unwrap_or(&report);
            page.add(format!("Report: {}", report.display()), look::PLAIN);
        }
        page
    }
}

pub(super) fn tally(summary: &Summary, usage: Usage) -> Line<'static> {
    let counts = [
        (summary.applied, Decision::Applied),
        (summary.would_apply, Decision::WouldApply),
        (summary.failed, Decision::Failed),
        (summary.skipped, Decision::Skip),
        (summary.already_applied, Decision::AlreadyApplied),
    ];
    let counts = counts
        .into_iter()
        .filter(|(number, decision)| *number > 0 || *decision == Decision::Applied);
    let mut line = Line::from_iter(counts.map(|(number, decision)| {
        let (word, style) = look::decision(decision);
        look::span(format!("{number} {word}  "), style)
    }));
    line.extend(
        (usage.tokens() > 0)
            .then(|| look::span(format!("{} tokens  ", usage.tokens()), look::PLAIN)),
    );
    line.extend(
        (usage.cost_usd > 0.0).then(|| look::span(format!("${:.2}", usage.cost_usd), look::PLAIN)),
    );
    line
}

fn facts(decided: &Decided) -> Page {
    let (word, style) = look::decision(decided.decision);
    let mut page = Page::of(format!("{word}: {}", decided.grounds()), style.not_dim().bold());
    decided.notes().iter().for_each(|note| page.add(note, look::PLAIN));
    decided.agent.iter().for_each(|agent| page.add(format!("agent: {agent}"), look::PLAIN));
    for gate in &decided.gates {
        let (word, style) =
            if gate.passed { ("passed", look::GOOD) } else { ("failed", look::BAD) };
        page.add(format!("{word}: {}", gate.command), style);
    }
    if let Some(review) = &decided.review {
        let (word, style) =
            if review.approved { ("approved", look::GOOD) } else { ("rejected", look::BAD) };
        page.add(format!("{word} by {}", review.reviewer), style);
        review
            .verdict
            .findings
            .iter()
            .for_each(|finding| page.add(format!("  {finding}"), look::PLAIN));
    }
    page.add("", look::PLAIN);
    page
}

impl Screen for Outcome {
    fn title(&self) -> String {
        let source = self.options.source_ref.as_deref().unwrap_or_default();
        format!("Result: {source} → {}", self.summary.work_branch)
    }

    fn bindings(&self) -> Vec<Binding> {
        let mut bindings = match self.ending {
            Ending::Earlier => vec![bind("esc", "back", Action::Back)],
            Ending::Stopped(_) => vec![bind("r", "resume", Action::Resume)],
            Ending::Finished => Vec::new(),
        };
        bindings.push(bind("f", "filter", Action::Filter));
        bindings.push(bind("p", "plan what is left", Action::Accept));
        bindings.push(bind("n", "other branches", Action::New));
        bindings
    }

    fn act(&mut self, engine: &Engine, action: Action) -> Step {
        match action {
            Action::Move(motion) => self.browser.go(motion),
            Action::Filter => {
                use Decision::{AlreadyApplied, Applied, Failed, Skip, WouldApply};
                let kinds = [Failed, Applied, WouldApply, Skip, AlreadyApplied].into_iter();
                let kinds =
                    kinds.filter(|kind| self.summary.decisions.iter().any(|d| d.decision == *kind));
                let mut filters = [None].into_iter().chain(kinds.map(Some));
                filters.find(|filter| *filter == self.filter);
                self.filter = filters.next().flatten();
                self.narrow();
            }
            Action::Back => return Step::Back,
            Action::Resume => return Step::Open(Destination::Resume(self.options.clone().into())),
            Action::New => return Step::Backmerge(Destination::Pickers),
            Action::Accept => {
                let mut options = engine.options.clone();
                options.source_ref.clone_from(&self.options.source_ref);
                options.target_ref.clone_from(&self.options.target_ref);
                options.work_branch = Some(self.summary.work_branch.clone());
                options.reset_work_branch = false;
                return Step::Backmerge(Destination::Plan(options.into()));
            }
            _ => {}
        }
        Step::Stay
    }

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect) {
        let mut lines = self.heading(engine).rows(area.width);
        lines.insert(0, tally(&self.summary, self.summary.usage));
        let rows = (lines.len() as u16).min(area.height / 2);
        let [heading, body] =
            Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area);
        frame.render_widget(Text::from(lines), heading);

        let decided = |position: usize| &self.summary.decisions[self.shown[position]];
        let selected = (!self.shown.is_empty()).then(|| decided(self.browser.list.cursor()));
        let id = selected.map(|decided| decided.new_commit.unwrap_or(decided.commit));
        self.commit.show(
            engine,
            &mut self.browser.detail,
            id,
            selected.map(facts).unwrap_or_default(),
        );
        let row = |position, width: usize| {
            let Decided { commit, subject, decision, .. } = decided(position);
            let (word, style) = look::decision(*decision);
            let id = if width >= 60 { format!("{} ", commit.short()) } else { String::new() };
            vec![
                look::column(word, 9, style),
                look::span(id, look::ACCENT),
                look::span(subject, look::PLAIN),
            ]
        };
        let title = self
            .filter
            .map_or("Decisions".into(), |only| format!("Only: {}", look::decision(only).0));
        self.browser.draw(
            frame,
            body,
            Layout::horizontal([Constraint::Fill(1); 2]),
            [&title, "Commit"],
            row,
        );
    }
}

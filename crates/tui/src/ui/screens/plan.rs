//! The plan: every commit with what git knows of it, before any model is paid.

use std::collections::HashMap;

use px_core::Result;
use px_core::backmerge::{Candidate, Forecast, Forecaster, Options, Plan, Price, Reason};
use px_core::git::CommitId;
use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::evidence::explain;
use super::loading::loading;
use super::run::Run;
use crate::ui::browser::{Browser, CommitView};
use crate::ui::dialog::Dialog;
use crate::ui::field::Field;
use crate::ui::job::{Engine, Job};
use crate::ui::keys::{Action, Binding, Motion, bind};
use crate::ui::look::{self, count};
use crate::ui::pane::Page;
use crate::ui::screen::{Destination, Screen, Step};

pub(super) fn plan(engine: &Engine, options: Options) -> Box<dyn Screen> {
    let [source, target] =
        [&options.source_ref, &options.target_ref].map(|name| name.clone().unwrap_or_default());
    loading(engine, format!("Comparing {source} with {target}"), |engine| {
        let mut screen = PlanScreen {
            plan: Plan::new(&engine.context, options)?,
            candidates: Vec::new(),
            forecasts: HashMap::new(),
            forecaster: Forecaster::default(),
            forecasting: None,
            is_outlined: false,
            filter: None,
            query: Field::default(),
            is_searching: false,
            shown: Vec::new(),
            browser: Browser::default(),
            commit: CommitView::default(),
        };
        screen.replan(engine);
        Ok(Box::new(screen))
    })
}

/// What a commit is to the plan.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Clean,
    Conflict,
    Present,
    LeftOut,
    /// It would be carried, and git has yet to try it.
    Untried,
}

impl Kind {
    fn look(self) -> (&'static str, Style) {
        match self {
            Self::Clean => ("clean", look::GOOD),
            Self::Conflict => ("conflict", look::BAD),
            Self::Present => ("present", look::FAINT),
            Self::LeftOut => ("left out", look::NOTICE),
            Self::Untried => ("…", look::FAINT),
        }
    }
}

const FILTERS: [Option<Kind>; 5] =
    [None, Some(Kind::Clean), Some(Kind::Conflict), Some(Kind::Present), Some(Kind::LeftOut)];

enum Message {
    Forecast(CommitId, Forecast),
    /// Each commit has a forecast. Only prerequisites are still to come.
    Outlined,
    Over(Result<()>),
}

struct PlanScreen {
    plan: Plan,
    candidates: Vec<Candidate>,
    forecasts: HashMap<CommitId, Forecast>,
    forecaster: Forecaster,
    forecasting: Option<Job<Message>>,
    is_outlined: bool,
    filter: Option<Kind>,
    query: Field,
    is_searching: bool,
    /// The candidates that the filter and the search leave.
    shown: Vec<usize>,
    browser: Browser,
    commit: CommitView,
}

impl PlanScreen {
    /// One commit more or less can change how every later one picks.
    fn replan(&mut self, engine: &Engine) {
        self.candidates = self.plan.candidates();
        self.is_outlined = false;
        let plan = self.plan.clone();
        let forecaster = self.forecaster.clone();
        self.forecasting = Some(engine.spawn(async move |context, post| {
            let report = |commit, forecast| post.send(Message::Forecast(commit, forecast));
            let plan = plan.with_context(context);
            let outlined = forecaster.outline(&plan, report);
            post.send(Message::Outlined);
            Message::Over(outlined.and_then(|()| forecaster.forecast(&plan, report)))
        }));
        self.narrow();
    }

    fn kind(&self, candidate: &Candidate) -> Kind {
        match self.forecasts.get(&candidate.commit) {
            _ if !candidate.carry && candidate.present => Kind::Present,
            _ if !candidate.carry => Kind::LeftOut,
            None => Kind::Untried,
            Some(Forecast::Empty) => Kind::Present,
            Some(Forecast::Clean) => Kind::Clean,
            Some(_) => Kind::Conflict,
        }
    }

    fn narrow(&mut self) {
        let selected = self.shown.get(self.browser.list.cursor()).copied().unwrap_or(0);
        let query = self.query.text().to_lowercase();
        let is_shown = |candidate: &Candidate| {
            let has = |word: &str| {
                candidate.subject.to_lowercase().contains(word)
                    || (word.len() >= 4 && candidate.commit.to_string().starts_with(word))
            };
            self.filter.is_none_or(|kind| kind == self.kind(candidate))
                && query.split_whitespace().all(has)
        };
        self.shown =
            (0..self.candidates.len()).filter(|at| is_shown(&self.candidates[*at])).collect();
        self.browser.list.reset(self.shown.len(), self.shown.partition_point(|at| *at < selected));
    }

    fn is_narrowed(&self) -> bool {
        self.filter.is_some() || !self.query.text().is_empty()
    }

    fn shown(&self) -> impl Iterator<Item = &Candidate> + Clone {
        self.shown.iter().map(|index| &self.candidates[*index])
    }

    fn selected(&self) -> Option<&Candidate> {
        self.shown.get(self.browser.list.cursor()).map(|index| &self.candidates[*index])
    }

    fn set_carried(&mut self, engine: &Engine, commits: &[CommitId], carry: bool) -> Step {
        let changed = self.plan.set_carried(commits, carry);
        self.replan(engine);
        changed.map_or_else(|error| Step::Ask(Dialog::error(&error)), |()| Step::Stay)
    }

    /// How many of `candidates` would be carried, and at what cost.
    fn cost<'a>(&self, candidates: impl Iterator<Item = &'a Candidate> + Clone) -> String {
        let carried =
            candidates.filter(|candidate| candidate.carry && self.kind(candidate) != Kind::Present);
        let forecasts =
            carried.clone().filter_map(|candidate| self.forecasts.get(&candidate.commit));
        let calls =
            count(forecasts.map(|forecast| self.plan.agent_calls(forecast)).sum(), "agent call");
        let so_far = if self.is_outlined { "" } else { " so far…" };
        format!("{} to carry, about {calls}{so_far}", count(carried.count(), "commit"))
    }

    fn confirmation(&self) -> Dialog {
        let plan = &self.plan;
        let mut text = Page::default();
        let all = self.cost(self.candidates.iter());
        let mut choices = Vec::new();
        if self.is_narrowed() {
            text.add(format!("Those shown: {}.", self.cost(self.shown())), look::PLAIN);
            text.add(format!("The whole plan: {all}."), look::PLAIN);
            if self.shown().any(|candidate| candidate.carry) {
                choices.push(bind(
                    "y enter o",
                    "start those shown",
                    Action::Run { only_shown: true },
                ));
            }
            choices.push(bind("a", "all", Action::Run { only_shown: false }));
        } else {
            text.add(format!("{all}."), look::PLAIN);
            choices.push(bind("y enter", "start", Action::Run { only_shown: false }));
        }
        text.add(
            match plan.options().dry_run {
                true => "This is a dry run: no branch moves.".into(),
                false => format!("They go onto {}, and no other branch moves.", plan.work_branch()),
            },
            look::PLAIN,
        );
        plan.gates().for_each(|gate| text.add(format!("Each must pass: {gate}"), look::PLAIN));
        if plan.gates().next().is_none() {
            text.add(
                "Nothing will be built or tested: --verify \"<command>\" sets a gate.",
                look::BAD,
            );
        }
        choices.push(bind("n", "cancel", Action::Dismiss));
        Dialog::new("Start the run?", text, choices)
    }

    fn facts(&self, candidate: &Candidate) -> Page {
        let mut page = Page::default();
        let target = self.plan.target_ref();
        if let Some(evidence) = candidate.evidence {
            let holder = candidate.target_commit.map(|id| format!(" in {}", id.short()));
            let text = format!("Present{}: {}.", holder.unwrap_or_default(), explain(evidence));
            page.add(text, look::HEADING);
        }
        if let Some(by) = candidate.reverted_by {
            page.add(format!("{target} had it, and reverted it in {}.", by.short()), look::BAD);
        }
        if !candidate.left_out.is_empty() {
            page.add("These did not come with it, or only in part:", look::NOTICE);
            candidate.left_out.iter().for_each(|file| page.add(format!("  {file}"), look::PLAIN));
        }
        if let Some(by) = candidate.named_by {
            page.add(format!("{} names it, but changes nothing.", by.short()), look::BAD);
        }
        if let Some(unknown) = &candidate.unknown {
            page.add(format!("Unknown, because {unknown}."), look::BAD);
        }
        if let Some(reason) = candidate.skip {
            page.add(format!("Left out: {}.", excuse(reason)), look::NOTICE);
        }
        match self.forecasts.get(&candidate.commit).filter(|_| candidate.carry) {
            Some(Forecast::Empty) => page.add("Picking it changes nothing.", look::HEADING),
            Some(Forecast::Clean) => page.add("Picks cleanly.", look::GOOD),
            Some(Forecast::Conflict { files, prerequisites }) => {
                page.add("Conflicts in:", look::BAD);
                files.iter().for_each(|file| page.add(format!("  {file}"), look::PLAIN));
                match Price::of(prerequisites) {
                    Some(price) if prerequisites.dwarf_it => {
                        page.add(
                            format!("Better adapted: a clean pick would take {price}."),
                            look::NOTICE,
                        );
                    }
                    Some(price) => page.add(format!("Picks cleanly after {price}:"), look::NOTICE),
                    None => {}
                }
                for id in prerequisites.advised() {
                    let known = self.candidates.iter().find(|other| other.commit == *id);
                    let subject = known.map_or("", |other| &other.subject);
                    page.add(format!("  {} {subject}", id.short()), look::PLAIN);
                }
            }
            _ => {}
        }
        page.add("", look::PLAIN);
        page
    }
}

fn excuse(reason: Reason) -> &'static str {
    match reason {
        Reason::Analysis => "an agent found its change on the branch",
        Reason::NotApplicable => "two agents found that the branch does not need it",
        Reason::Triage => "triage did not choose it",
        Reason::Rule => "a skip rule in the config matches it",
        Reason::RevertPair => "it cancels out with a revert",
        Reason::Empty => "it changes no file",
        _ => "you skipped it, and later runs will too",
    }
}

impl Screen for PlanScreen {
    fn title(&self) -> String {
        format!("Plan: {} → {}", self.plan.source_ref(), self.plan.target_ref())
    }

    fn bindings(&self) -> Vec<Binding> {
        if self.is_searching {
            return vec![bind("enter", "keep", Action::Search), bind("esc", "clear", Action::Back)];
        }
        let is_carried = self.selected().is_some_and(|candidate| candidate.carry);
        vec![
            bind("enter r", "run", Action::Accept),
            bind("space", if is_carried { "skip" } else { "include" }, Action::Toggle),
            bind("/", "search", Action::Search),
            bind("f", "filter", Action::Filter),
            bind("I", "include shown", Action::CarryShown(true)),
            bind("S", "skip shown", Action::CarryShown(false)),
            bind("esc", if self.is_narrowed() { "show all" } else { "branches" }, Action::Back),
        ]
    }

    fn is_typing(&self) -> bool {
        self.is_searching
    }

    fn type_in(&mut self, _: &Engine, event: &Event) -> bool {
        let is_taken = self.is_searching && self.query.handle(event);
        if is_taken {
            self.narrow();
        }
        is_taken
    }

    fn act(&mut self, engine: &Engine, action: Action) -> Step {
        match action {
            Action::Move(motion) => self.browser.go(motion),
            Action::Search => self.is_searching = !self.is_searching,
            Action::Filter => {
                let later = FILTERS.into_iter().skip_while(|filter| *filter != self.filter).nth(1);
                self.filter = later.flatten();
                self.narrow();
            }
            Action::Back if self.is_searching || self.is_narrowed() => {
                self.filter = self.filter.filter(|_| self.is_searching);
                self.query = Field::default();
                self.is_searching = false;
                self.narrow();
            }
            Action::Back => return Step::Backmerge(Destination::Pickers),
            Action::Toggle => {
                if let Some(&Candidate { commit, carry, .. }) = self.selected() {
                    self.browser.list.go(Motion::Lines(1));
                    return self.set_carried(engine, &[commit], !carry);
                }
            }
            Action::CarryShown(carry) => {
                // What the target has is included only one by one.
                let commits = self.shown().filter(|candidate| !(carry && candidate.present));
                let commits: Vec<_> = commits.map(|candidate| candidate.commit).collect();
                return self.set_carried(engine, &commits, carry);
            }
            Action::Accept => return Step::Ask(self.confirmation()),
            Action::Run { only_shown } => {
                let mut plan = self.plan.clone();
                let shown = self.shown().filter(|candidate| candidate.carry);
                let shown: Vec<_> = shown.map(|candidate| candidate.commit).collect();
                if let Some(Err(error)) = only_shown.then(|| plan.narrow(&shown)) {
                    return Step::Ask(Dialog::error(&error));
                }
                return Step::Push(Box::new(Run::ready(plan)));
            }
            _ => {}
        }
        Step::Stay
    }

    fn update(&mut self, _: &Engine) -> Step {
        let messages = self.forecasting.as_ref().map(Job::messages).unwrap_or_default();
        let has_news = !messages.is_empty();
        let mut step = Step::Stay;
        for message in messages {
            match message {
                Message::Forecast(commit, forecast) => {
                    drop(self.forecasts.insert(commit, forecast))
                }
                Message::Outlined => self.is_outlined = true,
                Message::Over(result) => {
                    self.forecasting = None;
                    step = result
                        .map_or_else(|error| Step::Ask(Dialog::error(&error)), |()| Step::Stay);
                }
            }
        }
        if has_news && self.filter.is_some() {
            self.narrow();
        }
        step
    }

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect) {
        let has_query = self.is_searching || !self.query.text().is_empty();
        let [cost, counts, body, query] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(has_query.into()),
        ])
        .areas(area);
        let kinds: Vec<_> = self.candidates.iter().map(|candidate| self.kind(candidate)).collect();
        let tally = FILTERS.into_iter().flatten().map(|kind| {
            let number = kinds.iter().filter(|other| **other == kind).count();
            let (word, style) = kind.look();
            look::span(format!("{number} {word}  "), style)
        });
        let merges = Some(self.plan.merges()).filter(|merges| *merges > 0);
        let merges = merges.map(|merges| {
            look::span(format!("{} not replayed", count(merges, "merge")), look::FAINT)
        });
        frame.render_widget(look::line(self.cost(self.candidates.iter()), look::HEADING), cost);
        frame.render_widget(ratatui::text::Line::from_iter(tally.chain(merges)), counts);
        self.query.draw(frame, query, "Search: ", self.is_searching);

        let selected = self.selected().map(|candidate| (candidate.commit, self.facts(candidate)));
        let (id, facts) = selected.unzip();
        self.commit.show(engine, &mut self.browser.detail, id, facts.unwrap_or_default());
        let row = |position: usize, width: usize| {
            let index = self.shown[position];
            let candidate = &self.candidates[index];
            let (word, style) = kinds[index].look();
            let id =
                if width >= 60 { format!("{} ", candidate.commit.short()) } else { String::new() };
            vec![
                look::span(if candidate.carry { "[x] " } else { "[ ] " }, look::PLAIN),
                look::column(word, 9, style),
                look::span(id, look::ACCENT),
                look::span(
                    &candidate.subject,
                    if candidate.carry { look::PLAIN } else { look::FAINT },
                ),
            ]
        };
        let title = self
            .filter
            .map_or("Commits, oldest first".into(), |kind| format!("Only: {}", kind.look().0));
        self.browser.draw(
            frame,
            body,
            Layout::horizontal([Constraint::Fill(1); 2]),
            [&title, "Commit"],
            row,
        );
    }
}

//! The mission board. It reads what every px process writes, and so shows their work too.

use px_core::agents::{self, AgentName, Block};
use px_core::mission::{Card, Options, Project, Revision, Slug, State, Summary};
use px_core::{Error, Result, operator};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::loading::loading;
use super::orders;
use crate::ui::browser::Browser;
use crate::ui::dialog::Dialog;
use crate::ui::job::{Engine, Job, Loader};
use crate::ui::keys::{Action, Binding, Order, bind};
use crate::ui::look;
use crate::ui::pane::{Page, Pane};
use crate::ui::screen::{Screen, Step};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum View {
    #[default]
    Log,
    Diff,
    Findings,
}

impl View {
    fn next(self) -> Self {
        match self {
            Self::Log => Self::Diff,
            Self::Diff => Self::Findings,
            Self::Findings => Self::Log,
        }
    }
}

struct Reading {
    revision: Revision,
    /// Absent where nothing has changed.
    cards: Option<Vec<Card>>,
    limits: Vec<(AgentName, Option<Block>)>,
}

enum Message {
    Claimed(Slug),
    Over(Result<String>),
}

/// A mission and a view of it, as of a revision and, while it runs, a second.
type DetailKey = (Slug, View, Option<Revision>, Option<i64>);

struct Board {
    project: Project,
    cards: Vec<Card>,
    revision: Option<Revision>,
    limits: Vec<(AgentName, Option<Block>)>,
    /// Its key is the second, and how many orders have ended.
    reader: Loader<(i64, usize), Result<Reading>>,
    details: Loader<DetailKey, Result<Page>>,
    detailed: Option<(Slug, View)>,
    view: View,
    browser: Browser,
    orders: Vec<(Option<Slug>, Job<Message>)>,
    ended: usize,
    /// A new mission, to select once it is on the board.
    awaited: Option<Slug>,
    notice: Line<'static>,
}

pub(in crate::ui) fn board(engine: &Engine) -> Box<dyn Screen> {
    loading(engine, "Reading the missions", |engine| {
        let project = Project::open(&engine.context)?;
        let first = read(engine, &project, None)?;
        let (cards, revision, limits, reader, details, detailed) = Default::default();
        let (view, browser, orders, ended, awaited, notice) = Default::default();
        let mut board = Board {
            project,
            cards,
            revision,
            limits,
            reader,
            details,
            detailed,
            view,
            browser,
            orders,
            ended,
            awaited,
            notice,
        };
        board.take(first);
        Ok(Box::new(board))
    })
}

fn read(engine: &Engine, project: &Project, known: Option<Revision>) -> Result<Reading> {
    let revision = project.revision()?;
    let cards = (known != Some(revision)).then(|| project.board()).transpose()?;
    Ok(Reading { revision, cards, limits: operator::limits(&engine.context)? })
}

fn detail(engine: &Engine, project: &Project, summary: &Summary, view: View) -> Result<Page> {
    let mut page = Page::default();
    match view {
        _ if summary.state == State::Backlog => page.add("Not started.", look::FAINT),
        _ if summary.state == State::Damaged || summary.missing_from_base.is_some() => {
            page.add(summary.notice.clone().unwrap_or_default(), look::NOTICE);
        }
        View::Log => {
            let now = engine.context.host.clock.now();
            for entry in project.live_log(&summary.slug)? {
                let time = now.time_zone().to_datetime(entry.time).strftime("%H:%M:%S");
                match entry.output {
                    true => page.add_output(&entry.text),
                    false => page.add(format!("{time} {}", entry.text), look::PLAIN),
                }
            }
            summary.attention.iter().for_each(|asked| page.add(asked.to_string(), look::NOTICE));
        }
        View::Diff => page.add_patch(&project.diff(Some(summary.slug.as_str()))?.0),
        View::Findings => {
            summary
                .reviewer
                .iter()
                .for_each(|who| page.add(format!("Last reviewed by {who}."), look::PLAIN));
            for objection in &summary.objections {
                page.add(objection.heading(), look::BAD.bold());
                page.add_output(&objection.detail);
            }
            if summary.objections.is_empty() {
                page.add("No finding is open.", look::PLAIN);
            }
        }
    }
    Ok(page)
}

impl Board {
    fn selected(&self) -> Option<&Summary> {
        self.cards.get(self.browser.list.cursor()).map(|card| &card.summary)
    }

    fn take(&mut self, reading: Reading) {
        self.revision = Some(reading.revision);
        self.limits = reading.limits;
        let Some(cards) = reading.cards else { return };
        let place = |slug: &Slug| cards.iter().position(|card| card.summary.slug == *slug);
        let new = self.awaited.take_if(|slug| place(slug).is_some());
        let cursor = new.as_ref().or(self.selected().map(|summary| &summary.slug)).and_then(place);
        self.browser.list.reset(cards.len(), cursor.unwrap_or(self.browser.list.cursor()));
        self.cards = cards;
    }

    fn refresh(&mut self, engine: &Engine, second: i64) {
        let project = self.project.clone();
        let known = self.revision;
        match self
            .reader
            .want(engine, (second, self.ended), move |engine, _| read(engine, &project, known))
        {
            Some((_, Ok(reading))) => self.take(reading),
            Some((_, Err(error))) => self.notice = look::line(error.to_string(), look::BAD),
            None => {}
        }

        let Some(summary) = self.selected().cloned() else {
            self.detailed = None;
            return self
                .browser
                .detail
                .set(Page::of("There is no mission. `n` starts one.", look::PLAIN));
        };
        let project = self.project.clone();
        let view = self.view;
        let slug = summary.slug.clone();
        if self.detailed.replace((slug.clone(), view)) != self.detailed {
            self.browser.detail = if view == View::Log { Pane::log() } else { Pane::default() };
            self.details = Loader::default();
        }
        let key =
            (slug, view, self.revision, Some(second).filter(|_| summary.running == Some(true)));
        if let Some((_, page)) = self
            .details
            .want(engine, key, move |engine, _| detail(engine, &project, &summary, view))
        {
            self.browser
                .detail
                .set(page.unwrap_or_else(|error| Page::of(error.to_string(), look::BAD)));
        }
    }

    fn order_on(&self, slug: &Slug) -> Option<&Job<Message>> {
        self.orders.iter().find(|(about, _)| about.as_ref() == Some(slug)).map(|(_, job)| job)
    }

    fn give(&mut self, engine: &Engine, order: Order) {
        self.notice = Line::default();
        if let Order::Stop(slug) = &order
            && let Some(job) = self.order_on(slug)
        {
            return job.cancel();
        }
        let mut options = Options::default();
        options.agent.clone_from(&engine.options.agent);
        options.reviewer.clone_from(&engine.options.reviewer);
        let slug = order.slug().cloned();
        let job = engine.spawn(async move |context, post| {
            Message::Over(
                orders::carry_out(order, &context, options, |slug| {
                    post.send(Message::Claimed(slug))
                })
                .await,
            )
        });
        self.orders.push((slug, job));
    }
}

fn row(card: &Card, width: usize, now: jiff::Timestamp) -> Vec<Span<'static>> {
    let Summary { slug, state, title, running, objections, notice, queue, .. } = &card.summary;
    let (mark, style) = match state {
        _ if *running == Some(true) => (" running", look::ACCENT),
        State::Backlog | State::Done | State::Reverted => ("", look::FAINT),
        State::Damaged => ("", look::BAD),
        _ if notice.is_some() => (" for you", look::NOTICE),
        _ if !objections.is_empty() => (" to fix", look::BAD),
        State::Approved => ("", look::GOOD),
        _ => ("", look::PLAIN),
    };
    let queued = queue.map(|place| format!("#{} {}", place.position, place.stage));
    let age = card.started_at.map(|start| look::between(start, now)).unwrap_or_default();
    let size = card.size.as_ref().map(|size| size.totals());
    vec![
        look::column(slug.as_str(), (width / 4).min(32), look::PLAIN),
        look::column(queued.unwrap_or_else(|| format!("{state}{mark}")), 17, style),
        look::column(card.agent.as_ref().map_or("", AgentName::as_str), 9, look::PLAIN),
        look::column(age.split(' ').next().unwrap_or_default(), 5, look::PLAIN),
        look::column(
            size.map(|(added, removed)| format!("+{added} -{removed}")).unwrap_or_default(),
            12,
            look::PLAIN,
        ),
        look::span(
            card.worker.as_ref().map(|it| format!("on {it}: ")).unwrap_or_default(),
            look::ACCENT,
        ),
        look::span(title, look::PLAIN),
    ]
}

impl Screen for Board {
    fn title(&self) -> String {
        let open = self.cards.iter().filter(|card| card.summary.branch.is_some()).count();
        format!("{} open", look::count(open, "mission"))
    }

    fn bindings(&self) -> Vec<Binding> {
        let order = |keys, label, order| bind(keys, label, Action::Mission(order));
        let mut bindings = vec![order("n", "new", Order::Create(String::new()))];
        let Some(Summary { slug, state, running, dirty, attention, awaits_approval, .. }) =
            self.selected().cloned()
        else {
            return bindings;
        };
        if !matches!(state, State::Backlog | State::Damaged) {
            let label = if attention.is_some() { "answer" } else { "tell" };
            let asked = attention.map(|attention| attention.text);
            bindings.push(order(
                "t",
                label,
                Order::Tell { slug: slug.clone(), asked, text: String::new() },
            ));
        }
        if self.order_on(&slug).is_some() || running == Some(true) {
            bindings.push(order("x", "stop", Order::Stop(slug)));
        } else if state < State::Done {
            if state < State::Approved {
                bindings.push(order("s", "start", Order::Start(slug.clone())));
            }
            if state == State::Approved && !awaits_approval {
                bindings.push(order("i", "integrate", Order::Integrate(slug.clone())));
            } else if state > State::Backlog {
                bindings.push(order("a", "approve", Order::Approve(slug.clone())));
            }
            if state > State::Backlog {
                bindings.push(order(
                    "c",
                    "request changes",
                    Order::RequestChanges(slug.clone(), String::new()),
                ));
                bindings.push(order(
                    "D",
                    "abandon",
                    Order::Abandon { slug, is_dirty: dirty == Some(true) },
                ));
            }
        }
        bindings.push(bind(
            "v enter",
            format!("view {:?}", self.view.next()).to_lowercase(),
            Action::NextView,
        ));
        bindings
    }

    fn act(&mut self, engine: &Engine, action: Action) -> Step {
        match action {
            Action::Move(motion) => self.browser.go(motion),
            Action::NextView => self.view = self.view.next(),
            Action::Mission(order) => return Step::Ask(orders::question(order)),
            Action::Confirm(confirmed) => {
                if let Action::Mission(order) = *confirmed {
                    self.give(engine, order);
                }
            }
            _ => {}
        }
        Step::Stay
    }

    fn update(&mut self, _: &Engine) -> Step {
        let mut errors = Vec::new();
        self.orders.retain_mut(|(slug, job)| {
            for message in job.messages() {
                match message {
                    Message::Claimed(new) => (*slug, self.awaited) = (Some(new.clone()), Some(new)),
                    Message::Over(result) => {
                        match result {
                            Ok(said) => self.notice = look::line(said, look::GOOD),
                            Err(Error::Agent(agents::Error::Cancelled)) => {
                                self.notice = look::line("Stopped", look::NOTICE)
                            }
                            Err(error) => errors.push(error),
                        }
                        self.ended += 1;
                        return false;
                    }
                }
            }
            true
        });
        if errors.is_empty() { Step::Stay } else { Step::Ask(Dialog::errors(&errors)) }
    }

    fn shows_time(&self) -> bool {
        true
    }

    fn is_working(&self) -> bool {
        self.orders.iter().any(|(_, job)| !job.has_ended())
    }

    fn stop(&mut self) {
        self.orders.iter().for_each(|(_, job)| job.cancel());
    }

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect) {
        let now = engine.context.host.clock.now();
        self.refresh(engine, now.timestamp().as_second());
        let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [limits, body, notice] = Layout::vertical(rows).areas(area);
        frame.render_widget(look::limits(&self.limits, &now), limits);
        frame.render_widget(&self.notice, notice);

        let height = (self.cards.len().max(1) + 2).min(usize::from(body.height) / 2) as u16;
        let layout = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]);
        let title = self
            .selected()
            .map_or("Log".into(), |summary| format!("{:?} of {}", self.view, summary.slug));
        let row = |index: usize, width| row(&self.cards[index], width, now.timestamp());
        self.browser.draw(
            frame,
            body,
            layout,
            ["Missions: state, agent, age and size", &title],
            row,
        );
    }
}

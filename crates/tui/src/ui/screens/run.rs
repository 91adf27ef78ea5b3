//! A backmerge as it runs, and its questions.

use std::process::Command;
use std::sync::Arc;

use async_trait::async_trait;
use px_core::agents::Observer;
use px_core::backmerge::{Plan, Steering, Summary};
use px_core::git::RepoPath;
use px_core::{Asker, Choice, Event, Question, Result};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Text;
use ratatui::widgets::LineGauge;
use tokio::sync::oneshot;

use super::progress::Progress;
use super::result::Outcome;
use crate::ui::browser::CommitView;
use crate::ui::dialog::Dialog;
use crate::ui::job::{Engine, Job, Post};
use crate::ui::keys::{Action, Binding, bind};
use crate::ui::look;
use crate::ui::pane::{Page, Pane};
use crate::ui::screen::{Screen, Step};

/// How many rows a question or the findings may take from the panes.
const NOTICE_ROWS: usize = 5;

enum Message {
    Event(Event),
    Question(Question, oneshot::Sender<Choice>),
    Over(Box<Result<Summary>>),
}

#[async_trait]
impl Asker for Post<Message> {
    async fn answer(&self, question: &Question) -> Option<String> {
        let (reply, answer) = oneshot::channel();
        self.send(Message::Question(question.clone(), reply));
        Some(answer.await.ok()?.to_string())
    }
}

pub(super) struct Run {
    plan: Plan,
    steering: Steering,
    job: Option<Job<Message>>,
    progress: Progress,
    question: Option<(Question, oneshot::Sender<Choice>)>,
    leaves_failures: bool,
    is_comparing: bool,
    /// The source change and the applied one.
    changes: [(CommitView, Pane); 2],
}

impl Run {
    /// It starts when it is first updated, so none runs unless it is on a tab.
    pub(super) fn ready(mut plan: Plan) -> Self {
        Self {
            steering: plan.steer(),
            plan,
            job: None,
            progress: Progress::new(),
            question: None,
            leaves_failures: false,
            is_comparing: false,
            changes: std::array::from_fn(|_| (CommitView::of_patch(), Pane::default())),
        }
    }

    fn start(&self, engine: &Engine) -> Job<Message> {
        let plan = self.plan.clone();
        engine.spawn(async move |mut context, post| {
            context.asker = Some(Arc::new(post.clone()));
            context.observer = Observer::new(move |event| post.send(Message::Event(event)));
            Message::Over(Box::new(plan.with_context(context).run().await))
        })
    }

    fn answer(&mut self, choice: Choice) {
        if let Some((_, reply)) = self.question.take() {
            let _ = reply.send(choice);
        }
    }

    fn hear(&mut self, question: Question, reply: oneshot::Sender<Choice>) {
        let is_settled = self.leaves_failures && matches!(question, Question::Failed(_));
        if let Question::Carry { commit, subject, .. } = &question {
            self.progress.current = Some((*commit, subject.clone()));
            self.progress.compared = (Some(*commit), None);
        }
        self.question = Some((question, reply));
        if is_settled {
            self.answer(Choice::Leave);
        }
    }

    /// A shell or the user's editor, in the checkout that is being mended.
    fn program(&self, engine: &Engine, is_editor: bool) -> Option<Command> {
        let Some((Question::Mend { checkout, files, .. }, _)) = &self.question else { return None };
        let env = engine.context.host.env.clone().without(px_core::git::REPOSITORY_VARIABLES);
        let env = env.with("PWD", checkout);
        let shell = env.get("SHELL").filter(|_| !is_editor).unwrap_or(px_os::SHELL.as_ref());
        let mut program = px_os::command(shell, checkout, env.vars());
        if is_editor {
            // As in git, the variable may have arguments. The files stay apart from it.
            let editor = env.text("VISUAL").or(env.text("EDITOR")).unwrap_or("vi");
            program.args(["-c", &format!("{editor} \"$@\""), editor]);
            program.args(files.iter().map(|file| std::path::Path::new(".").join(file.as_path())));
        }
        Some(program)
    }

    fn notice(&self) -> Page {
        let mut page = Page::default();
        match self.question.as_ref().map(|(question, _)| question) {
            Some(Question::Carry { present: Some(evidence), .. }) => {
                let why = super::evidence::explain(*evidence);
                page.add(format!("It seems present: {why}. Carry it anyway?"), look::NOTICE.bold());
            }
            Some(Question::Carry { .. }) => page.add("Carry this commit?", look::NOTICE.bold()),
            Some(Question::Failed(decided)) => {
                page.add(
                    format!("This commit failed ({}). What now?", decided.grounds()),
                    look::BAD.bold(),
                );
                decided.notes().iter().for_each(|note| page.add(note, look::PLAIN));
            }
            Some(Question::Mend { files, .. }) => {
                page.add(
                    "Mend it in the editor or a shell, then have it checked.",
                    look::NOTICE.bold(),
                );
                page.add("There is no need to commit, and `exit` leaves the shell.", look::PLAIN);
                page.add(format!("Files: {}", RepoPath::list(files)), look::PLAIN);
            }
            _ => {}
        }
        self.progress.findings.iter().for_each(|finding| page.add(finding, look::BAD));
        page
    }

    fn draw_status(&self, engine: &Engine, frame: &mut Frame, area: Rect) -> Rect {
        let progress = &self.progress;
        let now = engine.context.host.clock.now();
        let current =
            progress.current.as_ref().map(|(id, subject)| format!("{} {subject}", id.short()));
        let stage = match self.job.as_ref().is_some_and(Job::is_cancelled) {
            true => "stopping…".into(),
            false if self.question.is_some() => "waiting for you".into(),
            false if self.steering.is_paused() && current.is_some() => {
                format!("{}; pauses after this commit", progress.stage(now.timestamp()))
            }
            false => progress.stage(now.timestamp()),
        };
        let mut lines = vec![
            progress.tally(),
            look::line(format!("Commit: {}", current.unwrap_or_default()), look::HEADING),
            look::line(format!("Stage:  {stage}"), look::PLAIN),
        ];
        if !self.plan.options().no_agent {
            lines.push(look::limits(&progress.limits, &now));
        }
        lines.extend(self.notice().rows(area.width).into_iter().take(NOTICE_ROWS));

        let rows =
            [Constraint::Length(1), Constraint::Length(lines.len() as u16), Constraint::Fill(1)];
        let [gauge, status, rest] = Layout::vertical(rows).areas(area);
        let done = progress.summary.decisions.len();
        let total = progress.total.unwrap_or(0);
        let bar = LineGauge::default()
            .label(format!("{done} of {total} decided"))
            .ratio((done as f64 / total.max(1) as f64).min(1.0))
            .filled_symbol("█")
            .unfilled_symbol("░")
            .filled_style(look::GOOD)
            .unfilled_style(look::FAINT);
        frame.render_widget(bar, gauge);
        frame.render_widget(Text::from(lines), status);
        rest
    }

    /// With `--no-auto-skip`, the change is what the user needs to see.
    fn compares(&self) -> bool {
        self.is_comparing != matches!(self.question, Some((Question::Carry { .. }, _)))
    }
}

impl Screen for Run {
    fn title(&self) -> String {
        format!("Run: {} → {}", self.plan.source_ref(), self.plan.work_branch())
    }

    fn bindings(&self) -> Vec<Binding> {
        let answer = |keys, label, choice| bind(keys, label, Action::Answer(choice));
        let mut bindings = match (&self.question, &self.progress.current) {
            (Some((Question::Failed(decided), _)), _) => vec![
                answer("f", "fix by hand", Choice::Fix),
                answer("r", "retry", Choice::Retry),
                answer("n", "leave it", Choice::Leave),
                bind("N", "leave all that fail", Action::LeaveAll),
                bind("s", "skip for good", Action::Skip(decided.commit)),
            ],
            (Some((Question::Mend { .. }, _)), _) => vec![
                bind("e", "editor", Action::Editor),
                bind("!", "shell", Action::Shell),
                answer("c", "check and review it", Choice::Yes),
                answer("esc", "back", Choice::No),
            ],
            (Some(_), _) => {
                vec![answer("y", "carry it", Choice::Yes), answer("n", "leave it out", Choice::No)]
            }
            (None, current) => {
                let pause = if self.steering.is_paused() { "go on" } else { "pause" };
                let mut bindings = vec![bind("p space", pause, Action::Pause)];
                if let Some((commit, _)) = current {
                    bindings.push(bind("s", "skip", Action::Skip(*commit)));
                    bindings.push(bind("r", "retry", Action::Retry(*commit)));
                }
                bindings
            }
        };
        bindings.push(bind(
            "d",
            if self.compares() { "activity" } else { "diffs" },
            Action::NextView,
        ));
        bindings.push(bind("x", "stop", Action::Stop));
        bindings
    }

    fn act(&mut self, engine: &Engine, action: Action) -> Step {
        let ask = |title: String, text, yes| {
            Step::Ask(Dialog::confirm(title, text, yes, action.clone().confirmed()))
        };
        match &action {
            Action::Move(motion) if self.compares() => {
                self.changes.iter_mut().for_each(|(_, pane)| pane.scroll(*motion));
            }
            Action::Move(motion) => self.progress.log.scroll(*motion),
            Action::NextView => self.is_comparing = !self.is_comparing,
            Action::Pause => self.steering.set_paused(!self.steering.is_paused()),
            Action::Answer(choice) => self.answer(*choice),
            Action::LeaveAll => {
                self.leaves_failures = true;
                self.answer(Choice::Leave);
            }
            Action::Editor | Action::Shell => {
                return self
                    .program(engine, action == Action::Editor)
                    .map_or(Step::Stay, Step::Lend);
            }
            Action::Skip(commit) => {
                let text = "The work on it ends, and later runs on this branch leave it out too.";
                return ask(format!("Skip {}?", commit.short()), text, "skip it");
            }
            Action::Retry(commit) => {
                return ask(
                    format!("Retry {}?", commit.short()),
                    "The work on it so far is dropped.",
                    "retry",
                );
            }
            Action::Stop => {
                return ask(
                    "Stop the run?".into(),
                    "What has landed stays, and the run can be resumed.",
                    "stop",
                );
            }
            Action::Confirm(confirmed) => match (&**confirmed, &self.question) {
                (Action::Skip(commit), Some((Question::Failed(decided), _)))
                    if decided.commit == *commit =>
                {
                    self.answer(Choice::Skip);
                }
                (Action::Retry(commit), Some((Question::Failed(decided), _)))
                    if decided.commit == *commit =>
                {
                    self.answer(Choice::Retry);
                }
                (Action::Skip(commit), _) => self.steering.skip(*commit),
                (Action::Retry(commit), _) => self.steering.retry(*commit),
                _ => self.stop(),
            },
            _ => {}
        }
        Step::Stay
    }

    fn update(&mut self, engine: &Engine) -> Step {
        let job = self.job.take().unwrap_or_else(|| self.start(engine));
        for message in self.job.insert(job).messages() {
            match message {
                Message::Event(event) => self.progress.take(&engine.context, event),
                Message::Question(question, reply) => self.hear(question, reply),
                Message::Over(result) => {
                    let screen = match *result {
                        Err(error) if self.progress.total.is_none() => return Step::Failed(error),
                        Err(ref error) => Outcome::stopped(
                            &self.plan,
                            std::mem::take(&mut self.progress.summary),
                            error,
                        ),
                        Ok(ref summary) => Outcome::finished(&self.plan, summary.clone()),
                    };
                    return Step::Ended(Box::new(screen), result);
                }
            }
        }
        Step::Stay
    }

    fn shows_time(&self) -> bool {
        self.question.is_none() || self.progress.limits.iter().any(|(_, block)| block.is_some())
    }

    fn is_working(&self) -> bool {
        self.job.as_ref().is_some_and(|job| !job.has_ended())
    }

    fn is_asking(&self) -> bool {
        self.question.is_some()
    }

    fn stop(&mut self) {
        self.job.iter().for_each(Job::cancel);
        self.question = None;
    }

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect) {
        let body = self.draw_status(engine, frame, area);
        if !self.compares() {
            return self.progress.log.draw(frame, body, look::frame("Activity", true));
        }
        let (source, applied) = self.progress.compared;
        let sides = [("Source change", source), ("Applied change", applied)];
        let areas: [Rect; 2] = Layout::horizontal([Constraint::Fill(1); 2]).areas(body);
        for (((title, id), area), (view, pane)) in
            sides.into_iter().zip(areas).zip(&mut self.changes)
        {
            let facts = id.map_or(Page::of("There is none yet.", look::FAINT), |_| Page::default());
            view.show(engine, pane, id, facts);
            pane.draw(frame, area, look::frame(title, true));
        }
    }
}

//! Where a backmerge begins: at an interrupted run, the pickers, or the plan.

use px_core::backmerge::{Branches, Options, PastRun, Plan, RunState, history};
use ratatui::Frame;
use ratatui::layout::Rect;

use super::choose::Choose;
use super::loading::loading;
use super::plan::plan;
use super::run::Run;
use crate::ui::job::Engine;
use crate::ui::keys::{Action, Binding, bind};
use crate::ui::look;
use crate::ui::pane::{Page, Pane};
use crate::ui::screen::{Destination, Screen, Step};

const READING: &str = "Reading the branches";

pub(in crate::ui) fn opening(engine: &Engine) -> Box<dyn Screen> {
    loading(engine, READING, |engine| {
        let branches = Branches::find(&engine.context, engine.options.clone())?;
        let asked = &branches.options;
        let agrees = |asked: &Option<String>, had| asked.is_none() || asked == had;
        let may_resume = !(asked.no_resume || asked.dry_run || asked.reset_work_branch);
        let runs = if may_resume { history(&engine.context)? } else { Vec::new() };
        let interrupted = runs.iter().find(|PastRun { state, options, .. }| {
            *state == RunState::Interrupted
                && agrees(&asked.source_ref, &options.source_ref)
                && agrees(&asked.target_ref, &options.target_ref)
                && agrees(&asked.work_branch, &options.work_branch)
        });
        Ok(match interrupted.cloned() {
            Some(run) => Box::new(Offer { run, branches }),
            None => begin(engine, branches),
        })
    })
}

pub(in crate::ui) fn open(engine: &Engine, destination: Destination) -> Box<dyn Screen> {
    match destination {
        Destination::Pickers => choose_afresh(engine),
        Destination::Plan(options) => plan(engine, *options),
        Destination::Resume(options) => resume(engine, *options),
    }
}

fn begin(engine: &Engine, branches: Branches) -> Box<dyn Screen> {
    match branches.options.source_ref.is_some() && branches.options.target_ref.is_some() {
        true => plan(engine, branches.options),
        false => Box::new(Choose::new(engine, branches)),
    }
}

fn choose_afresh(engine: &Engine) -> Box<dyn Screen> {
    loading(engine, READING, |engine| {
        let mut branches = Branches::find(&engine.context, engine.options.clone())?;
        let options = &mut branches.options;
        options.source_ref = None;
        options.target_ref = None;
        options.work_branch = None;
        options.reset_work_branch = false;
        Ok(Box::new(Choose::new(engine, branches)))
    })
}

/// Runs again what `options` ran, with the agents and the config that the command line names now.
fn resume(engine: &Engine, mut options: Options) -> Box<dyn Screen> {
    let Options { agent, reviewer, config, .. } = engine.options.clone();
    options.agent = agent;
    options.reviewer = reviewer;
    options.config = config;
    options.no_resume = false;
    options.reset_work_branch = false;
    loading(engine, "Finding where the run stopped", |engine| {
        Ok(Box::new(Run::ready(Plan::new(&engine.context, options)?)))
    })
}

struct Offer {
    run: PastRun,
    branches: Branches,
}

impl Screen for Offer {
    fn title(&self) -> String {
        String::new()
    }

    fn bindings(&self) -> Vec<Binding> {
        vec![
            bind("enter y r", "resume it", Action::Resume),
            bind("n", "start a new run", Action::New),
        ]
    }

    fn act(&mut self, engine: &Engine, action: Action) -> Step {
        match action {
            Action::Resume => Step::Push(resume(engine, self.run.options.clone())),
            Action::New => {
                self.branches.options.no_resume = true;
                Step::Replace(begin(engine, self.branches.clone()))
            }
            _ => Step::Stay,
        }
    }

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect) {
        let mut page = super::history::describe(&self.run, engine);
        page.add(
            "\nResuming keeps those decisions, and goes on with the same settings.",
            look::PLAIN,
        );
        page.add("A new run keeps the commits that are on the work branch.", look::PLAIN);
        Pane::new(Page::of("", look::PLAIN).then(&page)).draw(
            frame,
            area,
            look::frame("A run was interrupted", true),
        );
    }
}

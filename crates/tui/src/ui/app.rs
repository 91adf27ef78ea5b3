//! The three tabs, each a stack of screens, and who gets an input.

use std::collections::VecDeque;
use std::process::Command;

use px_core::backmerge::Summary;
use px_core::{Error, Result, agents};
use ratatui::Frame;
use ratatui::crossterm::event::Event;

use super::dialog::Dialog;
use super::job::Engine;
use super::keys::{self, Action, Binding, bind};
use super::screen::{Screen, Step};
use super::{Tab, chrome, screens};

#[derive(Default)]
struct Stack {
    screens: Vec<Box<dyn Screen>>,
    dialogs: VecDeque<Dialog>,
}

impl Stack {
    fn is_working(&self) -> bool {
        self.screens.iter().any(|screen| screen.is_working())
    }
}

pub(super) struct App {
    engine: Engine,
    stacks: [Stack; 3],
    tab: Tab,
    /// The tab that the user came from, and goes back to if this one cannot open.
    last_tab: Option<Tab>,
    is_leaving: bool,
    is_interrupted: bool,
    outcome: Result<Option<Summary>>,
}

impl App {
    pub(super) fn new(engine: Engine, tab: Tab) -> Self {
        let mut app = Self {
            engine,
            stacks: Default::default(),
            tab,
            last_tab: None,
            is_leaving: false,
            is_interrupted: false,
            outcome: Ok(None),
        };
        app.show(tab);
        app
    }

    fn stack(&mut self) -> &mut Stack {
        &mut self.stacks[self.tab as usize]
    }

    fn screen(&self) -> Option<&dyn Screen> {
        self.stacks[self.tab as usize].screens.last().map(AsRef::as_ref)
    }

    fn show(&mut self, tab: Tab) {
        if tab != self.tab {
            self.last_tab = Some(std::mem::replace(&mut self.tab, tab));
        }
        // Earlier runs are read afresh at each visit.
        if tab == Tab::Runs || self.stack().screens.is_empty() {
            self.stack().screens = vec![match tab {
                Tab::Backmerge => screens::opening(&self.engine),
                Tab::Runs => screens::earlier_runs(&self.engine),
                Tab::Missions => screens::board(&self.engine),
            }];
        }
    }

    pub(super) fn update(&mut self) {
        self.engine.woke();
        for tab in Tab::ALL {
            // Nothing new starts once the user is leaving.
            let screen = self.stacks[tab as usize].screens.last_mut();
            if let Some(screen) = screen.filter(|screen| !self.is_leaving || screen.is_working()) {
                let step = screen.update(&self.engine);
                self.take(tab, step);
            }
        }
    }

    /// The screen's keys and then those of every screen.
    fn bindings(&self) -> Vec<Binding> {
        let mut bindings = self.screen().map(Screen::bindings).unwrap_or_default();
        let is_typing = self.screen().is_some_and(Screen::is_typing);
        if self.tab != Tab::Missions && !is_typing {
            bindings.push(bind("m", "missions", Action::Show(Tab::Missions)));
        }
        bindings.push(bind("tab", "next tab", Action::Show(self.tab.after(1))));
        bindings.extend((!is_typing).then(|| bind("q", "quit", Action::Quit)));
        bindings.push(bind("?", "help", Action::Help));
        bindings
    }

    fn all_bindings(&self) -> Vec<Binding> {
        let others = vec![
            bind("shift-tab", "previous tab", Action::Show(self.tab.after(2))),
            bind("ctrl-c", "stop the work and quit", Action::Interrupt),
        ];
        [self.bindings(), keys::motions(), others].concat()
    }

    /// Acts on an input. Gives a program that is to have the terminal for a while.
    pub(super) fn handle(&mut self, event: &Event) -> Option<Command> {
        let action = keys::action(&self.all_bindings(), event);
        let stack = &mut self.stacks[self.tab as usize];
        let action = if action == Some(Action::Interrupt) {
            Action::Interrupt
        } else if self.is_leaving {
            return None;
        } else if let Some(dialog) = stack.dialogs.front_mut() {
            let action = dialog.handle(event)?;
            stack.dialogs.pop_front();
            action
        } else if action != Some(Action::Help)
            && stack.screens.last_mut()?.type_in(&self.engine, event)
        {
            return None;
        } else {
            action?
        };
        let step = self.act(action);
        self.take(self.tab, step)
    }

    fn act(&mut self, action: Action) -> Step {
        match action {
            Action::Help => return Step::Ask(Dialog::help(&self.all_bindings())),
            Action::Quit if self.stacks.iter().any(Stack::is_working) => {
                let text = "Work is going on. It stops where it is, and can be resumed later.";
                return Step::Ask(Dialog::confirm(
                    "Quit?",
                    text,
                    "stop and quit",
                    Action::StopAndQuit,
                ));
            }
            Action::Quit => self.is_leaving = true,
            Action::StopAndQuit | Action::Interrupt => self.interrupt(),
            Action::Show(tab) => self.show(tab),
            Action::Dismiss => {}
            action => {
                if let Some(screen) = self.stacks[self.tab as usize].screens.last_mut() {
                    return screen.act(&self.engine, action);
                }
            }
        }
        Step::Stay
    }

    fn take(&mut self, tab: Tab, step: Step) -> Option<Command> {
        let stack = &mut self.stacks[tab as usize];
        match step {
            Step::Stay => {}
            Step::Back if stack.screens.len() > 1 => drop(stack.screens.pop()),
            Step::Back => {}
            Step::Push(screen) => stack.screens.push(screen),
            Step::Replace(screen) => {
                stack.screens.pop();
                stack.screens.push(screen);
            }
            Step::Open(destination) => stack.screens.push(screens::open(&self.engine, destination)),
            Step::Backmerge(destination) => {
                let stack = &mut self.stacks[Tab::Backmerge as usize];
                if !stack.is_working() {
                    let screen = screens::open(&self.engine, destination);
                    *stack = Stack { screens: vec![screen], ..Stack::default() };
                }
                self.show(Tab::Backmerge);
            }
            Step::Ended(screen, outcome) => {
                *stack = Stack { screens: vec![screen], ..Stack::default() };
                self.outcome = outcome.map(Some);
            }
            Step::Failed(error) => self.fail(tab, error),
            Step::Ask(dialog) => stack.dialogs.push_back(dialog),
            Step::Lend(program) => return Some(program),
        }
        None
    }

    /// With no screen left to show the error on, xab ends as it would have without an interface.
    fn fail(&mut self, tab: Tab, error: Error) {
        self.stacks[tab as usize].screens.pop();
        if self.screen().is_none() {
            let is_open = |tab: &Tab| !self.stacks[*tab as usize].screens.is_empty();
            match self.last_tab.into_iter().chain(Tab::ALL).find(is_open) {
                Some(open) => self.tab = open,
                None => {
                    self.outcome = Err(error);
                    self.is_leaving = true;
                    return;
                }
            }
        }
        self.complain(&error);
    }

    pub(super) fn complain(&mut self, error: &Error) {
        self.stack().dialogs.push_back(Dialog::error(error));
    }

    pub(super) fn warn(&mut self, text: &str) {
        match self.stack().dialogs.back_mut().filter(|dialog| dialog.is_warning()) {
            Some(dialog) => dialog.add(text),
            None => self.stack().dialogs.push_back(Dialog::warning(text)),
        }
    }

    pub(super) fn interrupt(&mut self) {
        self.is_leaving = true;
        self.is_interrupted = true;
        self.stacks
            .iter_mut()
            .flat_map(|stack| &mut stack.screens)
            .for_each(|screen| screen.stop());
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_leaving && !self.stacks.iter().any(Stack::is_working)
    }

    pub(super) fn into_outcome(self) -> Result<Option<Summary>> {
        if self.is_interrupted { Err(agents::Error::Cancelled.into()) } else { self.outcome }
    }

    pub(super) fn shows_time(&self) -> bool {
        self.is_leaving || self.screen().is_some_and(Screen::shows_time)
    }

    pub(super) fn draw(&mut self, frame: &mut Frame) {
        let tabs = Tab::ALL.map(|tab| {
            let stack = &self.stacks[tab as usize];
            let is_asking = stack.screens.last().is_some_and(|screen| screen.is_asking());
            let mark = match is_asking || !stack.dialogs.is_empty() {
                _ if tab == self.tab => "",
                true => " (waits)",
                false if stack.is_working() => " (busy)",
                false => "",
            };
            (format!("{tab:?}{mark}"), tab == self.tab)
        });
        let title = match self.is_leaving {
            true => "stopping…".to_owned(),
            false => self.screen().map(Screen::title).unwrap_or_default(),
        };
        let own = self.bindings();
        let stack = &mut self.stacks[self.tab as usize];
        let bindings = stack.dialogs.front().map_or(own, Dialog::bindings);
        let Some(body) = chrome::draw(frame, &tabs, &title, &bindings) else { return };
        if let Some(screen) = stack.screens.last_mut() {
            screen.draw(&self.engine, frame, body);
        }
        if let Some(dialog) = stack.dialogs.front_mut() {
            dialog.draw(frame, body);
        }
    }
}

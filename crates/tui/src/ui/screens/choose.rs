//! The pickers for the source, the target and the work branch.

use std::collections::HashMap;

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use px_core::backmerge::{Branches, Options, Plan};
use px_core::git::{BranchName, CommitId};
use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};

use super::plan::plan;
use crate::ui::browser::List;
use crate::ui::field::Field;
use crate::ui::job::{Engine, Loader};
use crate::ui::keys::{Action, Binding, bind};
use crate::ui::look;
use crate::ui::screen::{Screen, Step};

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Source,
    Target,
    Work,
}

impl Slot {
    fn of(self, options: &mut Options) -> &mut Option<String> {
        match self {
            Self::Source => &mut options.source_ref,
            Self::Target => &mut options.target_ref,
            Self::Work => &mut options.work_branch,
        }
    }
}

#[derive(Clone)]
struct Entry {
    name: String,
    /// Absent for a branch that is yet to be made.
    tip: Option<CommitId>,
    note: String,
}

impl AsRef<str> for Entry {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

/// How far a commit is ahead of another, and behind it.
type Distances = HashMap<[CommitId; 2], Option<(usize, usize)>>;

pub(super) struct Choose {
    branches: Branches,
    /// What has to be picked, of which the first `done` have been.
    slots: Vec<Slot>,
    done: usize,
    query: Field,
    entries: Vec<Entry>,
    list: List,
    /// What the counts are from.
    base: (String, Option<CommitId>),
    distances: Distances,
    counter: Loader<Vec<[CommitId; 2]>, Distances>,
}

impl Choose {
    pub(super) fn new(engine: &Engine, mut branches: Branches) -> Self {
        let mut slots = vec![Slot::Source, Slot::Target, Slot::Work];
        slots.retain(|slot| slot.of(&mut branches.options).is_none());
        let (query, entries, list, base, distances, counter) = Default::default();
        let mut choose =
            Self { branches, slots, done: 0, query, entries, list, base, distances, counter };
        choose.search(engine);
        choose
    }

    fn slot(&self) -> Slot {
        self.slots.get(self.done).copied().unwrap_or(Slot::Work)
    }

    fn search(&mut self, engine: &Engine) {
        let Options { source_ref, target_ref, .. } = &self.branches.options;
        let slot = self.slot();
        let base = target_ref.as_deref().or(source_ref.as_deref()).unwrap_or("HEAD");
        self.base = (base.to_owned(), engine.repo.resolve_branch(base).ok());
        let is_taken =
            |name: &str| [source_ref, target_ref].iter().any(|had| had.as_deref() == Some(name));

        let offered = self.branches.all.iter();
        let offered = offered.filter(|b| !is_taken(&b.name) && (b.can_move || slot != Slot::Work));
        let mut entries: Vec<_> = offered
            .map(|b| Entry { name: b.name.clone(), tip: Some(b.tip), note: b.subject.clone() })
            .collect();
        let new = |name: String| Entry { name, tip: None, note: "a new branch".into() };
        let usual =
            self.base.1.and_then(|tip| Plan::usual_work_branch(&engine.repo, base, tip).ok());
        if let Some(usual) = usual.filter(|_| slot == Slot::Work) {
            let existing = entries.iter().position(|entry| entry.name == usual.as_str());
            let first = existing.map_or_else(|| new(usual.to_string()), |at| entries.remove(at));
            entries.insert(0, first);
        }

        let typed = self.query.text();
        let pattern = Pattern::parse(typed, CaseMatching::Smart, Normalization::Smart);
        let matches = pattern.match_list(entries, &mut Matcher::new(Config::DEFAULT.match_paths()));
        self.entries = matches.into_iter().map(|(entry, _)| entry).collect();
        self.entries.sort_by_key(|entry| entry.name != typed);
        let is_known = is_taken(typed) || self.branches.all.iter().any(|b| b.name == typed);
        if !is_known && self.entries.first().is_none_or(|first| first.name != typed) {
            self.entries.extend(match slot {
                Slot::Work => typed.parse::<BranchName>().ok().map(|_| new(typed.into())),
                _ => engine.repo.resolve_branch(typed).ok().map(|tip| Entry {
                    name: typed.into(),
                    tip: Some(tip),
                    note: "a tag or a revision".into(),
                }),
            });
        }
        self.list.reset(self.entries.len(), 0);
    }

    fn count(&mut self, engine: &Engine) {
        let pair = |index: usize| Some([self.entries[index].tip?, self.base.1?]);
        let pairs = self.list.in_view().filter_map(pair);
        let wanted = pairs.filter(|pair| !self.distances.contains_key(pair)).take(4).collect();
        let measure = |engine: &Engine, pairs: Vec<[CommitId; 2]>| {
            let measure =
                |[tip, base]: [_; 2]| ([tip, base], engine.repo.ahead_behind(tip, base).ok());
            pairs.into_iter().map(measure).collect()
        };
        if let Some((_, found)) = self.counter.want(engine, wanted, measure) {
            self.distances.extend(found);
            self.count(engine);
        }
    }
}

impl Screen for Choose {
    fn title(&self) -> String {
        let Options { source_ref, target_ref, .. } = &self.branches.options;
        let [source, target] = [source_ref, target_ref].map(|name| name.as_deref().unwrap_or("…"));
        format!("{source} → {target}")
    }

    fn bindings(&self) -> Vec<Binding> {
        let back = match self.done {
            0 => bind("esc", "quit", Action::Quit),
            _ => bind("esc", "back", Action::Back),
        };
        vec![bind("enter", "choose", Action::Accept), back]
    }

    fn is_typing(&self) -> bool {
        true
    }

    fn type_in(&mut self, engine: &Engine, event: &Event) -> bool {
        let is_taken = self.query.handle(event);
        if is_taken {
            self.search(engine);
        }
        is_taken
    }

    fn act(&mut self, engine: &Engine, action: Action) -> Step {
        match (action, self.entries.get(self.list.cursor())) {
            (Action::Accept, Some(entry)) => {
                let mut options = self.branches.options.clone();
                *self.slot().of(&mut options) = Some(entry.name.clone());
                if self.done + 1 >= self.slots.len() {
                    return Step::Push(plan(engine, options));
                }
                self.branches.options = options;
                self.done += 1;
            }
            (Action::Back, _) => {
                self.done = self.done.saturating_sub(1);
                *self.slot().of(&mut self.branches.options) = None;
            }
            (Action::Move(motion), _) => {
                self.list.go(motion);
                return Step::Stay;
            }
            _ => return Step::Stay,
        }
        self.query = Field::default();
        self.search(engine);
        Step::Stay
    }

    fn draw(&mut self, engine: &Engine, frame: &mut Frame, area: Rect) {
        let [question, query, list] =
            Layout::vertical([Constraint::Length(1), Constraint::Length(1), Constraint::Fill(1)])
                .areas(area);
        let (text, prompt) = match self.slot() {
            Slot::Source => ("Which branch has the commits? Type to search.", "Source: "),
            Slot::Target => ("Which branch lacks them? It does not move.", "Target: "),
            Slot::Work => ("Which branch receives them? Type a name to make one.", "Work branch: "),
        };
        frame.render_widget(look::line(text, look::PLAIN), question);
        self.query.draw(frame, query, prompt, true);

        self.count(engine);
        let longest = self.entries.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
        let row = |index: usize, width: usize| {
            let Entry { name, tip, note } = &self.entries[index];
            let distance =
                tip.zip(self.base.1).and_then(|pair| *self.distances.get(&<[_; 2]>::from(pair))?);
            let distance =
                distance.map(|(ahead, behind)| format!("{ahead:>5} ahead {behind:>5} behind"));
            vec![
                look::column(name, (longest + 1).min(width / 2), look::PLAIN),
                look::column(distance.unwrap_or_default(), 26, look::ACCENT),
                look::span(note, look::FAINT),
            ]
        };
        let title = match self.entries.is_empty() {
            true => "No branch matches".to_owned(),
            false => format!("Branches, counted from {}", self.base.0),
        };
        self.list.draw(frame, list, look::frame(&title, true), row);
        self.count(engine);
    }
}

//! The tasks of a Backlog.md folder, and its names for px's states.

pub(crate) mod task;

use std::collections::{BTreeMap, HashMap, HashSet};

use px_agents::store::FileError;
use px_git::RepoPath;

use self::task::{Task, id_in_name};
use crate::Result;
use crate::shared::keyed_lines::plain;
use crate::shared::model::{NaturalKey, Slug, State};
use crate::shared::settings::{Board, Config, StateMap, StateNames, UserSide};

/// Where tasks are kept, and what their statuses mean.
#[derive(Clone)]
pub(crate) struct Backlog {
    pub(crate) open: RepoPath,
    pub(crate) completed: RepoPath,
    mapped: BTreeMap<String, Option<String>>,
    board: Board,
    side: UserSide,
}

/// The tasks that could be read, and why the others could not.
#[derive(Debug, Default)]
pub(crate) struct Tasks {
    pub(crate) tasks: Vec<Task>,
    pub(crate) unreadable: Vec<(Slug, FileError)>,
    /// Where each id is in `tasks`.
    places: HashMap<NaturalKey, usize>,
}

impl Tasks {
    /// An open task wins over a completed one with the same id.
    pub(crate) fn get(&self, slug: &Slug) -> Option<&Task> {
        self.places.get(&slug.natural_key()).map(|place| &self.tasks[*place])
    }

    /// The id of the task `slug`, if it could not be read.
    pub(crate) fn unreadable_id(&self, slug: &Slug) -> Option<&Slug> {
        self.unreadable.iter().map(|(id, _)| id).find(|id| id.natural_key() == slug.natural_key())
    }

    /// Why the task `slug` could not be read, if that is so.
    pub(crate) fn take_error(&mut self, slug: &Slug) -> Option<FileError> {
        let key = slug.natural_key();
        let place = self.unreadable.iter().position(|(id, _)| id.natural_key() == key)?;
        Some(self.unreadable.swap_remove(place).1)
    }

    /// Takes the tasks of one folder. Where two open ones share an id, neither is believed.
    fn add(&mut self, mut tasks: Vec<Task>, are_open: bool) {
        tasks.sort_by_cached_key(|task| task.slug.natural_key());
        for same in tasks.chunk_by(|one, next| one.slug.natural_key() == next.slug.natural_key()) {
            match same {
                [one, other, ..] if are_open => {
                    let problem = format!("{} has the id {} too", other.path, one.slug);
                    let error = FileError::invalid(one.path.as_path(), problem);
                    self.unreadable.push((one.slug.clone(), error));
                }
                _ => {
                    self.places.entry(same[0].slug.natural_key()).or_insert(self.tasks.len());
                    self.tasks.extend_from_slice(same);
                }
            }
        }
    }
}

impl Backlog {
    pub(crate) fn of(config: &Config, side: &UserSide) -> Result<Self> {
        let settings = &config.adapters.tasks;
        let [open, completed] = settings.storage.folders();
        let StateNames(mapped) = match &settings.state_map {
            StateMap::Inline(names) => names.clone(),
            StateMap::File(path) => side.load(&[path])?.unwrap_or_default(),
        };
        let board = Board::load(side, open.as_path().parent().unwrap_or(open.as_path()))?;
        Ok(Self { open, completed, mapped, board, side: side.clone() })
    }

    /// The open tasks in order of id, then the completed ones.
    pub(crate) fn tasks(&self) -> Result<Tasks> {
        let mut found = Tasks::default();
        for folder in [&self.open, &self.completed] {
            let mut tasks = Vec::new();
            for path in self.side.list(folder)? {
                let Some(id) = id_in_name(&path) else { continue };
                let Some((label, bytes)) = self.side.read(&[path.as_path()])? else { continue };
                match Task::parse(path, &label, bytes) {
                    Ok(task) => tasks.push(task),
                    Err(error) => found.unreadable.push((id, error)),
                }
            }
            found.add(tasks, *folder == self.open);
        }
        Ok(found)
    }

    /// The tasks that were put away in the archive, where they hold nothing back.
    pub(crate) fn archived(&self) -> Result<HashSet<NaturalKey>> {
        let paths = self.side.list(&self.archive())?;
        Ok(paths.iter().filter_map(id_in_name).map(|id| id.natural_key()).collect())
    }

    fn archive(&self) -> RepoPath {
        self.open.as_path().with_file_name("archive/tasks").as_path().into()
    }

    fn prefix(&self) -> Slug {
        Slug::from_words(self.board.task_prefix.as_deref().unwrap_or("task"))
    }

    /// An id that no open, completed or archived task has.
    pub(crate) fn next_id(&self) -> Result<String> {
        let mut last = 0;
        for folder in [&self.open, &self.completed, &self.archive()] {
            let ids = self.side.list(folder)?.into_iter().filter_map(|path| id_in_name(&path));
            last = ids
                .filter_map(|id| id.natural_key().into_iter().find_map(Result::ok))
                .fold(last, u64::max);
        }
        Ok(format!("{}-{}", self.prefix(), last.saturating_add(1)))
    }

    /// `text` as a task's id, if it has the form of one.
    pub(crate) fn as_id(&self, text: &str) -> Option<Slug> {
        let prefix = self.prefix();
        let text = text.trim().to_lowercase();
        let number = text.strip_prefix(&format!("{prefix}-")).unwrap_or(&text);
        let is_number =
            !number.is_empty() && number.chars().all(|c| c.is_ascii_digit() || c == '.');
        format!("{prefix}-{number}").parse().ok().filter(|_| is_number)
    }

    /// The status that stands for `state`, or `None` where the task keeps the one that it has.
    pub(crate) fn status_for(&self, state: State) -> Option<String> {
        let own = state.as_str();
        // parallix calls a refined mission ready.
        let alias = (state == State::Refined).then_some("ready");
        if let Some(mapped) =
            [Some(own), alias].into_iter().flatten().find_map(|key| self.mapped.get(key))
        {
            return mapped.clone();
        }
        let statuses = &self.board.statuses;
        let meaning = |state| statuses.iter().find(|status| usual_meaning(status) == Some(state));
        match state {
            State::Draft => None,
            _ if statuses.is_empty() => Some(own.to_owned()),
            State::Backlog => {
                meaning(state).or(self.board.default_status.as_ref()).or(statuses.first()).cloned()
            }
            State::Done => {
                let ends = statuses.iter().rfind(|status| !NOT_TO_DO.contains(&&*plain(status)));
                meaning(state).or(ends).cloned()
            }
            _ => meaning(state).cloned(),
        }
    }

    /// A status that px does not know, such as `Blocked`, counts as `backlog`.
    pub(crate) fn state_of(&self, task: &Task) -> State {
        self.meaning_of(task).unwrap_or_default()
    }

    /// The state that a task's status stands for, if there is one.
    pub(crate) fn meaning_of(&self, task: &Task) -> Option<State> {
        if task.path.is_within(&self.completed) {
            return Some(State::Done);
        }
        let status = task.status.to_lowercase();
        let is_it = |name: &String| name.to_lowercase() == status;
        let states = [
            State::Backlog,
            State::Refined,
            State::Active,
            State::Review,
            State::Approved,
            State::Done,
        ];
        let is_new = status.is_empty() || self.board.default_status.as_ref().is_some_and(is_it);
        let named = |state: &State| self.status_for(*state).as_ref().is_some_and(is_it);
        let is_mapped = self.mapped.values().flatten().any(is_it);
        if !is_mapped && NOT_TO_DO.contains(&&*plain(&status)) {
            return None;
        }
        states
            .into_iter()
            .find(named)
            .or(usual_meaning(&status))
            .or(is_new.then_some(State::Backlog))
    }
}

/// These mean neither "to do" nor "done", even as the first or the last column of a board.
const NOT_TO_DO: [&str; 9] = [
    "blocked",
    "canceled",
    "cancelled",
    "draft",
    "icebox",
    "onhold",
    "rejected",
    "wontdo",
    "wontfix",
];

fn usual_meaning(status: &str) -> Option<State> {
    Some(match plain(status).as_str() {
        "backlog" | "todo" | "open" | "new" | "notstarted" => State::Backlog,
        "refined" | "ready" => State::Refined,
        "active" | "inprogress" | "doing" => State::Active,
        "review" | "inreview" => State::Review,
        "approved" | "readyforintegration" => State::Approved,
        "done" | "completed" => State::Done,
        _ => return None,
    })
}

//! The tasks of a Backlog.md folder, and its names for px's states.

pub(crate) mod task;

use std::collections::BTreeMap;

use px_agents::store::{self, FileError};
use px_git::RepoPath;
use serde::Deserialize;

use self::task::{Task, id_in_name};
use crate::Result;
use crate::shared::model::{Slug, State};
use crate::shared::settings::UserSide;
use crate::shared::settings::{Config, StateMap, StateNames};

/// Where tasks are kept, and what their statuses mean.
#[derive(Clone)]
pub(crate) struct Backlog {
    pub(crate) open: RepoPath,
    pub(crate) completed: RepoPath,
    mapped: BTreeMap<String, Option<String>>,
    board: Board,
    side: UserSide,
}

/// What px needs of Backlog.md's own `config.yml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Board {
    statuses: Vec<String>,
    task_prefix: Option<String>,
}

/// The tasks that could be read, and why the others could not.
#[derive(Debug, Default)]
pub(crate) struct Tasks {
    pub(crate) tasks: Vec<Task>,
    pub(crate) unreadable: Vec<(Option<Slug>, FileError)>,
}

impl Tasks {
    /// An open task wins over a completed one with the same id.
    pub(crate) fn get(&self, slug: &Slug) -> Option<&Task> {
        let key = slug.natural_key();
        self.tasks.iter().find(|task| task.slug.natural_key() == key)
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
        let board = side.read(&[open.as_path().with_file_name("config.yml")])?;
        // Backlog.md reads this file by lines, so it need not be YAML; px only borrows from it.
        let board =
            board.and_then(|(_, bytes)| serde_saphyr::from_str(&store::decode(&bytes)).ok());
        Ok(Self { open, completed, mapped, board: board.unwrap_or_default(), side: side.clone() })
    }

    /// The open tasks in order of id, then the completed ones.
    pub(crate) fn tasks(&self) -> Result<Tasks> {
        let mut found = Tasks::default();
        for folder in [&self.open, &self.completed] {
            let mut paths = self.side.list(folder)?;
            paths.retain(|path| id_in_name(path).is_some());
            paths.sort_by_cached_key(|path| id_in_name(path).map(|id| id.natural_key()));
            for path in paths {
                let Some((label, bytes)) = self.side.read(&[path.as_path()])? else { continue };
                let id = id_in_name(&path);
                match Task::parse(path, &label, bytes) {
                    Ok(task) => found.tasks.push(task),
                    Err(error) => found.unreadable.push((id, error)),
                }
            }
        }
        Ok(found)
    }

    /// Whether the task was put away in the archive, where it holds nothing back.
    pub(crate) fn is_archived(&self, slug: &Slug) -> Result<bool> {
        let paths = self.side.list(&self.archive())?;
        Ok(paths.iter().filter_map(id_in_name).any(|id| id.natural_key() == slug.natural_key()))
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
            State::Backlog => meaning(state).or(statuses.first()).cloned(),
            State::Done => meaning(state).or(statuses.last()).cloned(),
            _ => meaning(state).cloned(),
        }
    }

    pub(crate) fn state_of(&self, task: &Task) -> State {
        if task.path.is_within(&self.completed) {
            return State::Done;
        }
        let is_named = |state: &State| {
            self.status_for(*state)
                .is_some_and(|name| name.to_lowercase() == task.status.to_lowercase())
        };
        let states = [
            State::Backlog,
            State::Refined,
            State::Active,
            State::Review,
            State::Approved,
            State::Done,
        ];
        states
            .into_iter()
            .find(is_named)
            .or_else(|| usual_meaning(&task.status))
            .unwrap_or_default()
    }
}

fn usual_meaning(status: &str) -> Option<State> {
    Some(match status.to_lowercase().replace([' ', '-', '_'], "").as_str() {
        "backlog" | "todo" => State::Backlog,
        "refined" | "ready" => State::Refined,
        "active" | "inprogress" | "doing" => State::Active,
        "review" | "inreview" => State::Review,
        "approved" | "readyforintegration" => State::Approved,
        "done" | "completed" => State::Done,
        _ => return None,
    })
}

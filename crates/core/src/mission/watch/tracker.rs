//! Where work is asked for: a forge's issues, or else the repository's backlog.

use std::collections::BTreeMap;

use jiff::Timestamp;
use px_agents::{digest, store};
use px_forge::{Comment, CommentId, Discussion, IssueNumber};

use crate::Result;
use crate::mission::project::{Repository, issue, reverts, schedule};
use crate::shared::forge::Connection;
use crate::shared::model::{Slug, State};

const DEFAULT_LABEL: &str = "px";
/// How the comment of a watcher starts. Its id and the end of an HTML comment follow.
const MARK: &str = "<!-- px watch ";

pub(super) struct Tracker {
    pub(super) connection: Option<Connection>,
    label: Option<String>,
    /// The start of this watcher's comments.
    pub(super) own_mark: String,
    /// What the last list said of each task.
    tasks: BTreeMap<Slug, Reading>,
}

/// One entry of the list. Its revision changes whenever it is worth reading again.
#[derive(Clone, Copy)]
pub(super) struct Listed {
    pub(super) issue: Option<IssueNumber>,
    pub(super) revision: u64,
}

/// What the tracker says of one issue or task.
#[derive(Clone, Default)]
pub(super) struct Reading {
    pub(super) title: String,
    /// There is none once it is closed, or has lost its label.
    pub(super) order: Option<Order>,
    pub(super) revision: u64,
    /// Whether another watcher commented first.
    pub(super) is_elsewhere: bool,
    /// This watcher's comments. There are two only if an answer was lost on its way.
    pub(super) own_comments: Vec<CommentId>,
    /// What writers have said.
    pub(super) replies: Vec<Comment>,
}

/// Someone's asking for work.
#[derive(Clone)]
pub(super) struct Order {
    pub(super) id: u64,
    pub(super) at: Option<Timestamp>,
    pub(super) request: String,
    pub(super) obstacle: Option<Obstacle>,
}

#[derive(Clone)]
pub(super) enum Obstacle {
    /// It is not worth a comment, since anyone could then make px talk.
    Unasked(String),
    /// It counts only if px has not read the text before.
    EditedByStranger,
}

impl Tracker {
    pub(super) fn new(project: &Repository, label: Option<&String>, id: u64) -> Result<Self> {
        Ok(Self {
            connection: project.forge()?,
            label: label
                .or(project.config.adapters.watch.label.as_ref())
                .map(|it| it.trim().into()),
            own_mark: format!("{MARK}{id:016x} -->"),
            tasks: BTreeMap::new(),
        })
    }

    pub(super) fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(DEFAULT_LABEL)
    }

    /// What it watches, in words.
    pub(super) fn description(&self) -> String {
        match (&self.connection, &self.label) {
            (Some(_), _) => format!("the issues with the label `{}`", self.label()),
            (None, Some(label)) => format!("the backlog's tasks with the label `{label}`"),
            (None, None) => "the backlog".into(),
        }
    }

    pub(super) async fn list(&mut self, project: &Repository) -> Result<BTreeMap<Slug, Listed>> {
        let Some(connection) = &self.connection else {
            self.tasks = self.read_backlog(project)?;
            let listed = |it: &Reading| Listed { issue: None, revision: it.revision };
            return Ok(self.tasks.iter().map(|(slug, it)| (slug.clone(), listed(it))).collect());
        };
        let issues = connection.forge.labelled(self.label()).await?.into_iter();
        let listed = |it: px_forge::Issue| {
            Ok((
                issue::name_of(it.number)?,
                Listed { issue: Some(it.number), revision: it.revision },
            ))
        };
        issues.map(listed).collect()
    }

    pub(super) async fn read(&self, key: &Slug, issue: Option<IssueNumber>) -> Result<Reading> {
        let Some((connection, number)) = self.connection.as_ref().zip(issue) else {
            return Ok(self.tasks.get(key).cloned().unwrap_or_default());
        };
        match connection.forge.discussion(number, self.label()).await {
            // It was deleted, or moved to another repository.
            Err(px_forge::Error::Refused { status: 301 | 404 | 410, .. }) => Ok(Reading::default()),
            discussion => Ok(self.reading_of(discussion?)),
        }
    }

    fn reading_of(&self, Discussion { issue, labelling, comments, .. }: Discussion) -> Reading {
        let (from_px, replies): (Vec<_>, Vec<_>) =
            comments.into_iter().partition(|it| it.is_from_px);
        let is_own = |comment: &&Comment| comment.text.starts_with(&self.own_mark);
        let first = from_px.iter().filter(|it| it.text.starts_with(MARK)).min_by_key(|it| it.id);
        let obstacle = match &labelling {
            None => Some(Obstacle::Unasked("the forge does not say who labelled it".into())),
            Some(it) if !it.is_by_writer => {
                Some(Obstacle::Unasked(format!("{} labelled it, and has no write access", it.by)))
            }
            Some(it) => it.was_edited_since.then_some(Obstacle::EditedByStranger),
        };
        let order = Order {
            id: labelling.as_ref().map_or(0, |it| it.id),
            at: labelling.map(|it| it.at),
            request: issue::request_of(&issue),
            obstacle,
        };
        Reading {
            order: (issue.is_open && issue.has_label(self.label())).then_some(order),
            is_elsewhere: first.is_some_and(|first| !is_own(&first)),
            own_comments: from_px.iter().filter(is_own).map(|comment| comment.id).collect(),
            revision: issue.revision,
            title: issue.title,
            replies,
        }
    }

    fn read_backlog(&self, project: &Repository) -> Result<BTreeMap<Slug, Reading>> {
        let tasks = project.backlog()?.tasks()?;
        let mut readings = BTreeMap::new();
        for entry in schedule::schedule_backlog(project)?.entries {
            let record = &entry.record;
            let task = tasks.get(&record.slug);
            if self.label.as_ref().is_some_and(|label| task.is_none_or(|it| !it.has_label(label))) {
                continue;
            }
            let mut obstacle = (!entry.is_ready()).then(|| entry.obstacle().to_string());
            // `git revert` brings the task's file back too, and that is no wish to have it done again.
            if record.progress.state == State::Backlog
                && let Some(earlier) = project.record(&record.slug)?
                && reverts::reverted_by(project, &earlier)?.is_some()
            {
                obstacle =
                    Some(format!("it was reverted; `px draft {}` starts it again", record.slug));
            }
            let request =
                task.map(|task| store::decode(&task.bytes).into_owned()).unwrap_or_default();
            let reading = Reading {
                title: record.title.clone(),
                revision: digest((&request, &obstacle)),
                order: Some(Order {
                    id: digest(&request),
                    at: None,
                    request,
                    obstacle: obstacle.map(Obstacle::Unasked),
                }),
                ..Reading::default()
            };
            readings.insert(record.slug.clone(), reading);
        }
        Ok(readings)
    }
}

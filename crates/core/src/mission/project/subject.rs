//! From what the user typed to the mission that it means.

use px_agents::text::{headline, printable};
use px_agents::{Step, store};
use px_git::BranchName;
use px_review::History;

use super::landed;
use super::repository::Repository;
use crate::Result;
use crate::mission::record::stored::load_history;
use crate::mission::record::{Progress, Record, plan};
use crate::shared::TestFirstBranch;
use crate::shared::backlog::task::{Task, id_in_name};
use crate::shared::backlog::{Backlog, Tasks};
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};

const TITLE_LENGTH: usize = 72;

/// What to do when the same text has already landed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfDone {
    /// It is that mission, so that a command can be run again after a kill.
    Same,
    StartAnother,
}

/// The mission that `name` names, or the one whose worktree px was started in.
pub(crate) fn named(project: &Repository, name: Option<&str>) -> Result<Record> {
    let slug = match (name, &project.here) {
        (Some(name), _) => slug_in(project, name)?,
        (None, Some(here)) => here.clone(),
        (None, None) => {
            let open = project.records()?.into_iter().filter(|r| r.progress.state != State::Done);
            let mut open: Vec<_> = open.map(|record| record.slug).collect();
            open.sort();
            return Err(MissionError::NotNamed { open }.into());
        }
    };
    if let Some(record) = existing(project, &slug)? {
        return Ok(record);
    }
    let backlog = project.backlog()?;
    let mut tasks = backlog.tasks()?;
    tasks.take_error(&slug).map_or(Ok(()), Err)?;
    let Some(task) = tasks.get(&slug) else {
        return Ok(starting_with(project, &slug)?.ok_or(MissionError::Unknown(slug.to_string()))?);
    };
    let error = match backlog.state_of(task) {
        State::Done => MissionError::AlreadyDone(slug),
        _ => MissionError::NotDrafted(slug),
    };
    Ok(existing(project, &task.slug)?.ok_or(error)?)
}

/// `name` as a slug. It may be the name of a mission's branch.
pub(crate) fn slug_in(project: &Repository, name: &str) -> Result<Slug> {
    let of_branch = name.parse().ok().and_then(|branch| project.slug_of(&branch));
    of_branch.map_or_else(|| Ok(name.replacen("tdd/", "tdd-", 1).parse()?), Ok)
}

/// The one mission whose name starts with `prefix`, or else the one open mission.
pub(crate) fn starting_with(project: &Repository, prefix: &Slug) -> Result<Option<Record>> {
    let mut records = project.records()?;
    for slug in TestFirstBranch::missions(&project.repo) {
        if records.iter().all(|record| record.slug != slug) {
            records.extend(of_test_first_branch(project, &slug)?);
        }
    }
    records.retain(|record| record.slug.starts_with(prefix));
    if records.iter().any(|record| record.progress.state != State::Done) {
        records.retain(|record| record.progress.state != State::Done);
    }
    if records.len() > 1 {
        let mut slugs: Vec<_> = records.into_iter().map(|record| record.slug).collect();
        slugs.sort_by_key(Slug::natural_key);
        return Err(MissionError::Ambiguous { prefix: prefix.clone(), slugs }.into());
    }
    Ok(records.pop())
}

pub(crate) fn existing(project: &Repository, slug: &Slug) -> Result<Option<Record>> {
    match project.record(slug)? {
        Some(record) => Ok(Some(record)),
        None => adopted(project, slug),
    }
}

/// The record of a mission that has only a branch, as parallix leaves one. Whatever its files
/// claim, it has no approval, so it is reviewed before it lands.
pub(crate) fn adopted(project: &Repository, slug: &Slug) -> Result<Option<Record>> {
    let branch = project.branch_of(slug)?;
    let Some(tip) = project.repo.branch(&branch)? else {
        return of_test_first_branch(project, slug);
    };
    let tree = project.repo.tree_of(tip)?;
    let text = project.repo.read_file(tree, &project.mission_dir(slug).join(plan::FILE_NAME))?;
    let text = store::decode(&text.unwrap_or_default()).into_owned();
    let backlog = project.backlog()?;
    let mut files = project.repo.files(tree, &backlog.open)?.into_iter();
    let task = match files.find(|(path, _)| id_in_name(path).as_ref() == Some(slug)) {
        Some((path, entry)) => {
            Task::parse(path.clone(), path.as_path(), project.repo.content(entry)?).ok()
        }
        None => None,
    };
    let mut record = match &task {
        Some(task) => record_for_task(project, task)?,
        None => {
            let title = plan::title(&text).unwrap_or(slug.as_str());
            let title = title.strip_suffix(&format!(" ({slug})")).unwrap_or(title);
            new_record(
                project,
                slug.clone(),
                title,
                &plan::request(&text).unwrap_or_else(|| text.clone()),
            )?
        }
    };
    record.base = plan::base(&text).unwrap_or_else(|| project.primary.clone());
    if let Some(checkout) = project.repo.checkout_of(&branch)? {
        checkout.path().clone_into(&mut record.worktree);
    }
    let planned = if plan::is_filled_in(&text) { State::Refined } else { State::Draft };
    let state = task.map(|task| backlog.state_of(&task)).unwrap_or_default();
    record.progress.state = state.clamp(planned, State::Approved);
    record.progress.drafted = planned == State::Refined;
    record.history = load_history(&project.records_of(slug), slug)?;
    Ok(Some(record))
}

/// It is reviewed before it lands, like any other.
fn of_test_first_branch(project: &Repository, slug: &Slug) -> Result<Option<Record>> {
    let repo = &project.repo;
    let Some(made) = TestFirstBranch::of_mission(repo, slug)? else { return Ok(None) };
    let base = made.base.unwrap_or_else(|| project.primary.clone());
    let tips = repo.branch(&made.branch)?.zip(repo.branch(&base)?);
    if tips.map_or(Ok(true), |(tip, base)| repo.is_ancestor(tip, base))? {
        return Ok(None);
    }
    let mut record = new_record(project, slug.clone(), &made.ticket, &made.ticket)?;
    let author = made.agent.map(Into::into);
    record.history = History::imported(Step::Active, author, &made.families, Vec::new(), 0, None);
    record.progress.state = if made.is_complete { State::Review } else { State::Refined };
    record.progress.drafted = true;
    record.progress.fork = Some(made.fork);
    record.progress.is_test_first = true;
    Ok(Some(Record { branch: made.branch, base, ..record }))
}

/// The mission for a task's id, a slug or free text. A new one has the state `backlog`, and
/// exists nowhere yet. `planned` are others of that kind.
pub(crate) fn resolve(
    project: &Repository,
    backlog: &Backlog,
    tasks: &mut Tasks,
    text: &str,
    if_done: IfDone,
    planned: &[Record],
) -> Result<Record> {
    let text = text.trim();
    if text.is_empty() {
        return Err(MissionError::NoText.into());
    }
    let id = backlog.as_id(text);
    if let Some(slug) = id.clone().or_else(|| text.parse().ok()) {
        if let Some(task) = tasks.get(&slug) {
            return resolve_task(project, backlog, task);
        }
        let is_wanted =
            |record: &Record| if_done == IfDone::Same || record.progress.state != State::Done;
        if let Some(record) = existing(project, &slug)?.filter(is_wanted) {
            return Ok(record);
        }
        tasks.take_error(&slug).map_or(Ok(()), Err)?;
        // One word may well be a request, and words with hyphens between them are not.
        if id.is_none()
            && text.contains('-')
            && let Some(record) = starting_with(project, &slug)?
            && record.progress.state != State::Done
        {
            return Ok(record);
        }
    }
    if id.is_some() {
        let folder = backlog.open.clone();
        return Err(MissionError::UnknownTask { id: text.to_owned(), folder }.into());
    }

    let is_same = |record: &Record| {
        let is_wanted = if_done == IfDone::Same || record.progress.state != State::Done;
        is_wanted && record.request == text && record.base == project.base
    };
    let known = planned.iter().cloned().chain(project.records()?);
    if let Some(record) = known.filter(is_same).min_by_key(|record| record.progress.state) {
        return Ok(record);
    }
    let words = Slug::from_words(text);
    for slug in words.variants() {
        let is_taken = is_taken(project, &slug, tasks, planned)?;
        // Another process may have begun this very mission just now. It writes the record
        // before anything else, so the record is read last.
        match project.record(&slug)? {
            Some(record) if is_same(&record) => return Ok(record),
            None if !is_taken => return new_record(project, slug, text, text),
            _ => {}
        }
    }
    new_record(project, words, text, text)
}

pub(crate) fn resolve_task(project: &Repository, backlog: &Backlog, task: &Task) -> Result<Record> {
    let recorded = project.record(&task.slug)?;
    match (recorded, backlog.state_of(task)) {
        (Some(old), state) if is_reopened(project, &old, state)? => {
            let mut record = record_for_task(project, task)?;
            record.progress.reopens = old.progress.landing.map(|landing| landing.commit);
            Ok(record)
        }
        (Some(record), _) => Ok(record),
        (None, State::Done) => {
            let mut record = record_for_task(project, task)?;
            record.progress.state = State::Done;
            record.progress.closed = true;
            Ok(record)
        }
        (None, _) => {
            adopted(project, &task.slug)?.map_or_else(|| record_for_task(project, task), Ok)
        }
    }
}

/// Whether a task that is in `state` has been opened again since its mission landed.
pub(crate) fn is_reopened(project: &Repository, record: &Record, state: State) -> Result<bool> {
    let was_done = record.progress.state == State::Done && record.base == project.base;
    // A `git stash` that overlaps a landing can bring the files from before it back.
    let has_landed_files = || {
        let checkout = project.repo.checkout_of(&record.base).ok().flatten();
        let folder = project.mission_dir(&record.slug);
        let is_deleted = |checkout: px_git::Checkout| {
            let committed = checkout.head().and_then(|head| project.repo.tree_of(head));
            let files = committed.and_then(|tree| project.repo.files(tree, &folder));
            files.is_ok_and(|files| !files.is_empty())
                && !checkout.path().join(folder.as_path()).exists()
                && !checkout.is_sparse()
        };
        !checkout.is_some_and(is_deleted)
    };
    Ok(was_done
        && state != State::Done
        && has_landed_files()
        // The user has yet to pull what the forge merged.
        && (!record.progress.through_forge || landed::has_landed(project, record)?)
        && project.repo.branch(&record.branch)?.is_none()
        && landed::lost_commit(project, record, &Default::default())?.is_none())
}

fn is_taken(project: &Repository, slug: &Slug, tasks: &Tasks, planned: &[Record]) -> Result<bool> {
    let own = project.branch_of(slug)?;
    let clashes = |branch: &BranchName| {
        std::path::Path::new(branch.as_str()).starts_with(own.as_str())
            || base_worktree_name(branch) == slug.as_str()
    };
    let tree = project.repo.tree_of(project.repo.branch_tip(&project.base)?)?;
    Ok(planned.iter().any(|record| record.slug == *slug)
        || project.repo.branches()?.iter().any(|(branch, _)| clashes(branch))
        || tasks.get(slug).is_some()
        || project.worktree_path(slug.as_str()).symlink_metadata().is_ok()
        || !project.repo.files(tree, &project.mission_dir(slug))?.is_empty())
}

fn record_for_task(project: &Repository, task: &Task) -> Result<Record> {
    let record = new_record(project, task.slug.clone(), &task.title, &store::decode(&task.bytes))?;
    Ok(Record { task_file: Some(task.file_name()), ..record })
}

pub(crate) fn title_of(text: &str) -> String {
    printable(&headline(text, TITLE_LENGTH))
}

pub(crate) fn new_record(
    project: &Repository,
    slug: Slug,
    title: &str,
    request: &str,
) -> Result<Record> {
    Ok(Record {
        title: title_of(title),
        request: request.to_owned(),
        task_file: None,
        branch: project.branch_of(&slug)?,
        worktree: project.worktree_path(slug.as_str()),
        base: project.base.clone(),
        progress: Progress::default(),
        history: History::default(),
        messages: 0,
        slug,
    })
}

/// What stands for `<slug>` in the path of a base branch's own worktree.
pub(crate) fn base_worktree_name(base: &BranchName) -> String {
    format!("base-{}", base.as_str().replace('/', "-"))
}

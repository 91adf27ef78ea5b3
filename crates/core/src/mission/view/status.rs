//! Where every task and mission stands.

use std::collections::{BTreeMap, HashSet};

use px_git::Ancestry;
use px_review::Queue;
use rayon::prelude::*;

use crate::Result;
use crate::mission::project::reverts::Reverts;
use crate::mission::project::{Recorded, Repository, landed, repository, spending, subject};
use crate::mission::record::stored::slug_in;
use crate::mission::record::{Record, Summary, plan};
use crate::shared::TestFirstBranch;
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};

pub(crate) fn status(project: &Repository, slug: Option<&str>) -> Result<Vec<Summary>> {
    let Some(name) = slug else { return of_all_or(project, None) };
    let slug = subject::slug_in(project, name)?;
    let found = of_all_or(project, Some(&slug))?;
    if !found.is_empty() {
        return Ok(found);
    }
    let record = subject::starting_with(project, &slug)?;
    of_all_or(project, Some(&record.ok_or(MissionError::Unknown(name.to_owned()))?.slug))
}

fn of_all_or(project: &Repository, only: Option<&Slug>) -> Result<Vec<Summary>> {
    let wanted = only.map(Slug::natural_key);
    let is_wanted = |slug: &Slug| wanted.as_ref().is_none_or(|key| *key == slug.natural_key());
    let mut found = landed_folders(project)?;
    let backlog = project.backlog()?;
    let tasks = backlog.tasks()?;
    tasks.unreadable.iter().for_each(|(_, error)| project.context.warn(error.to_string()));
    for task in tasks.tasks.iter().rev() {
        let summary = Summary::bare(
            task.slug.clone(),
            backlog.state_of(task),
            task.title.clone(),
            project.base.clone(),
        );
        found.insert(task.slug.clone(), summary);
    }

    let Recorded { readable: mut records, damaged } = repository::read_all(&project.repo)?;
    for (slug, error) in &damaged {
        let title = found.get(slug).map(|known| known.title.clone()).unwrap_or_default();
        let mut summary = Summary::bare(slug.clone(), State::Damaged, title, project.base.clone());
        summary.notice = Some(format!("{error}; {}", error.hint().unwrap_or_default()));
        found.insert(slug.clone(), summary);
    }
    let branches = project.repo.branches()?;
    let of_branches = branches.iter().filter_map(|(branch, _)| project.slug_of(branch));
    for slug in of_branches.chain(TestFirstBranch::missions(&project.repo)) {
        let is_settled = found.get(&slug).is_some_and(|summary| summary.state >= State::Done);
        if !is_settled && !records.iter().any(|record| record.slug == slug) {
            records.extend(subject::existing(project, &slug).ok().flatten());
        }
    }
    let is_reopened = |record: &Record| {
        let state = tasks.get(&record.slug).map(|task| backlog.state_of(task));
        state.is_some_and(|state| subject::is_reopened(project, record, state).unwrap_or(false))
    };
    records.retain(|record| is_wanted(&record.slug) && !is_reopened(record));
    let ancestry = Ancestry::default();
    let reverts = Reverts::of(project, &records)?;
    let measured: Vec<_> = records
        .par_iter()
        .map(|record| measure(project, record, &ancestry, &reverts))
        .collect::<Result<_>>()?;
    found.extend(measured.into_iter().map(|summary| (summary.slug.clone(), summary)));

    for base in records.iter().map(|record| &record.base).collect::<HashSet<_>>() {
        for (name, place) in Queue::of(&project.repo, base).places() {
            let summary = slug_in(&name).and_then(|slug| found.get_mut(&slug));
            summary.into_iter().for_each(|summary| summary.queue = Some(place));
        }
    }

    let mut all: Vec<_> = found.into_values().filter(|summary| is_wanted(&summary.slug)).collect();
    all.sort_by_cached_key(|summary| summary.slug.natural_key());
    Ok(all)
}

pub(crate) fn queue(project: &Repository) -> Result<Vec<Summary>> {
    let mut missions = status(project, None)?;
    missions
        .retain(|it| it.queue.is_some() || (it.state == State::Approved && it.branch.is_some()));
    missions.sort_by_key(|it| {
        (it.queue.is_none(), it.base.to_string(), it.queue.map(|it| it.position))
    });
    Ok(missions)
}

/// A mission's folder reaches the base only by landing.
fn landed_folders(project: &Repository) -> Result<BTreeMap<Slug, Summary>> {
    let mut found = BTreeMap::new();
    let root = project.missions_dir();
    let tree = project.repo.tree_of(project.repo.branch_tip(&project.base)?)?;
    for (path, entry) in project.repo.files(tree, &root)? {
        let folder =
            path.as_path().parent().filter(|folder| folder.parent() == Some(root.as_path()));
        let Some(slug) =
            folder.and_then(|folder| folder.file_name()?.to_str()?.parse::<Slug>().ok())
        else {
            continue;
        };
        let summary = Summary::bare(slug.clone(), State::Done, String::new(), project.base.clone());
        let summary = found.entry(slug).or_insert(summary);
        if path.as_path().ends_with(plan::FILE_NAME) {
            let text = project.repo.content(entry)?;
            summary.title =
                plan::title(&px_agents::store::decode(&text)).unwrap_or_default().to_owned();
        }
    }
    Ok(found)
}

/// Git's refs are the truth where the record disagrees.
fn measure(
    project: &Repository,
    record: &Record,
    ancestry: &Ancestry,
    reverts: &Reverts,
) -> Result<Summary> {
    let repo = &project.repo;
    let mut summary = Summary::of(record);
    let tip = repo.branch(&record.branch)?;
    let base = repo.branch(&record.base)?;
    if summary.state != State::Done
        && let Some(commit) = landed::commit(project, record)?
    {
        summary.state = State::Done;
        summary.commit = Some(commit);
    } else if let Some(revert) = reverts.of_landing(record) {
        summary.state = State::Reverted;
        summary.reverted_by = Some(revert);
    } else if let Some(lost) = landed::lost_commit(project, record, ancestry)? {
        let Record { slug, base, .. } = record;
        summary.state = State::Approved;
        summary.missing_from_base = summary.commit.take();
        summary.notice = Some(format!(
            "it landed as {}, and {base} lacks that commit now; `px integrate {slug}` lands it again",
            lost.short()
        ));
    }
    let checkout = Some(repo.checkout(&record.worktree)).filter(px_git::Checkout::is_intact);
    summary.branch = tip.map(|_| record.branch.clone());
    summary.worktree = checkout.as_ref().map(|checkout| checkout.path().to_owned());
    if let Some((tip, base)) = tip.zip(base) {
        // A branch that `git gc` has broken is mended by the next command that works on it.
        let counts = repo.ahead_behind(tip, base).ok();
        summary.ahead = counts.map(|(ahead, _)| ahead);
        summary.behind = counts.map(|(_, behind)| behind);
    }
    // Another process may be removing it.
    summary.dirty = checkout.and_then(|checkout| checkout.is_dirty().ok());
    let records = project.records_of(&record.slug);
    let is_running = records.is_claimed();
    summary.running = Some(is_running);
    summary.working = is_running.then(|| spending::working(&records)).flatten();
    Ok(summary)
}

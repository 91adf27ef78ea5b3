//! The two files that px itself keeps on a mission's branch: the task, and `review-state.json`.

use std::collections::BTreeMap;

use px_agents::AgentName;
use px_agents::store::{self, FileError};
use px_git::{FileKind, RepoPath, TreeId};
use px_review::OwnFiles;
use serde_json::{Map, Value, json};

use super::view::MissionView;
use crate::Result;
use crate::mission::record::{Disposition, ReviewRound};
use crate::shared::backlog::task;
use crate::shared::backlog::task::id_in_name;
use crate::shared::model::State;

const REVIEW_STATE: &str = "review-state.json";

/// Tells whether a path is the mission's task. It borrows nothing, so that the loop can keep it.
fn task_file_test(mission: &MissionView) -> impl Fn(&RepoPath) -> bool + Send + Sync + use<> {
    let name = mission.record.task_file.clone();
    let slug = mission.record.slug.clone();
    let folders = [mission.backlog.open.clone(), mission.backlog.completed.clone()];
    move |path| {
        let Some(name) = &name else { return false };
        folders.iter().any(|folder| path.as_path().parent() == Some(folder.as_path()))
            && (path.as_path().ends_with(name) || id_in_name(path).as_ref() == Some(&slug))
    }
}

fn is_task_file(mission: &MissionView, path: &RepoPath) -> bool {
    task_file_test(mission)(path)
}

/// The task, and all that is at `path`.
fn task_and(mission: &MissionView, path: RepoPath) -> OwnFiles {
    let is_task_file = task_file_test(mission);
    OwnFiles::new(move |other| other.is_within(&path) || is_task_file(other))
}

/// The files that are about the mission, as opposed to being its work.
pub(crate) fn own_files(mission: &MissionView) -> OwnFiles {
    task_and(mission, mission.dir())
}

/// Those of them that px changes after an approval.
pub(crate) fn outside_approval(mission: &MissionView) -> OwnFiles {
    match mission.project.config.keeps_records_in_notes() {
        true => own_files(mission),
        false => task_and(mission, mission.dir().join(REVIEW_STATE)),
    }
}

pub(crate) fn is_bookkeeping(mission: &MissionView, path: &RepoPath) -> bool {
    *path == mission.dir().join(REVIEW_STATE) || is_task_file(mission, path)
}

/// Whether `path` is about the mission, as opposed to being its work.
pub(crate) fn owns(mission: &MissionView, path: &RepoPath) -> bool {
    path.is_within(&mission.dir()) || is_task_file(mission, path)
}

/// The task's files in `tree`. There are two only if an agent has copied it.
fn task_files(mission: &MissionView, tree: TreeId) -> Result<Vec<RepoPath>> {
    let mut paths = Vec::new();
    if mission.record.task_file.is_some() {
        for folder in [&mission.backlog.open, &mission.backlog.completed] {
            paths.extend(
                mission.project.repo.files(tree, folder)?.into_iter().map(|(path, _)| path),
            );
        }
    }
    paths.retain(|path| is_task_file(mission, path));
    Ok(paths)
}

/// `tree` with the bookkeeping of `other`, or with none.
pub(crate) fn with_bookkeeping_of(
    mission: &MissionView,
    tree: TreeId,
    other: Option<TreeId>,
) -> Result<TreeId> {
    let repo = &mission.project.repo;
    let mut paths = vec![mission.dir().join(REVIEW_STATE)];
    for tree in [Some(tree), other].into_iter().flatten() {
        paths.extend(task_files(mission, tree)?);
    }
    let mut edits = Vec::new();
    for path in paths {
        let wanted = other.map(|other| repo.entry(other, &path)).transpose()?.flatten();
        if repo.entry(tree, &path)? != wanted {
            edits.push((path, wanted));
        }
    }
    Ok(repo.edit_tree(tree, &edits)?)
}

/// `tree` with the mission's folder as `other` has it.
pub(crate) fn with_folder_of(mission: &MissionView, tree: TreeId, other: TreeId) -> Result<TreeId> {
    let repo = &mission.project.repo;
    let mut edits: BTreeMap<_, _> =
        repo.files(tree, &mission.dir())?.into_iter().map(|(path, _)| (path, None)).collect();
    edits.extend(repo.files(other, &mission.dir())?.into_iter().map(|(path, it)| (path, Some(it))));
    Ok(repo.edit_tree(tree, &Vec::from_iter(edits))?)
}

/// `tree` as it lands on `base`: its task is done, and its review is approved by `reviewer`.
pub(crate) fn as_landed(
    mission: &MissionView,
    base: TreeId,
    tree: TreeId,
    reviewer: Option<&AgentName>,
) -> Result<TreeId> {
    let repo = &mission.project.repo;
    let read = |path: &RepoPath| -> Result<_> {
        let file = repo.entry(tree, path)?.filter(|entry| entry.kind.is_file());
        Ok(file
            .map(|file| repo.bounded_content(file).map(|bytes| (file.kind, bytes)))
            .transpose()?)
    };
    let mut edits = BTreeMap::new();
    if let Some(path) = task_files(mission, tree)?.into_iter().next()
        && let Some((kind, bytes)) = read(&path)?
    {
        let (done, bytes) = task_in(mission, State::Done, &path, bytes);
        edits.insert(path, None);
        edits.insert(done, Some(repo.write_file(kind, &bytes)?));
    }
    if mission.project.config.keeps_records_in_notes() {
        return with_folder_of(mission, repo.edit_tree(tree, &Vec::from_iter(edits))?, base);
    }
    if let Some(mut round) = mission.record.progress.round.clone() {
        round.reviewer = reviewer.cloned().or(round.reviewer);
        round.outcome = Some(Disposition::Approved);
        let path = mission.dir().join(REVIEW_STATE);
        let (kind, old) = read(&path)?.unwrap_or((FileKind::Regular, Vec::new()));
        let new = review_state(mission, &round, "approved", &old)?;
        edits.insert(path, Some(repo.write_file(kind, &new)?));
    }
    Ok(repo.edit_tree(tree, &Vec::from_iter(edits))?)
}

/// Commits the task and the review state as they should be in `state`. Where an agent has
/// left the worktree off its branch, the handoff says so, and this waits for the next time.
pub(crate) fn commit_bookkeeping(mission: &MissionView, state: State) -> Result<()> {
    let Ok(checkout) = mission.checkout_on_branch() else { return Ok(()) };
    let mut written = write_task(mission, state)?;
    written.extend(write_review_state(mission)?);
    let message = format!("workflow({}): {state}", mission.record.slug);
    Ok(checkout.commit_paths(&written, &message, &mission.project.context.now())?)
}

fn write_task(mission: &MissionView, state: State) -> Result<Vec<RepoPath>> {
    let Some(name) = &mission.record.task_file else { return Ok(Vec::new()) };
    let on_disk = |path: &RepoPath| mission.record.worktree.join(path.as_path());
    let mut paths = task_files(mission, mission.project.repo.tree_of(mission.tip()?)?)?;
    paths.extend(
        [&mission.backlog.open, &mission.backlog.completed].map(|folder| folder.join(name)),
    );
    let Some(current) = paths.iter().find(|path| on_disk(path).is_file()).cloned() else {
        return Ok(Vec::new());
    };
    mission.checkout().ensure_no_links(&current)?;
    let bytes = store::read(&on_disk(&current))?.unwrap_or_default();
    let (wanted, bytes) = task_in(mission, state, &current, bytes);
    write_in_worktree(mission, &wanted, &bytes)?;
    if wanted != current {
        std::fs::remove_file(on_disk(&current)).map_err(FileError::io(&on_disk(&current)))?;
    }
    paths.push(wanted);
    Ok(paths)
}

/// The path and the content that the task at `path` has in `state`.
fn task_in(
    mission: &MissionView,
    state: State,
    path: &RepoPath,
    mut bytes: Vec<u8>,
) -> (RepoPath, Vec<u8>) {
    if let Some(status) = mission.backlog.status_for(state) {
        bytes = task::with_status(&bytes, &status);
    }
    if let Some(agent) = mission.implementer() {
        bytes = task::with_assignee(&bytes, agent.as_str());
    }
    let folder =
        if state == State::Done { &mission.backlog.completed } else { &mission.backlog.open };
    (folder.join(path.as_path().file_name().unwrap_or_default()), bytes)
}

fn write_review_state(mission: &MissionView) -> Result<Option<RepoPath>> {
    let Some(round) = &mission.record.progress.round else { return Ok(None) };
    let phase = match round.outcome {
        _ if !mission.objections().is_empty() => "fixing",
        Some(Disposition::Approved) => "approved",
        Some(Disposition::RequestChanges) => "fixing",
        None => "reviewing",
    };
    let path = mission.dir().join(REVIEW_STATE);
    let old = store::read(&mission.record.worktree.join(path.as_path()))
        .ok()
        .flatten()
        .unwrap_or_default();
    let new = review_state(mission, round, phase, &old)?;
    if new != old {
        write_in_worktree(mission, &path, &new)?;
    }
    Ok(Some(path))
}

/// The file has parallix's form. Keys that px does not know are kept from the `old` one.
fn review_state(
    mission: &MissionView,
    round: &ReviewRound,
    phase: &str,
    old: &[u8],
) -> Result<Vec<u8>> {
    let name = REVIEW_STATE.as_ref();
    let mut file: Map<String, Value> = store::parse_json(name, old).unwrap_or_default();
    let fields = [
        ("reviewer", json!(round.reviewer)),
        ("implementer", json!(mission.implementer())),
        ("round", json!(round.number)),
        ("startedAt", json!(format!("{:.3}", round.started_at))),
        ("phase", json!(phase)),
        ("disposition", json!(round.outcome)),
    ];
    // A formatter's layout stays while the content does.
    if fields.iter().all(|(key, value)| file.get(*key) == Some(value)) {
        return Ok(old.to_vec());
    }
    file.extend(fields.map(|(key, value)| (key.to_owned(), value)));
    Ok(store::to_json(&file).map_err(FileError::io(name))?)
}

/// A link that an agent made must not lead px's own write out of the worktree.
pub(crate) fn write_in_worktree(
    mission: &MissionView,
    path: &RepoPath,
    bytes: &[u8],
) -> Result<()> {
    mission.checkout().ensure_no_links(path)?;
    Ok(store::write(&mission.record.worktree.join(path.as_path()), bytes)?)
}

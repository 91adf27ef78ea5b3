//! The two files that px itself keeps on a mission's branch: the task, and `review-state.json`.

use px_agents::store::{self, FileError};
use px_git::{Pick, RepoPath, TreeId};
use px_review::Candidate;
use serde_json::{Map, Value, json};

use super::State;
use super::record::Disposition;
use super::session::Session;
use crate::Result;
use crate::shared::backlog::task::{self, id_in_name};
use crate::shared::settings::RecordsPlace;

const REVIEW_STATE: &str = "review-state.json";

fn is_task_file(mission: &Session, path: &RepoPath) -> bool {
    let Some(name) = &mission.record.task_file else { return false };
    let folders = [&mission.backlog.open, &mission.backlog.completed];
    folders.iter().any(|folder| path.as_path().parent() == Some(folder.as_path()))
        && (path.as_path().ends_with(name)
            || id_in_name(path).as_ref() == Some(&mission.record.slug))
}

pub(super) fn is_bookkeeping(mission: &Session, path: &RepoPath) -> bool {
    *path == mission.dir().join(REVIEW_STATE) || is_task_file(mission, path)
}

/// Whether `path` is about the mission, as opposed to being its work.
pub(super) fn owns(mission: &Session, path: &RepoPath) -> bool {
    path.is_within(&mission.dir()) || is_task_file(mission, path)
}

/// The task's files in `tree`. There are two only if an agent has copied it.
fn task_files(mission: &Session, tree: TreeId) -> Result<Vec<RepoPath>> {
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
pub(super) fn with_bookkeeping_of(
    mission: &Session,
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

/// Whether `candidate` is the change that was approved, perhaps on a newer base.
pub(super) fn is_approved(mission: &Session, candidate: &Candidate) -> bool {
    let Some(approval) = mission.ledger.history().approval() else { return false };
    let compare = || -> Result<bool> {
        let bare = |tree| -> Result<TreeId> {
            let mut records = mission.project.repo.files(tree, &mission.dir())?;
            records.retain(|_| {
                mission.project.config.adapters.missions.records == RecordsPlace::Notes
            });
            let edits: Vec<_> = records.into_iter().map(|(path, _)| (path, None)).collect();
            with_bookkeeping_of(mission, mission.project.repo.edit_tree(tree, &edits)?, None)
        };
        let old_base = bare(approval.base_tree)?;
        let new_base = bare(candidate.base_tree)?;
        let carried = mission.project.repo.merge_trees(old_base, new_base, bare(approval.tree)?)?;
        Ok(carried == Pick::Clean(bare(candidate.tree)?))
    };
    // Git may have pruned what was approved; then it is reviewed again.
    compare().unwrap_or(false)
}

/// Commits the task and the review state as they should be in `state`. Where an agent has
/// left the worktree off its branch, the handoff says so, and this waits for the next time.
pub(super) fn commit_bookkeeping(mission: &Session, state: State) -> Result<()> {
    let Ok(checkout) = mission.checkout_on_branch() else { return Ok(()) };
    let mut written = write_task(mission, state)?;
    written.extend(write_review_state(mission)?);
    let message = format!("workflow({}): {state}", mission.record.slug);
    Ok(checkout.commit_paths(&written, &message, &mission.project.context.now())?)
}

fn write_task(mission: &Session, state: State) -> Result<Vec<RepoPath>> {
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
    let mut bytes = store::read(&on_disk(&current))?.unwrap_or_default();
    if let Some(status) = mission.backlog.status_for(state) {
        bytes = task::with_status(&bytes, &status);
    }
    if let Some(agent) = mission.implementer() {
        bytes = task::with_assignee(&bytes, agent.as_str());
    }
    let folder =
        if state == State::Done { &mission.backlog.completed } else { &mission.backlog.open };
    let wanted = folder.join(current.as_path().file_name().unwrap_or_default());
    write_in_worktree(mission, &wanted, &bytes)?;
    if wanted != current {
        std::fs::remove_file(on_disk(&current)).map_err(FileError::io(&on_disk(&current)))?;
    }
    paths.push(wanted);
    Ok(paths)
}

/// The file has parallix's form. Keys that px does not know are kept.
fn write_review_state(mission: &Session) -> Result<Option<RepoPath>> {
    let progress = &mission.record.progress;
    let Some(round) = &progress.round else { return Ok(None) };
    let path = mission.dir().join(REVIEW_STATE);
    let on_disk = mission.record.worktree.join(path.as_path());
    let mut file: Map<String, Value> =
        store::read_json(&on_disk).ok().flatten().unwrap_or_default();
    let phase = match round.outcome {
        _ if !mission.objections().is_empty() => "fixing",
        Some(Disposition::Approved) => "approved",
        Some(Disposition::RequestChanges) => "fixing",
        None => "reviewing",
    };
    let fields = [
        ("reviewer", json!(round.reviewer)),
        ("implementer", json!(mission.implementer())),
        ("round", json!(round.number)),
        ("startedAt", json!(format!("{:.3}", round.started_at))),
        ("phase", json!(phase)),
        ("disposition", json!(round.outcome)),
    ];
    // A formatter's layout stays while the content does.
    if fields.iter().any(|(key, value)| file.get(*key) != Some(value)) {
        file.extend(fields.map(|(key, value)| (key.to_owned(), value)));
        write_in_worktree(
            mission,
            &path,
            &store::to_json(&file).map_err(FileError::io(&on_disk))?,
        )?;
    }
    Ok(Some(path))
}

/// A link that an agent made must not lead px's own write out of the worktree.
pub(super) fn write_in_worktree(mission: &Session, path: &RepoPath, bytes: &[u8]) -> Result<()> {
    mission.checkout().ensure_no_links(path)?;
    Ok(store::write(&mission.record.worktree.join(path.as_path()), bytes)?)
}

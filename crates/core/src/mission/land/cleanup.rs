//! Clearing away a mission that has landed, or that the user gives up.

use std::path::PathBuf;

use px_agents::store::{self, FileError};
use px_git::NewCommit;
use px_review::landings;

use super::notes;
use crate::Result;
use crate::mission::claim::{Claim, MissionView};
use crate::mission::forge::ForgeLink;
use crate::mission::project::{Repository, landed, stats};
use crate::mission::record::Record;
use crate::mission::record::stored::ledger_name;
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::records::Records;

pub(crate) fn has_leftovers(mission: &MissionView) -> Result<bool> {
    Ok(mission.project.repo.branch(&mission.record.branch)?.is_some()
        || mission.checkout().is_intact())
}

/// Finishes after a landing. It has landed whatever fails here, so a failure to tidy is a warning.
pub(crate) async fn close(mission: &mut Claim, forge: &mut ForgeLink) -> Result<()> {
    if !mission.record.progress.closed {
        if let Err(error) = notes::write(mission) {
            // Its branch is the only other place that has its records.
            mission.project.context.warn(format!("{error}; `px clean` writes the note later"));
            return Ok(());
        }
        let told =
            stats::record_landing(&mission.project, &mission.record, &mission.ledger.history());
        let tidied = remove_uncommitted_task(mission);
        for error in [told, tidied].into_iter().filter_map(Result::err) {
            mission.project.context.warn(error.to_string());
        }
        forge.close_pull(mission).await;
        // `px clean` closes a pull request that could not be reached now.
        mission.record.progress.closed = !(forge.is_down && mission.record.progress.pull.is_some());
        mission.save()?;
    }
    if let Err(error) = remove_landed(mission) {
        mission
            .project
            .context
            .warn(format!("{error}; `px clean` removes the mission's leftovers later"));
    }
    Ok(())
}

fn remove_landed(mission: &MissionView) -> Result<()> {
    let Repository { repo, context, .. } = &mission.project;
    let Record { branch, worktree, .. } = &mission.record;
    let Some(landing) = mission.record.progress.landing else { return Ok(()) };
    let tip = repo.branch(branch)?;
    if tip.is_some_and(|tip| tip != landing.tip) {
        context.warn(format!("{branch} has commits that did not land, so it stays"));
        return Ok(());
    }
    if mission.checkout().is_intact() {
        tell_of_kept(mission, mission.checkout_on_branch()?.remove()?);
    }
    repo.forget_worktree(worktree)?;
    mission.ledger.release_refs()?;
    repo.ensure_not_checked_out(branch)?;
    Ok(tip.map_or(Ok(()), |tip| repo.delete_branch(branch, tip))?)
}

fn tell_of_kept(mission: &MissionView, folder: Option<PathBuf>) {
    if let Some(folder) = folder {
        let event = px_review::Event::set_aside(&mission.record.worktree, &folder);
        mission.project.context.loop_observer().emit(event);
    }
}

/// A task that the user never committed has landed among the completed ones. Their copy goes
/// if it is still exactly what the mission began with.
fn remove_uncommitted_task(mission: &MissionView) -> Result<()> {
    let repo = &mission.project.repo;
    let Record { task_file, base, request, .. } = &mission.record;
    let (Some(name), Some(checkout)) = (task_file, repo.checkout_of(base)?) else {
        return Ok(());
    };
    let path = mission.backlog.open.join(name);
    let on_disk = checkout.path().join(path.as_path());
    let is_same = store::read(&on_disk)?.is_some_and(|bytes| store::decode(&bytes) == *request);
    if is_same && checkout.status()?.files.iter().any(|file| file.path == path && file.untracked) {
        std::fs::remove_file(&on_disk).map_err(FileError::io(&on_disk))?;
    }
    Ok(())
}

pub(crate) async fn abandon(
    mission: &Claim,
    forge: &mut ForgeLink,
    force: bool,
) -> Result<Option<String>> {
    if mission.state() == State::Done || landed::has_landed(&mission.project, &mission.record)? {
        return Err(MissionError::AlreadyDone(mission.record.slug.clone()).into());
    }
    let Repository { repo, context, .. } = mission.project.clone();
    let Record { slug, branch, worktree, .. } = mission.record.clone();
    let checkout = repo.checkout_of(&branch)?.unwrap_or_else(|| mission.checkout());
    let tip = repo.branch(&branch)?;
    if checkout.path() == mission.project.root {
        return Err(px_git::Error::CheckedOut { branch, path: mission.project.root.clone() }.into());
    }
    let name = format!("{slug}-{}", context.now().timestamp().strftime("%Y%m%dT%H%M%S%.3fZ"));
    let keep = |commit| repo.keep(&format!("abandoned/{name}"), commit);
    let mut kept = tip.map(keep).transpose()?;
    if checkout.is_intact() {
        checkout.reveal_hidden_changes()?;
        let files = checkout.status()?.paths();
        if !files.is_empty() && !force {
            return Err(px_git::Error::UnsavedWork { path: worktree, files }.into());
        }
        let mut head = checkout.head()?;
        if let Some(tip) = tip.filter(|tip| !repo.is_ancestor(*tip, head).unwrap_or(false)) {
            let other = repo.keep(&format!("abandoned/{name}-branch"), tip)?;
            context.note(format!("its worktree had left {branch}, which is kept as {other}"));
        }
        // What is staged may differ from the files. An index with conflicts is no tree.
        for tree in checkout.staged().into_iter().chain([checkout.snapshot()?]) {
            if tree != repo.tree_of(head)? {
                let unsaved =
                    NewCommit::new(tree, head, "Uncommitted work of an abandoned mission");
                head = repo.write_commit(unsaved, &context.now())?;
            }
        }
        kept = Some(keep(head)?);
        tell_of_kept(mission, checkout.set_aside()?);
        checkout.discard_and_remove()?;
    }
    forge.close_pull(mission).await;
    repo.forget_worktree(&worktree)?;
    tip.map_or(Ok(()), |tip| repo.delete_branch(&branch, tip))?;
    mission.ledger.release_refs()?;
    landings::release_kept(&repo, |name, _| name == ledger_name(&slug))?;
    let archive = Records::of(&repo, "abandoned");
    let own = mission.records.path();
    std::fs::create_dir_all(archive.path()).map_err(FileError::io(archive.path()))?;
    std::fs::rename(own, archive.file(&name)).map_err(FileError::io(own))?;
    Ok(kept)
}

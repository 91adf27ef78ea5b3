//! Landing a mission on its base, through the queue.

use px_git::{Pick, RepoPath, TreeId};
use px_review::{Gate, Landing, Queue, QueueRequest};
use serde::Serialize;

use super::{cleanup, hooks, pull_request, series};
use crate::mission::forge;
use crate::mission::forge::Remarks;
use crate::mission::project::subject::base_worktree_name;
use crate::mission::project::{IntegrateOptions, Repository, landed, schedule};
use crate::mission::record::Record;
use crate::mission::record::stored::{ledger_name, slug_in};
use crate::mission::session::worktree::ensure_vacant;
use crate::mission::session::{Session, bookkeeping, gates, progress, worktree};
use crate::mission::work::{LandingTerms, rebase, submission};
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::settings::policy_paths;
use crate::{Error, Result};

/// What a landing would do.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Preview {
    /// The files that would change on the base.
    pub files: Vec<RepoPath>,
    /// Those that an agent would have to resolve.
    pub conflicts: Vec<RepoPath>,
    /// The gates, in order.
    pub gates: Vec<Gate>,
    /// Whether the change differs from the approved one, and would be reviewed.
    pub needs_review: bool,
}

pub(crate) fn preview(mission: &Session, how: &IntegrateOptions) -> Result<Preview> {
    if mission.state() == State::Done {
        return Ok(Preview::default());
    }
    mission.ensure_was_approved()?;
    let repo = &mission.project.repo;
    let base = mission.base_tip()?;
    let (tree, conflicts) = match rebase::merged_onto(mission, base)? {
        Pick::Clean(tree) => (tree, Vec::new()),
        Pick::Conflict(conflict) => (conflict.tree, conflict.paths()),
    };
    ensure_nothing_in_the_way(mission, repo.tree_of(base)?, tree)?;
    let changes = repo.changes(repo.tree_of(base)?, tree)?;
    let areas = gates::areas(mission, &changes);
    let mut gates = mission.project.config.verification(None, &areas)?;
    if !how.no_integration_gates {
        gates.extend(gates::pipelines(&mission.project, Some(&areas))?);
    }
    let needs_review =
        !conflicts.is_empty() || !bookkeeping::is_approved(mission, &mission.candidate()?);
    Ok(Preview {
        files: changes.into_iter().map(|change| change.path).collect(),
        conflicts,
        gates,
        needs_review,
    })
}

pub(crate) async fn integrate(mission: &mut Session, how: &IntegrateOptions) -> Result<()> {
    Landing::recover(&mission.project.repo, &mission.record.base)?;
    reopen_if_lost(mission)?;
    if mission.state() != State::Done {
        if !landed::has_landed(&mission.project, &mission.record)? {
            mission.record.progress.through_forge |= how.pull_request;
            if !mission.lands_through_forge() {
                land(mission, how).await?;
            } else if !pull_request::land(mission, how).await? {
                return Ok(());
            }
        }
        let commit = landed::commit(&mission.project, &mission.record)?;
        if let Some((landing, commit)) = mission.record.progress.landing.as_mut().zip(commit) {
            landing.commit = commit;
        }
        progress::enter(mission, State::Done)?;
    }
    cleanup::close(mission).await
}

/// Makes a mission whose base has lost its commit ready to land again.
pub(crate) fn reopen_if_lost(mission: &mut Session) -> Result<()> {
    let Some(commit) = landed::lost_commit(&mission.project, &mission.record, &Default::default())?
    else {
        return Ok(());
    };
    let Repository { repo, context, .. } = mission.project.clone();
    let Record { branch, base, progress, .. } = &mut mission.record;
    context.note(format!("{base} lacks {}, which this mission landed as", commit.short()));
    if repo.branch(branch)?.is_none() {
        repo.move_branch(branch, None, commit, "px: the base lost this", &context.now())?;
    }
    progress.lost = Some(commit);
    if repo.branch(branch)? == Some(commit) {
        progress.fork = progress.landing.map(|landing| landing.base(&repo)).transpose()?;
        mission.ledger.set_approval(Some(&mission.candidate()?))?;
    }
    let progress = &mut mission.record.progress;
    progress.state = State::Approved;
    progress.landing = None;
    progress.closed = false;
    mission.save()
}

fn ensure_nothing_in_the_way(mission: &Session, old: TreeId, new: TreeId) -> Result<()> {
    let repo = &mission.project.repo;
    let Some(checkout) = repo.checkout_of(&mission.record.base)? else { return Ok(()) };
    checkout.ensure_idle()?;
    let mut files = {
        let _lock = Landing::exclude(repo)?;
        // Where the base has moved on, the landing finds that out and starts again.
        if repo.tree_of(mission.base_tip()?)? != old {
            return Ok(());
        }
        checkout.at_risk(old, new)?
    };
    // The task has yet to move, so it is no obstacle where it is now.
    files.retain(|file| !bookkeeping::is_bookkeeping(mission, file));
    if !files.is_empty() {
        return Err(
            px_git::Error::WouldOverwrite { path: checkout.path().to_owned(), files }.into()
        );
    }
    Ok(())
}

async fn land(mission: &mut Session, how: &IntegrateOptions) -> Result<()> {
    let merged_on_forge = follow_merge_on_forge(mission).await?;
    // The settings are those of the base as it is now, after whatever has landed meanwhile.
    mission.project = mission.project.on_base(&mission.record.base)?;
    if !merged_on_forge {
        if forge::take_remarks(mission, Remarks::Blocking).await? {
            return Err(mission.not_accepted());
        }
        mission.ensure_was_approved()?;
    }
    if mission.ledger.has_unread()? {
        return Err(px_review::Error::UnreadMessages.into());
    }
    let queue = Queue::of(&mission.project.repo, &mission.record.base);
    mission.arrival = Some(mission.arrival.take().map_or_else(|| queue.expect(), Ok)?);
    worktree::open(mission).await?;
    worktree::ensure_committed(mission)?;
    ensure_base_worktree(mission)?;
    let (onto, tree) = rebase::fit_on_base(mission, series::is_wanted(mission, how)).await?;
    if mission.project.config.adapters.verification.command().is_some() {
        // Gates can take long, so the user hears of this before them.
        ensure_nothing_in_the_way(mission, mission.project.repo.tree_of(onto)?, tree)?;
    }

    let integration_gates = !how.no_integration_gates;
    let terms = LandingTerms { onto, integration_gates, merged_on_forge, is_queued: true };
    let (candidate, landing) = hooks::prepare(mission, terms, how).await?;
    mission.announce_landing(
        candidate.base,
        landing.as_ref().map_or(candidate.base, Landing::commit),
    )?;
    let Some(landing) = landing else { return Ok(()) };
    let request = queue_request(mission, candidate.base_tree)?;
    let commit = match submission::land_in_queue(mission, terms, landing, request).await {
        Ok(Some(commit)) => commit,
        Ok(None) => {
            mission.has_failed_landing = true;
            rebase::catch_up_if_clean(mission)?;
            return Err(mission.not_accepted());
        }
        Err(Error::Loop(px_review::Error::DependsOn(names))) => {
            let waits_for = names.iter().filter_map(|name| slug_in(name)).collect();
            return Err(
                MissionError::HeldBack { slug: mission.record.slug.clone(), waits_for }.into()
            );
        }
        Err(error) => return Err(error),
    };
    mission.record.progress.landing.iter_mut().for_each(|landing| landing.commit = commit);
    mission.project.context.note(format!(
        "landed on {} as {}",
        mission.record.base,
        commit.short()
    ));
    Ok(())
}

fn queue_request(mission: &mut Session, base: TreeId) -> Result<QueueRequest> {
    let project = &mission.project;
    let mut request = QueueRequest::new(mission.record.base.clone());
    request.rules = policy_paths(&project.repo, base, &gates::every_gate(project)?)?;
    request.after =
        schedule::open_dependencies(project, &mission.record)?.iter().map(ledger_name).collect();
    request.alone = mission.has_failed_landing;
    request.jobs = mission.slot.jobs().unwrap_or_else(|| project.jobs());
    request.arrival = mission.arrival.take();
    Ok(request)
}

/// If a person merged the pull request, brings the local base up to the forge's, and says so.
async fn follow_merge_on_forge(mission: &mut Session) -> Result<bool> {
    let Some(there) = forge::merged_tip(mission).await else { return Ok(false) };
    if !forge::follow_base(mission, there)? {
        let base = &mission.record.base;
        mission.project.context.warn(format!(
            "it was merged on the forge, where {base} has diverged; landing it here too"
        ));
        return Ok(false);
    }
    mission.project.context.note("it was merged on the forge");
    mission.ledger.close_person_objections()?;
    Ok(true)
}

/// A feature branch that is checked out nowhere gets a worktree, to show what has landed.
fn ensure_base_worktree(mission: &Session) -> Result<()> {
    let Repository { repo, primary, .. } = &mission.project;
    let base = &mission.record.base;
    if base != primary && repo.checkout_of(base)?.is_none() {
        let path = mission.project.worktree_path(&base_worktree_name(base));
        ensure_vacant(&path, base)?;
        repo.add_worktree(&path, base)?;
        mission.project.context.note(format!("made a worktree for {base} in {}", path.display()));
    }
    Ok(())
}

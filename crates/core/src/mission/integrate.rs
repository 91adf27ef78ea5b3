//! Landing a mission on its base. No lock is held until the branch moves, so a mission that another
//! has overtaken starts again on the new tip.

use px_git::{CommitId, Pick, RepoPath, TreeId};
use px_review::{CheckedOut, Gate, Landing};
use serde::Serialize;

use super::forge::Remarks;
use super::record::{self, Record};
use super::repository::Repository;
use super::session::Session;
use super::subject::base_worktree_name;
use super::submission::Stage;
use super::worktree::{self, ensure_vacant};
use super::{
    MissionError, State, bookkeeping, cleanup, forge, gates, hooks, landed, progress, rebase,
};
use crate::Result;

/// How to land.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IntegrateOptions {
    /// Leave out the gates of `config/integration-pipelines.json`. The verification command runs.
    pub no_integration_gates: bool,
    /// The message of the commit, in place of the agent's.
    pub message: Option<String>,
    /// Add a `Signed-off-by` line in the user's name.
    pub signoff: bool,
}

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

pub(super) fn preview(mission: &Session, how: &IntegrateOptions) -> Result<Preview> {
    if mission.state() == State::Done {
        return Ok(Preview::default());
    }
    ensure_was_approved(mission)?;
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

pub(super) async fn integrate(mission: &mut Session, how: &IntegrateOptions) -> Result<()> {
    Landing::recover(&mission.project.repo, &mission.record.base)?;
    reopen_if_lost(mission)?;
    if mission.state() != State::Done {
        if !landed::has_landed(&mission.project, &mission.record)? {
            land(mission, how).await?;
        }
        progress::enter(mission, State::Done)?;
    }
    cleanup::close(mission).await
}

/// Makes a mission whose base has lost its commit ready to land again.
pub(super) fn reopen_if_lost(mission: &mut Session) -> Result<()> {
    let Some(commit) = landed::lost_commit(&mission.project, &mission.record)? else {
        return Ok(());
    };
    let Repository { repo, context, .. } = mission.project.clone();
    let Record { branch, base, progress, .. } = &mut mission.record;
    context.note(format!("{base} lacks {}, which this mission landed as", commit.short()));
    if repo.branch(branch)?.is_none() {
        repo.move_branch(branch, None, commit, "px: the base lost this", &context.now())?;
    }
    if repo.branch(branch)? == Some(commit) {
        progress.fork = repo.commit(commit)?.parents.first().copied();
        mission.ledger.set_approval(Some(&mission.candidate()?))?;
    }
    let progress = &mut mission.record.progress;
    progress.state = State::Approved;
    progress.landing = None;
    progress.closed = false;
    mission.save()
}

/// A gate that failed at an earlier landing leaves the approval standing; a rejection does not.
fn ensure_was_approved(mission: &Session) -> Result<()> {
    mission.ensure_no_person_objects()?;
    if mission.state() != State::Approved && mission.ledger.history().approval().is_none() {
        return Err(MissionError::NotApproved {
            slug: mission.record.slug.clone(),
            state: mission.state(),
        }
        .into());
    }
    Ok(())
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
        ensure_was_approved(mission)?;
    }
    if mission.ledger.has_unread()? {
        return Err(px_review::Error::UnreadMessages.into());
    }
    worktree::open(mission).await?;
    if !merged_on_forge && forge::take_remarks(mission, Remarks::Blocking).await? {
        return Err(mission.not_accepted());
    }
    worktree::ensure_committed(mission)?;
    ensure_base_worktree(mission)?;
    rebase::catch_up_or_resolve(mission).await?;
    if mission.project.config.adapters.verification.command().is_some() {
        // Gates can take long, so the user hears of this before them.
        let candidate = mission.candidate()?;
        ensure_nothing_in_the_way(mission, candidate.base_tree, candidate.tree)?;
    }

    let stage = Stage::Landing { integration_gates: !how.no_integration_gates, merged_on_forge };
    let (candidate, landing) =
        hooks::squash(mission, stage, how.message.as_deref(), how.signoff).await?;
    let Some(landing) = landing else {
        return announce_landing(mission, candidate.base, candidate.commit);
    };
    announce_landing(mission, landing.commit(), candidate.commit)?;
    let commit = landing.publish(&mission.record.base, CheckedOut::Update)?;
    mission.project.context.note(format!(
        "landed on {} as {}",
        mission.record.base,
        commit.short()
    ));
    Ok(())
}

/// Writes down what is about to land. The base says whether it did.
fn announce_landing(mission: &mut Session, commit: CommitId, tip: CommitId) -> Result<()> {
    mission.record.progress.landing = Some(record::Landing { commit, tip });
    mission.save()
}

/// If a person merged the pull request, brings the local base up to the forge's, and says so.
async fn follow_merge_on_forge(mission: &mut Session) -> Result<bool> {
    let Some(there) = forge::merged_tip(mission).await else { return Ok(false) };
    let Repository { repo, context, .. } = &mission.project;
    let base = &mission.record.base;
    let local = mission.base_tip()?;
    let is_here = repo.is_ancestor(there, local)?;
    if !is_here && !repo.is_ancestor(local, there)? {
        context.warn(format!(
            "it was merged on the forge, where {base} has diverged; landing it here too"
        ));
        return Ok(false);
    }
    let change_loop = mission.project.change_loop(None);
    let verified = change_loop.merged_on_forge(&mission.ledger, local, there)?;
    if !is_here {
        change_loop.prepare_landing(verified)?.publish(base, CheckedOut::Update)?;
        context.note(format!("it was merged on the forge; {base} is now at {}", there.short()));
    }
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

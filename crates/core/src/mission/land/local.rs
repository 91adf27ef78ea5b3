//! Making a mission ready to land on its local base.

use px_git::{CommitId, TreeId};
use px_review::{FromPerson, Proposal, Queue, QueueRequest, landings};

use super::series;
use crate::Result;
use crate::mission::claim::worktree::ensure_vacant;
use crate::mission::claim::{Claim, MissionView, bookkeeping, gates, worktree};
use crate::mission::forge::{self, ForgeLink, Remarks};
use crate::mission::project::subject::base_worktree_name;
use crate::mission::project::{IntegrateOptions, Repository, schedule};
use crate::mission::record::stored::ledger_name;
use crate::mission::session::Session;
use crate::mission::work::rebase;
use crate::shared::settings::policy_paths;

/// What a landing has to stand on.
pub(super) enum Footing {
    On {
        onto: CommitId,
        was_merged_by_hand: bool,
    },
    /// There is no candidate to make, and the loop is told this.
    None(Proposal),
}

pub(super) async fn footing(session: &mut Session, how: &IntegrateOptions) -> Result<Footing> {
    let Session { mission, pacing, forge } = session;
    let was_merged_by_hand = follow_merge_on_forge(mission, forge).await?;
    ensure_same_settings(mission)?;
    if !was_merged_by_hand {
        if forge.take_remarks(mission, Remarks::Blocking).await? {
            return Ok(Footing::None(Proposal::Incomplete(mission.objections())));
        }
        mission.ensure_was_approved()?;
    }
    if mission.ledger.has_unread()? {
        return Ok(Footing::None(Proposal::Interrupted));
    }
    let queue = Queue::of(&mission.project.repo, &mission.record.base);
    pacing.arrival = Some(pacing.arrival.take().map_or_else(|| queue.expect(), Ok)?);
    worktree::open(mission).await?;
    worktree::ensure_committed(mission)?;
    ensure_base_worktree(mission)?;
    let must_rebase = series::is_wanted(mission, how);
    let (onto, tree) = rebase::fit_on_base(mission, pacing, must_rebase).await?;
    if mission.project.config.adapters.verification.command().is_some() {
        // Gates can take long, so the user hears of this before them.
        ensure_nothing_in_the_way(mission, mission.project.repo.tree_of(onto)?, tree)?;
    }
    Ok(Footing::On { onto, was_merged_by_hand })
}

/// The loop keeps the settings that it was opened with, so the landing starts over if the base has
/// got others since.
pub(super) fn ensure_same_settings(mission: &mut Claim) -> Result<()> {
    let now = mission.project.on_base(&mission.record.base)?;
    let before = std::mem::replace(&mut mission.project, now);
    let [then, now] =
        [&before, &mission.project].map(|it| it.config.source.as_ref().map(|it| &it.1));
    if then != now {
        let branch = mission.record.base.clone();
        return Err(px_git::Error::BranchMoved { branch, found: Some(mission.base_tip()?) }.into());
    }
    Ok(())
}

pub(super) fn queue_request(session: &Session) -> Result<QueueRequest> {
    let MissionView { project, record, .. } = &*session.mission;
    let base = project.repo.tree_of(session.mission.base_tip()?)?;
    let mut request = QueueRequest::new(record.base.clone());
    request.rules = policy_paths(&project.repo, base, &gates::every_gate(project)?)?;
    request.after = schedule::open_dependencies(project, record)?.iter().map(ledger_name).collect();
    request.jobs = session.pacing.slot.jobs().unwrap_or_else(|| project.jobs());
    Ok(request)
}

pub(super) fn ensure_nothing_in_the_way(
    mission: &MissionView,
    old: TreeId,
    new: TreeId,
) -> Result<()> {
    let repo = &mission.project.repo;
    let Some(checkout) = repo.checkout_of(&mission.record.base)? else { return Ok(()) };
    checkout.ensure_idle()?;
    let mut files = {
        let _lock = landings::exclude(repo)?;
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

/// If a person merged the pull request, brings the local base up to the forge's, and says so.
async fn follow_merge_on_forge(mission: &MissionView, link: &mut ForgeLink) -> Result<bool> {
    let Some(there) = link.merged_tip(mission).await else { return Ok(false) };
    if !forge::follow_base(&mission.project, there)? {
        let base = &mission.record.base;
        mission.project.context.warn(format!(
            "it was merged on the forge, where {base} has diverged; landing it here too"
        ));
        return Ok(false);
    }
    mission.project.context.note("it was merged on the forge");
    mission.ledger.hear(FromPerson::Merged)?;
    Ok(true)
}

/// A feature branch that is checked out nowhere gets a worktree, to show what has landed.
fn ensure_base_worktree(mission: &MissionView) -> Result<()> {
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

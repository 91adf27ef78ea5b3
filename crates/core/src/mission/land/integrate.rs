//! Landing a mission on its base, through the queue or through the forge.

use px_git::{Pick, RepoPath};
use px_review::{Destination, Gate, Goal, Outcome, Secrets, landings};
use serde::Serialize;

use super::proposal::LandingProposal;
use super::{cleanup, local, rewording};
use crate::mission::claim::{Claim, MissionView, bookkeeping, gates, progress};
use crate::mission::project::{IntegrateOptions, Repository, landed};
use crate::mission::record::Record;
use crate::mission::record::stored::slug_in;
use crate::mission::session::Session;
use crate::mission::work::rebase;
use crate::shared::error::MissionError;
use crate::shared::model::State;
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

pub(crate) fn preview(mission: &MissionView, how: &IntegrateOptions) -> Result<Preview> {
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
    local::ensure_nothing_in_the_way(mission, repo.tree_of(base)?, tree)?;
    let tree = bookkeeping::as_landed(mission, repo.tree_of(base)?, tree, None)?;
    let changes = repo.changes(repo.tree_of(base)?, tree)?;
    let gates = gates::of_landing(mission, &gates::areas(mission, &changes), how)?;
    let needs_review = !conflicts.is_empty()
        || !mission.ledger.approves(&mission.candidate()?, &bookkeeping::outside_approval(mission));
    Ok(Preview {
        files: changes.into_iter().map(|change| change.path).collect(),
        conflicts,
        gates,
        needs_review,
    })
}

/// With `mends`, whatever stops the landing goes back to the agent.
pub(crate) async fn integrate(
    session: &mut Session,
    how: &IntegrateOptions,
    mends: bool,
) -> Result<()> {
    let mission = &mut session.mission;
    landings::recover(&mission.project.repo, &mission.record.base)?;
    reopen_if_lost(mission)?;
    if mission.state() != State::Done {
        if !landed::has_landed(&mission.project, &mission.record)?
            && !land(session, how, mends).await?
        {
            return Ok(());
        }
        let mission = &mut session.mission;
        let commit = landed::commit(&mission.project, &mission.record)?;
        if let Some((landing, commit)) = mission.record.progress.landing.as_mut().zip(commit) {
            landing.commit = commit;
        }
        progress::enter(mission, State::Done)?;
    }
    cleanup::close(&mut session.mission, &mut session.forge).await
}

/// Says whether it has landed. If not, it waits for a person, or `how` says not to wait for the forge.
async fn land(session: &mut Session, how: &IntegrateOptions, mends: bool) -> Result<bool> {
    let mission = &mut session.mission;
    let secrets = || Secrets::of(&mission.project.context.host.env);
    if let Some(secret) = how.message.as_ref().and_then(|message| secrets().in_text(message)) {
        return Err(MissionError::SecretInMessage(secret).into());
    }
    // The settings are those of the base as it is now, after whatever has landed meanwhile.
    mission.project = mission.project.on_base(&mission.record.base)?;
    mission.record.progress.through_forge = how.pull_request || mission.lands_through_forge();
    let mut change = mission.change(&[])?;
    let destination = match mission.lands_through_forge() {
        true => Destination::Forge,
        false => Destination::Queue(local::queue_request(session)?),
    };
    let mut proposal = LandingProposal::new(session, how, mends);
    let outcome = change.advance(&mut proposal, &Goal::Landed(destination)).await;
    let is_merged = proposal.on_forge.is_some_and(|pull| pull.is_merged());

    let mission = &mut session.mission;
    let slug = mission.record.slug.clone();
    match outcome {
        Ok(Outcome::Reached(receipt)) if receipt.candidate.is_empty() => Ok(true),
        Ok(Outcome::Reached(receipt)) => {
            mission.record.progress.landing.iter_mut().for_each(|it| it.commit = receipt.commit);
            let base = &mission.record.base;
            mission.project.context.note(format!("landed on {base} as {}", receipt.commit.short()));
            Ok(true)
        }
        Ok(Outcome::Left) => Ok(is_merged),
        Ok(Outcome::Refused(round)) => Err(match rewording::refusal(&round) {
            Some(refusal) => {
                MissionError::MessageRefused { slug, output: refusal.detail.clone() }.into()
            }
            None => mission.not_accepted(),
        }),
        Err(Error::Loop(px_review::Error::NeedsApproval)) => {
            progress::enter(mission, State::Approved)?;
            mission.project.context.note("it waits for a person's approval");
            Ok(false)
        }
        Err(Error::Loop(px_review::Error::DependsOn(names))) => {
            let waits_for = names.iter().filter_map(|name| slug_in(name)).collect();
            Err(MissionError::HeldBack { slug, waits_for }.into())
        }
        Err(error) => Err(error),
    }
}

/// Makes a mission whose base has lost its commit ready to land again.
pub(crate) fn reopen_if_lost(mission: &mut Claim) -> Result<()> {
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
        landings::approve_again(&repo, &mission.ledger, mission.candidate()?.base)?;
    }
    let progress = &mut mission.record.progress;
    progress.state = State::Approved;
    progress.landing = None;
    progress.closed = false;
    mission.save()
}

//! Putting the verified change in the mission's pull request.

use px_forge::NewPull;
use px_git::{CommitId, Pick};
use px_review::Receipt;

use crate::mission::claim::{Claim, MissionView, Pacing, Page, bookkeeping};
use crate::mission::forge;
use crate::mission::land::local;
use crate::mission::record::{Proposed, Record};
use crate::mission::work::rebase;
use crate::shared::error::MissionError;
use crate::shared::forge::Connection;
use crate::{Error, Result};

/// What the pull request has, if that is still the mission's change. A needless push would start
/// the checks again, and may dismiss people's approvals.
pub(super) fn current(mission: &MissionView) -> Result<Option<Proposed>> {
    let repo = &mission.project.repo;
    let own = mission.candidate()?;
    Ok(mission.record.progress.proposed.filter(|proposed| {
        let trees = repo.tree_of(proposed.base).ok().zip(repo.tree_of(proposed.commit).ok());
        trees.is_some_and(|trees| own.repeats(repo, trees, &bookkeeping::outside_approval(mission)))
    }))
}

/// Pushes the commit of `receipt`, and opens or updates the pull request.
pub(super) async fn propose(
    mission: &mut Claim,
    connection: &Connection,
    receipt: &Receipt,
) -> Result<()> {
    let onto = receipt.candidate.base;
    let commit = receipt.commit;
    let last = mission.project.repo.commit(commit)?;
    let body = &forge::without_secrets(mission, &description(mission, receipt)?);
    mission.ledger.hold("proposed", commit)?;
    forge::push(mission, connection, commit, Some(onto))?;

    let Record { branch, base, title, .. } = &mission.record;
    let subject = px_agents::text::headline(&last.subject(), 200);
    let title =
        &forge::without_secrets(mission, if last.parents == [onto] { &subject } else { title });
    let pull = connection.forge.ensure_pull(NewPull { head: branch, base, title, body }).await?;
    forge::keep_pull(mission, pull);
    let at = mission.project.context.now().timestamp();
    let proposed = Proposed {
        base: onto,
        commit,
        at,
        was_sent_back: false,
        was_queued: false,
        also_passed_on: None,
    };
    mission.record.progress.proposed = Some(proposed);
    mission.save()
}

fn description(mission: &MissionView, receipt: &Receipt) -> Result<String> {
    let size =
        mission.project.repo.diff_stat(receipt.candidate.base_tree, receipt.candidate.tree)?;
    let mut page = Page::of(mission, mission.summary(), size)?;
    page.message = mission.project.repo.commit(receipt.commit)?.text().into_owned();
    let closes = mission.record.progress.issue.map(|issue| format!("Closes #{issue}\n\n"));
    Ok(format!("{}{page}", closes.unwrap_or_default()))
}

/// Always a commit of the forge's base, so that none of the user's unpushed ones goes along.
pub(super) async fn base_to_build_on(
    mission: &mut Claim,
    pacing: &mut Pacing,
    connection: &Connection,
) -> Result<CommitId> {
    let Record { slug, base, .. } = mission.record.clone();
    let there =
        connection.fetch(&base)?.ok_or_else(|| MissionError::BaseNotOnForge(base.clone()))?;
    follow(mission, there)?;
    local::ensure_same_settings(mission)?;
    if mission.base_tip()? == there {
        let (onto, _) = rebase::fit_on_base(mission, pacing, true).await?;
        if onto == there {
            return Ok(there);
        }
    }
    match rebase::merged_onto(mission, there)? {
        Pick::Clean(_) => Ok(there),
        Pick::Conflict(_) => Err(MissionError::BaseDiverged { slug, base }.into()),
    }
}

/// Like [`forge::follow_base`]. What the user is doing in their checkout need not hold the forge up.
pub(super) fn follow(mission: &MissionView, there: CommitId) -> Result<bool> {
    match forge::follow_base(&mission.project, there) {
        Err(Error::Git(error)) if !matches!(error, px_git::Error::BranchMoved { .. }) => {
            mission.project.context.warn(error.to_string());
            Ok(false)
        }
        outcome => outcome,
    }
}

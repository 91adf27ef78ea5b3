//! Putting the verified change in the mission's pull request.

use px_forge::NewPull;
use px_git::{CommitId, Pick};

use super::description;
use crate::mission::forge;
use crate::mission::land::hooks;
use crate::mission::project::IntegrateOptions;
use crate::mission::record::{Proposed, Record};
use crate::mission::session::{Session, bookkeeping};
use crate::mission::work::{LandingTerms, rebase};
use crate::shared::error::MissionError;
use crate::shared::forge::Connection;
use crate::{Error, Result};

/// What the pull request has, if that is still the mission's change. A needless push would start
/// the checks again, and may dismiss people's approvals.
pub(super) fn current(mission: &Session) -> Result<Option<Proposed>> {
    let repo = &mission.project.repo;
    let own = mission.candidate()?;
    Ok(mission.record.progress.proposed.filter(|proposed| {
        let trees = repo.tree_of(proposed.base).ok().zip(repo.tree_of(proposed.commit).ok());
        trees.is_some_and(|trees| bookkeeping::is_same_change(mission, trees, &own))
    }))
}

/// Gives nothing if the forge's base has the whole change already.
pub(super) async fn propose(
    mission: &mut Session,
    connection: &Connection,
    how: &IntegrateOptions,
) -> Result<Option<Proposed>> {
    let onto = base_to_build_on(mission, connection).await?;
    let integration_gates = !how.no_integration_gates;
    let terms = LandingTerms { onto, integration_gates, merged_on_forge: false, is_queued: false };
    let Some(landing) = hooks::prepare(mission, terms, how).await?.1 else {
        return mission.announce_landing(onto, onto).map(|()| None);
    };
    let last = mission.project.repo.commit(landing.commit())?;
    let body = description::body(mission, &last.text(), landing.gates())?;
    let body = &forge::without_secrets(mission, &body);
    let commit = landing.hand_to_forge()?;
    mission.ledger.hold("proposed", commit)?;
    forge::push(mission, connection, commit, Some(onto))?;

    let Record { branch, base, title, .. } = &mission.record;
    let subject = px_agents::text::headline(&last.subject(), 200);
    let title =
        &forge::without_secrets(mission, if last.parents == [onto] { &subject } else { title });
    let pull = connection.forge.ensure_pull(NewPull { head: branch, base, title, body }).await?;
    forge::keep_pull(mission, pull);
    let at = mission.project.context.now().timestamp();
    let proposed = Proposed { base: onto, commit, at, was_sent_back: false, was_queued: false };
    mission.record.progress.proposed = Some(proposed);
    mission.save().map(|()| Some(proposed))
}

/// Always a commit of the forge's base, so that none of the user's unpushed ones goes along.
async fn base_to_build_on(mission: &mut Session, connection: &Connection) -> Result<CommitId> {
    let Record { slug, base, .. } = mission.record.clone();
    let there =
        connection.fetch(&base)?.ok_or_else(|| MissionError::BaseNotOnForge(base.clone()))?;
    follow(mission, there)?;
    mission.project = mission.project.on_base(&base)?;
    if mission.base_tip()? == there {
        let (onto, _) = rebase::fit_on_base(mission, true).await?;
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
pub(super) fn follow(mission: &Session, there: CommitId) -> Result<bool> {
    match forge::follow_base(mission, there) {
        Err(Error::Git(error)) if !matches!(error, px_git::Error::BranchMoved { .. }) => {
            mission.project.context.warn(error.to_string());
            Ok(false)
        }
        outcome => outcome,
    }
}

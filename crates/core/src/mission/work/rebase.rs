//! Bringing a mission up to its local base. The rebase runs in memory and conflicts are resolved
//! in a throwaway checkout, so the mission's worktree is never left in the middle of one.

use std::sync::Arc;

use async_trait::async_trait;
use px_agents::Step;
use px_git::{CommitId, Conflict, NewCommit, Pick, TreeId};
use px_review::{
    Assignment, Candidate, ConflictMarkers, Goal, Policy, Proposal, Proposer, StartingPoint, Work,
    render,
};
use serde_json::json;

use crate::mission::claim::{Claim, MissionView, Pacing, bookkeeping, gates};
use crate::mission::project::Repository;
use crate::mission::record::Record;
use crate::shared::error::MissionError;
use crate::{Error, Result};

/// A conflict is an error. The worktree must have nothing uncommitted.
pub(crate) fn catch_up(mission: &mut Claim) -> Result<()> {
    let onto = mission.base_tip()?;
    let Some(conflict) = rebase_onto(mission, onto)? else { return Ok(()) };
    Err(conflicts(mission, &conflict))
}

pub(crate) fn conflicts(mission: &MissionView, conflict: &Conflict) -> Error {
    let Record { slug, base, .. } = mission.record.clone();
    MissionError::Conflicts { slug, base, files: conflict.paths() }.into()
}

/// For the sake of an agent that is to mend what failed on a newer base.
pub(crate) fn catch_up_if_clean(mission: &mut Claim) -> Result<()> {
    rebase_onto(mission, mission.base_tip()?).map(drop)
}

/// Says whether an agent had to resolve a conflict.
pub(crate) async fn catch_up_or_resolve(mission: &mut Claim, pacing: &mut Pacing) -> Result<bool> {
    let (onto, conflict) = loop {
        let onto = mission.base_tip()?;
        let Some(conflict) = rebase_onto(mission, onto)? else { return Ok(false) };
        if pacing.turn.is_some() {
            break (onto, conflict);
        }
        pacing.arrival = None;
        pacing.slot.release();
        let turn = mission.project.turns.wait_for(conflict.paths());
        pacing.turn = mission.project.context.cancel.run_until_cancelled(turn).await;
        mission.project.context.check_cancelled()?;
    };
    pacing.slot.take().await;
    let mut change = mission.change(&[Step::ConflictResolution])?;
    let files = px_git::RepoPath::list(&conflict.paths());
    mission.project.context.note(format!("conflicts with {} in {files}", mission.record.base));

    let own = mission.candidate()?;
    let before = own.commit;
    let mut resolution = Resolution { mission, own, onto, conflict };
    let outcome = change.advance(&mut resolution, &Goal::Checked).await?.reached();
    if let Ok(receipt) = &outcome {
        move_to(mission, before, receipt.commit, onto)?;
    }
    mission.ledger.start_over(Step::ConflictResolution)?;
    let slug = mission.record.slug.clone();
    outcome.map_err(|round| MissionError::Unresolved { slug, objections: round.objections })?;
    Ok(true)
}

/// Gives the tip of the base, and the mission's files on it. Its branch is rebased only where there
/// is a conflict, or if it `must_be`.
pub(crate) async fn fit_on_base(
    mission: &mut Claim,
    pacing: &mut Pacing,
    must_be: bool,
) -> Result<(CommitId, TreeId)> {
    let onto = mission.base_tip()?;
    if let (Pick::Clean(tree), false) = (merged_onto(mission, onto)?, must_be) {
        return Ok((onto, tree));
    }
    catch_up_or_resolve(mission, pacing).await?;
    mission.candidate().map(|own| (own.base, own.tree))
}

/// The mission's whole change on `onto`. Where its bookkeeping conflicts, the base's wins.
pub(crate) fn merged_onto(mission: &MissionView, onto: CommitId) -> Result<Pick> {
    let repo = &mission.project.repo;
    let Candidate { base_tree, tree, .. } = mission.candidate()?;
    let onto = repo.tree_of(onto)?;
    match repo.merge_trees(base_tree, onto, tree)? {
        Pick::Conflict(conflict)
            if conflict.paths().iter().any(|path| bookkeeping::is_bookkeeping(mission, path)) =>
        {
            Ok(repo.merge_trees(
                base_tree,
                onto,
                bookkeeping::with_bookkeeping_of(mission, tree, Some(base_tree))?,
            )?)
        }
        merged => Ok(merged),
    }
}

fn rebase_onto(mission: &mut Claim, onto: CommitId) -> Result<Option<Conflict>> {
    let own = mission.candidate()?;
    if own.base == onto {
        return Ok(None);
    }
    let tree = match merged_onto(mission, onto)? {
        Pick::Clean(tree) => tree,
        Pick::Conflict(conflict) => return Ok(Some(conflict)),
    };
    let rebased = match replayed(mission, &own, onto)? {
        Some(replayed) if mission.project.repo.tree_of(replayed)? == tree => replayed,
        _ => collapsed(mission, tree, onto)?,
    };
    move_to(mission, own.commit, rebased, onto).map(|()| None)
}

/// The mission's commits one by one, unless one of them conflicts on the way.
fn replayed(
    mission: &MissionView,
    own: &Candidate,
    mut onto: CommitId,
) -> Result<Option<CommitId>> {
    let Repository { repo, context, .. } = &mission.project;
    for commit in
        repo.range(&[onto, own.base], own.commit)?.iter().filter(|commit| !commit.is_merge())
    {
        let before = repo.tree_of(onto)?;
        let Pick::Clean(tree) = repo.pick(commit, before, &[])? else { return Ok(None) };
        if tree != before {
            let new = NewCommit::new(tree, onto, commit.message.clone()).authored_like(commit);
            onto = repo.write_commit(new, &context.now())?;
        }
    }
    Ok(Some(onto))
}

fn collapsed(mission: &MissionView, tree: TreeId, onto: CommitId) -> Result<CommitId> {
    let message = format!(
        "workflow({}): rebase on {} as one commit",
        mission.record.slug, mission.record.base
    );
    Ok(mission
        .project
        .repo
        .write_commit(NewCommit::new(tree, onto, message), &mission.project.context.now())?)
}

/// Puts the branch on `onto`. Its reflog keeps `old`.
pub(crate) fn move_to(
    mission: &mut Claim,
    old: CommitId,
    new: CommitId,
    onto: CommitId,
) -> Result<()> {
    let checkout = mission.checkout_on_branch()?;
    let Record { branch, base, .. } = &mission.record;
    let context = &mission.project.context;
    // A move that fails is taken back by comparing the files with these.
    mission.ledger.hold("candidate", new)?;
    checkout.advance(branch, old, new, &format!("px: rebase on {base}"), &context.now())?;
    if mission.record.progress.fork != Some(onto) {
        context.note(format!("rebased on {base}"));
    }
    let progress = &mut mission.record.progress;
    progress.began_on = progress.began_on.or(progress.fork);
    progress.fork = Some(onto);
    mission.save()?;
    checkout.update_submodules()?;
    bookkeeping::commit_bookkeeping(mission, mission.state())
}

/// An agent's resolution of the conflicts between the mission's `own` change and `onto`.
struct Resolution<'a> {
    mission: &'a Claim,
    own: Candidate,
    onto: CommitId,
    conflict: Conflict,
}

#[async_trait]
impl Proposer for Resolution<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(Step::ConflictResolution)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        let mission = self.mission;
        let arrived = mission.project.repo.range(&[self.own.base], self.onto)?;
        let paths = self.conflict.paths();
        let describe = |commit: &px_git::Commit| {
            let changes = mission.project.repo.changes_of(commit).unwrap_or_default();
            match changes.iter().any(|change| paths.contains(&change.path)) {
                true => format!("{} {}\n", commit.id, commit.text().trim()),
                false => format!("{} {}", commit.id, commit.subject()),
            }
        };
        let arrived: Vec<_> = arrived.iter().map(describe).collect();
        let gates = mission.project.config.verification(None, &Default::default())?;
        let values = json!({
            "request": mission.record.request, "dir": mission.dir(), "base": mission.record.base,
            "conflicts": self.conflict.messages.join("\n"), "arrived": arrived.join("\n"),
            "own": self.own.commit, "fork": self.own.base, "onto": self.onto,
            "gate": gates.first().map(|gate| &gate.command),
        });
        let prompt = render(include_str!("../../../prompts/mission/conflict.md"), values)?;
        let mut start = StartingPoint::new(self.onto, mission.records.path().to_owned());
        start.files = Some(Pick::Conflict(self.conflict.clone()));
        start.source = Some(bookkeeping::with_bookkeeping_of(mission, self.own.tree, None)?);
        Ok(Some(Assignment::InThrowaway(mission.step(Step::ConflictResolution, prompt), start)))
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let tree = work.and_then(|work| work.tree).unwrap_or(self.conflict.tree);
        let commit = collapsed(self.mission, tree, self.onto)?;
        Ok(Proposal::Ready(self.mission.ledger.candidate(self.onto, commit)?))
    }

    fn policy(&mut self, candidate: &Candidate) -> Result<Policy> {
        let repo = &self.mission.project.repo;
        let original = repo.changes(self.own.base_tree, self.own.tree)?;
        let markers = ConflictMarkers::after_conflict(repo, self.conflict.paths(), &original)?;
        let mut policy = gates::policy(self.mission, candidate.base_tree, Vec::new())?;
        policy.checks.push(Arc::new(markers));
        Ok(policy)
    }
}

//! From a worktree to a candidate, and what the loop's verdict on it does to the mission.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use px_agents::{Launcher, Step};
use px_git::{CommitId, Pick, RepoPath};
use px_review::{
    Assignment, Candidate, ConflictMarkers, Examination, Gated, Landing, Objection, Policy,
    Proposal, Proposer, QueueRequest, ReviewRequest, Round, Verified, Work, render,
};
use serde_json::json;

use super::{implement, rebase};
use crate::mission::forge;
use crate::mission::record::{plan, restrictions};
use crate::mission::session::{
    Session, bookkeeping, checkpoint, gates, message, progress, worktree,
};
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::settings::{NO_GATE, panel};
use crate::{Error, Result};

/// Why a mission goes through the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// An agent works on it, and mends what is objected to.
    Implement,
    /// Checks and gates only.
    Handoff,
    /// The same, for a person who is about to approve.
    Approval,
    /// Those, and a review.
    Review,
    /// The gate alone, on the branch as it stands.
    Verify,
    /// The last time, on the tree that is to land.
    Landing(LandingTerms),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LandingTerms {
    /// The commit that it is to land on.
    pub(crate) onto: CommitId,
    pub(crate) integration_gates: bool,
    pub(crate) merged_on_forge: bool,
    /// Whether a queue runs the gates.
    pub(crate) is_queued: bool,
}

struct Submission<'a> {
    mission: &'a mut Session,
    stage: Stage,
}

#[async_trait]
impl Proposer for Submission<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(Step::Active)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        match self.stage {
            Stage::Implement => implement::assignment(self.mission).await,
            _ => Ok(None),
        }
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let mission = &mut *self.mission;
        if let Some(work) = &work {
            implement::take_work(mission, work)?;
        }
        match self.stage {
            Stage::Verify => for_gate(mission),
            Stage::Landing(terms) => for_landing(mission, terms),
            stage => for_handoff(mission, stage),
        }
    }

    async fn examine(&mut self, _: &Candidate, policy: &Policy) -> Result<Examination> {
        let mission = &mut *self.mission;
        let is_unmeant = policy.gates.is_empty() && mission.project.config.ensure_gate().is_err();
        if is_unmeant && !std::mem::replace(&mut mission.said_no_gate, true) {
            mission.project.context.warn(NO_GATE);
        }
        if let Some(objection) =
            forge::secret_on_the_way(mission, policy)?.filter(|_| self.stage != Stage::Verify)
        {
            let mut examination = Examination::default();
            examination.objections.push(objection);
            return Ok(examination);
        }
        if !matches!(self.stage, Stage::Verify | Stage::Landing(_)) {
            progress::enter(mission, State::Review)?;
            forge::publish(mission).await;
        }
        Ok(Examination::default())
    }

    async fn judged(&mut self, round: &Round) -> Result<()> {
        let mission = &mut *self.mission;
        let has_passed = round.objections.is_empty();
        mission.has_been_judged = true;
        mission.record.progress.failed_under =
            (!has_passed).then(|| gates::digest(mission)).transpose()?;
        if let Some(review) = &round.review {
            progress::end_review_round(mission, review.reviewer.clone(), has_passed);
        }
        match self.stage {
            Stage::Verify if !has_passed => {
                progress::enter(mission, mission.state().min(State::Active))?
            }
            _ if !has_passed => progress::enter(mission, State::Active)?,
            Stage::Implement | Stage::Review => {
                let awaits_person = mission.ensure_no_person_objects().is_err();
                progress::enter(
                    mission,
                    if awaits_person { State::Review } else { State::Approved },
                )?;
            }
            _ => mission.save()?,
        }
        if let Some(review) = &round.review {
            forge::post_review(mission, review).await;
        }
        Ok(())
    }
}

pub(crate) async fn submit(
    mission: &mut Session,
    stage: Stage,
    launcher: &Launcher,
) -> Result<Verified> {
    if stage != Stage::Verify {
        freeze_plan(mission)?;
    }
    let change_loop = mission.project.change_loop(Some(launcher));
    let ledger = mission.ledger.clone();
    let mut submission = Submission { mission, stage };
    let judgement = match stage {
        Stage::Implement => change_loop.run(&ledger, &mut submission).await?,
        _ => change_loop.run_once(&ledger, &mut submission).await?,
    };
    judgement.verified.ok_or_else(|| mission.not_accepted())
}

/// Lands through the queue. A failure of the gates there counts as one in any other round.
pub(crate) async fn land_in_queue(
    mission: &mut Session,
    terms: LandingTerms,
    landing: Landing,
    request: QueueRequest,
) -> Result<Option<CommitId>> {
    let change_loop = mission.project.change_loop(None);
    let mut slot = std::mem::take(&mut mission.slot);
    let mut submission = Submission { mission, stage: Stage::Landing(terms) };
    let landed =
        slot.release_during(change_loop.land_in_queue(landing, request, &mut submission)).await;
    mission.slot = slot;
    landed
}

/// Keeps the plan as it is before any implementer can edit it.
fn freeze_plan(mission: &mut Session) -> Result<()> {
    if mission.record.progress.plan.is_none() {
        let text = mission.read_plan()?;
        let context = &mission.project.context;
        let found = restrictions::read(&text);
        if let Some(prose) = found.prose.into_iter().next() {
            let file = mission.dir_on_disk().join(plan::FILE_NAME);
            return Err(MissionError::UnclearRestriction { prose, file }.into());
        }
        let paths: Vec<_> = found.rules.into_iter().flat_map(|rule| rule.paths).collect();
        if !paths.is_empty() {
            context.note(format!("restricted: {}", paths.join(", ")));
        }
        mission.record.progress.plan = Some(text);
    }
    mission.save()
}

/// What stops a handoff before there is a candidate.
fn blockers(mission: &Session, stage: Stage) -> Result<Vec<Objection>> {
    if let Err(error) = mission.checkout_on_branch() {
        return Ok(vec![Objection::check("branch", error.to_string())]);
    }
    mission.checkout().reveal_hidden_changes()?;
    let others = worktree::commit_own_files(mission)?;
    let detail = format!("commit or remove these files: {}", RepoPath::list(&others));
    let uncommitted = (!others.is_empty()).then(|| Objection::check("uncommitted-work", detail));
    // After an agent's step, px has written a checkpoint if there was any work to describe.
    let checkpoint =
        checkpoint::objection(&mission.dir_on_disk())?.filter(|_| stage != Stage::Implement);
    Ok(uncommitted.into_iter().chain(checkpoint).collect())
}

fn for_handoff(mission: &mut Session, stage: Stage) -> Result<Proposal> {
    let blockers = blockers(mission, stage)?;
    if !blockers.is_empty() {
        return Ok(Proposal::Incomplete(blockers));
    }
    match rebase::catch_up(mission) {
        Err(Error::Mission(conflict @ MissionError::Conflicts { .. }))
            if stage == Stage::Implement =>
        {
            mission.project.context.note(format!("{conflict}; that is resolved when it lands"));
        }
        other => other?,
    }
    let areas = changed_areas(mission)?;
    if areas.is_empty() {
        let detail = "nothing outside the mission's own files has changed";
        return Ok(Proposal::Incomplete(vec![Objection::check("not-empty", detail)]));
    }
    mission.ledger.set_objections(Step::Active, &[])?;
    mission.record.progress.open_round(mission.project.context.now().timestamp());
    mission.save()?;
    bookkeeping::commit_bookkeeping(mission, State::Active)?;

    let candidate = mission.candidate()?;
    let mut policy = policy(mission, &candidate, &areas)?;
    let mut request = review_request(mission)?;
    if !policy.gates.is_empty() {
        policy.gated = as_it_will_land(mission, stage, &candidate, &mut request)?;
    }
    policy.review = matches!(stage, Stage::Implement | Stage::Review).then_some(request);
    Ok(Proposal::Ready(candidate, Box::new(policy)))
}

fn for_gate(mission: &Session) -> Result<Proposal> {
    let candidate = mission.candidate()?;
    let mut policy = policy(mission, &candidate, &changed_areas(mission)?)?;
    policy.checks.clear();
    Ok(Proposal::Ready(candidate, Box::new(policy)))
}

/// The gate runs on the very tree that will land if all goes well, so that the landing need not run it
/// again. That tree names the reviewer, who is therefore chosen now.
fn as_it_will_land(
    mission: &Session,
    stage: Stage,
    candidate: &Candidate,
    request: &mut ReviewRequest,
) -> Result<Gated> {
    let project = &mission.project;
    let reviewer = match stage {
        Stage::Approval => Some(progress::PERSON.into()),
        // That there is none is for the review to report.
        _ => project
            .change_loop(Some(&project.launcher()?))
            .next_reviewer(&mission.ledger, request)
            .ok()
            .flatten(),
    };
    if request.panel.is_none() && request.pinned.is_none() {
        request.pinned.clone_from(&reviewer);
    }
    let tree =
        bookkeeping::as_landed(mission, candidate.base_tree, candidate.tree, reviewer.as_ref())?;
    Ok(Gated::Expected(project.repo.scaffold(tree, Some(candidate.commit))?))
}

/// The mission's branch stays as it is. What lands is put together in memory.
fn for_landing(mission: &mut Session, terms: LandingTerms) -> Result<Proposal> {
    let repo = &mission.project.repo;
    let merged = match rebase::merged_onto(mission, terms.onto)? {
        Pick::Clean(tree) => tree,
        Pick::Conflict(conflict) => return Err(rebase::conflicts(mission, &conflict)),
    };
    let base_tree = repo.tree_of(terms.onto)?;
    let tree = bookkeeping::as_landed(mission, base_tree, merged, None)?;
    let candidate = mission.ledger.candidate(terms.onto, repo.scaffold(tree, Some(terms.onto))?)?;
    let areas = gates::areas(mission, &repo.changes(base_tree, tree)?);
    let mut policy = policy(mission, &candidate, &areas)?;
    if terms.integration_gates {
        policy.gates.extend(gates::pipelines(&mission.project, Some(&areas))?);
    }
    if mission.project.config.adapters.verification.clean_checkout {
        policy.workplace = None;
    }
    if !(bookkeeping::is_approved(mission, &candidate)
        || (terms.merged_on_forge && areas.is_empty()))
    {
        mission.project.context.note("this is not the change that was approved, so it is reviewed");
        mission.arrival = None;
        policy.review = Some(review_request(mission)?);
    } else if terms.is_queued {
        policy.gated = Gated::Later;
    }
    Ok(Proposal::Ready(candidate, Box::new(policy)))
}

pub(crate) fn changed_areas(mission: &Session) -> Result<BTreeSet<String>> {
    let Candidate { base_tree, tree, .. } = mission.candidate()?;
    Ok(gates::areas(mission, &mission.project.repo.changes(base_tree, tree)?))
}

/// The checks, and the gate in the mission's own worktree.
fn policy(mission: &Session, candidate: &Candidate, areas: &BTreeSet<String>) -> Result<Policy> {
    let mut policy = gates::path_policy(mission, candidate.base_tree)?;
    policy.checks.push(Arc::new(ConflictMarkers::default()));
    policy.gates = mission.project.config.verification(None, areas)?;
    policy.workplace = Some(mission.author_worktree());
    Ok(policy)
}

fn review_request(mission: &Session) -> Result<ReviewRequest> {
    let plan = mission.record.progress.plan.as_deref().unwrap_or_default();
    // The request stands in the brief once already.
    let plan: Vec<_> = plan.lines().filter(|line| !line.starts_with('>')).collect();
    let values = json!({"request": mission.record.request, "plan": plan.join("\n"), "dir": mission.dir(), "message": message::text(mission), "lands": !mission.project.config.keeps_records_in_notes()});
    let mut request = ReviewRequest::default();
    request.brief = render(include_str!("../../../prompts/mission/review.md"), values)?;
    let settings = &mission.project.config.adapters.review;
    request.panel = settings.panel.then(|| panel::load(&mission.project.side)).transpose()?;
    request.strictness = settings.strictness;
    request.pinned.clone_from(&mission.options.reviewer);
    request.path_vars = vec![("PX_MISSION_DIR".into(), mission.dir())];
    request.transcripts = Some(mission.records.file("transcripts"));
    Ok(request)
}

//! From a worktree to a candidate, and what the loop's verdict on it does to the mission.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use px_agents::{AgentName, Step};
use px_git::RepoPath;
use px_review::{
    Assignment, Candidate, ConflictMarkers, Gate, GateRun, Gated, Goal, Objection, Policy,
    Proposal, Proposer, ReviewRequest, Round, Work, render,
};
use serde_json::json;

use super::{implement, rebase};
use crate::mission::claim::{
    Claim, MissionView, bookkeeping, checkpoint, gates, message, progress, worktree,
};
use crate::mission::forge::Remarks;
use crate::mission::record::{PERSON, plan, restrictions};
use crate::mission::session::Session;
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
}

/// A mission's branch, as the loop gets it.
pub(crate) struct Submission<'a> {
    pub(crate) session: &'a mut Session,
    pub(crate) stage: Stage,
}

pub(crate) async fn submit(session: &mut Session, stage: Stage) -> Result<()> {
    if stage != Stage::Verify {
        freeze_plan(&mut session.mission)?;
    }
    let goal = match stage {
        Stage::Implement | Stage::Review => Goal::Approved,
        Stage::Approval => Goal::ApprovedByPerson,
        Stage::Handoff | Stage::Verify => Goal::Checked,
    };
    let mut change = session.mission.change(&[])?;
    let outcome = change.advance(&mut Submission { session, stage }, &goal).await?;
    outcome.reached().map(drop).map_err(|_| session.mission.not_accepted())
}

#[async_trait]
impl Proposer for Submission<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(Step::Active)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        if self.stage != Stage::Implement {
            return Ok(None);
        }
        let Session { mission, pacing, forge } = self.session;
        pacing.arrival = None;
        pacing.slot.take().await;
        implement::assignment(mission, forge).await
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        let mission = &mut self.session.mission;
        if let Some(work) = &work {
            implement::take_work(mission, work)?;
        }
        match self.stage {
            Stage::Verify => Ok(Proposal::Ready(mission.candidate()?)),
            stage => for_handoff(mission, stage),
        }
    }

    fn policy(&mut self, candidate: &Candidate) -> Result<Policy> {
        let mission = &self.session.mission;
        let gates = mission.project.config.verification(None, &areas(mission, candidate)?)?;
        let mut policy = policy(mission, candidate, gates)?;
        if self.stage == Stage::Verify {
            policy.checks.clear();
            return Ok(policy);
        }
        let has_forge = mission.project.forge().is_ok_and(|forge| forge.is_some());
        policy.shows_commits = has_forge && !mission.lands_through_forge();
        policy.message = Some(message::text(mission));
        let mut request = review_request(mission)?;
        if !policy.gates.all().is_empty() {
            // The gate runs on the very tree that will land if all goes well, so that the landing
            // need not run it again.
            let reviewer = match self.stage {
                Stage::Approval => Some(PERSON.into()),
                _ => choose_reviewer(mission, &mut request)?,
            };
            let Candidate { base_tree, tree, commit, .. } = *candidate;
            let tree = bookkeeping::as_landed(mission, base_tree, tree, reviewer.as_ref())?;
            policy.gated = Gated::Expected(mission.project.repo.scaffold(tree, Some(commit))?);
        }
        policy.review = Some(request);
        Ok(policy)
    }

    async fn examine(&mut self, _: &Candidate, _: &[GateRun]) -> Result<Vec<Objection>> {
        let Session { mission, forge, .. } = self.session;
        if self.stage != Stage::Verify {
            progress::enter(mission, State::Review)?;
            forge.publish(mission).await;
        }
        Ok(Vec::new())
    }

    async fn judged(&mut self, round: &Round) -> Result<()> {
        let has_passed = round.objections.is_empty();
        let mission = &self.session.mission;
        let state = match self.stage {
            Stage::Verify if !has_passed => Some(mission.state().min(State::Active)),
            _ if !has_passed => Some(State::Active),
            Stage::Implement | Stage::Review => match mission.ensure_no_person_objects() {
                Ok(()) if round.awaits_waivers.is_empty() => Some(State::Approved),
                _ => Some(State::Review),
            },
            _ => None,
        };
        record_round(self.session, round, state).await?;
        if has_passed && self.stage == Stage::Implement {
            // People may comment on the forge while the agents work.
            let Session { mission, forge, .. } = self.session;
            forge.take_remarks(mission, Remarks::All).await?;
        }
        Ok(())
    }

    /// An agent that found nothing to do would find the same again.
    fn mends(&self, round: &Round) -> bool {
        self.stage == Stage::Implement && !round.objections.iter().any(Objection::is_to_no_change)
    }
}

/// Keeps how `round` went, with the `state` that follows from it, and shows its review on the forge.
pub(crate) async fn record_round(
    session: &mut Session,
    round: &Round,
    state: Option<State>,
) -> Result<()> {
    let Session { mission, forge, .. } = session;
    let has_passed = round.objections.is_empty();
    mission.record.progress.failed_under =
        (!has_passed).then(|| gates::digest(mission)).transpose()?;
    if !round.gates.is_empty() {
        let gates = round.gates.iter().map(|run| (run.command.clone(), run.passed));
        mission.record.progress.gates = gates.collect();
    }
    if let Some(review) = &round.review {
        progress::end_review_round(mission, review.reviewer.clone(), has_passed);
    }
    match state {
        Some(state) => progress::enter(mission, state)?,
        None => mission.save()?,
    }
    if let Some(review) = &round.review {
        forge.post_review(mission, review).await;
    }
    Ok(())
}

/// Keeps the plan as it is before any implementer can edit it.
pub(crate) fn freeze_plan(mission: &mut Claim) -> Result<()> {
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
fn blockers(mission: &MissionView, stage: Stage) -> Result<Vec<Objection>> {
    if let Err(error) = mission.checkout_on_branch() {
        return Ok(vec![Objection::check("branch", error.to_string())]);
    }
    mission.checkout().reveal_hidden_changes()?;
    let others = worktree::commit_own_files(mission)?;
    let detail = format!("commit or remove these files: {}", RepoPath::list(&others));
    let uncommitted = (!others.is_empty()).then(|| Objection::check("uncommitted-work", detail));
    // After an agent's step, px has written a checkpoint if there was any work to describe.
    let needs_one = stage != Stage::Implement && !mission.record.progress.is_test_first;
    let checkpoint = checkpoint::objection(&mission.dir_on_disk())?.filter(|_| needs_one);
    Ok(uncommitted.into_iter().chain(checkpoint).collect())
}

fn for_handoff(mission: &mut Claim, stage: Stage) -> Result<Proposal> {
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
    if areas(mission, &mission.candidate()?)?.is_empty() {
        let mut detail = "nothing outside the mission's own files has changed".to_owned();
        if stage == Stage::Implement {
            detail += ", so the request may be met already";
            detail.extend(
                mission.record.progress.reports.last().map(|it| format!(". The agent says: {it}")),
            );
        }
        return Ok(Proposal::Incomplete(vec![Objection::to_no_change(detail)]));
    }
    mission.ledger.set_objections(Step::Active, &[])?;
    progress::begin_review_round(mission)?;
    bookkeeping::commit_bookkeeping(mission, State::Active)?;
    Ok(Proposal::Ready(mission.candidate()?))
}

/// The tree that lands names its reviewer, who is therefore chosen before the gate runs.
pub(crate) fn choose_reviewer(
    mission: &Claim,
    request: &mut ReviewRequest,
) -> Result<Option<AgentName>> {
    // That there is none is for the review to report.
    let reviewer = mission.change(&[])?.next_reviewer(request).ok().flatten();
    if request.panel.is_none() && request.pinned.is_none() {
        request.pinned.clone_from(&reviewer);
    }
    Ok(reviewer)
}

pub(crate) fn areas(mission: &MissionView, candidate: &Candidate) -> Result<BTreeSet<String>> {
    Ok(gates::areas(mission, &mission.project.repo.changes(candidate.base_tree, candidate.tree)?))
}

/// The checks, and `gates`.
pub(crate) fn policy(
    mission: &MissionView,
    candidate: &Candidate,
    gates: Vec<Gate>,
) -> Result<Policy> {
    let mut policy = gates::policy(mission, candidate.base_tree, gates)?;
    policy.checks.push(Arc::new(ConflictMarkers::default()));
    if !policy.gates.suffice() && mission.project.config.ensure_gate().is_err() {
        mission.project.context.warn_once(NO_GATE);
    }
    Ok(policy)
}

pub(crate) fn review_request(mission: &Claim) -> Result<ReviewRequest> {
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

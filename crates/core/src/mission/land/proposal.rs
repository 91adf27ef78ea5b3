//! A mission as it is to land. Its branch stays as it is: that commit is put together in memory.

use async_trait::async_trait;
use px_agents::Step;
use px_git::{Commit, CommitId, NewCommit, Pick, TreeId};
use px_review::{
    Assignment, Candidate, GateRun, Objection, Policy, Proposal, Proposer, Receipt, ReviewRequest,
    Round, Work,
};

use super::local::{self, Footing};
use super::pull_request::Progress;
use super::{rewording, series};
use crate::mission::claim::{Claim, MissionView, bookkeeping, gates, message, progress};
use crate::mission::project::{IntegrateOptions, Repository};
use crate::mission::session::Session;
use crate::mission::work::{Stage, Submission, rebase, submission};
use crate::shared::model::State;
use crate::{Error, Result};

/// What the round at hand is about.
enum Phase {
    /// The agent mends what has stopped the landing.
    Mend,
    /// A hook has refused this message.
    Refused(String, Objection),
    /// The agent, whose branch was at this commit, gives another.
    Reword(Box<Commit>),
    /// What would land is not what was approved.
    Review(Box<ReviewRequest>),
    Land,
    Queued,
}

pub(super) struct LandingProposal<'a> {
    session: &'a mut Session,
    how: &'a IntegrateOptions,
    /// Whether a refusal goes back to the agent.
    mends: bool,
    /// Its pull request, where the forge lands it.
    pub(super) on_forge: Option<Progress>,
    phase: Phase,
    was_merged_by_hand: bool,
}

impl<'a> LandingProposal<'a> {
    pub(super) fn new(session: &'a mut Session, how: &'a IntegrateOptions, mends: bool) -> Self {
        let on_forge = session.mission.lands_through_forge().then(Progress::default);
        Self { session, how, mends, on_forge, phase: Phase::Land, was_merged_by_hand: false }
    }

    fn implementation(&mut self) -> Submission<'_> {
        Submission { session: self.session, stage: Stage::Implement }
    }

    fn on(&mut self, onto: CommitId) -> Result<Proposal> {
        let mission = &mut self.session.mission;
        submission::freeze_plan(mission)?;
        let repo = mission.project.repo.clone();
        let merged = match rebase::merged_onto(mission, onto)? {
            Pick::Clean(tree) => tree,
            Pick::Conflict(conflict) => return Err(rebase::conflicts(mission, &conflict)),
        };
        let base = repo.tree_of(onto)?;
        let tree = bookkeeping::as_landed(mission, base, merged, None)?;
        let mut candidate = mission.ledger.candidate(onto, repo.scaffold(tree, Some(onto))?)?;
        let is_settled = matches!(self.phase, Phase::Review(_))
            || !needs_review(mission, &candidate, self.was_merged_by_hand)?
            || mission.ledger.approves(&candidate, &bookkeeping::outside_approval(mission));
        if is_settled {
            self.phase = Phase::Land;
            if !candidate.is_empty() {
                let text = self.how.message.clone().unwrap_or_else(|| message::text(mission));
                let new = NewCommit::new(tree, onto, message::compose(mission, &text, self.how)?);
                candidate.commit = repo.write_commit(new, &mission.project.context.now())?;
            }
            return Ok(Proposal::Ready(candidate));
        }

        // The commit names its reviewer, so it is made afterwards.
        mission.project.context.note("this is not the change that was approved, so it is reviewed");
        self.session.pacing.arrival = None;
        progress::begin_review_round(mission)?;
        let mut request = submission::review_request(mission)?;
        let reviewer = submission::choose_reviewer(mission, &mut request)?;
        let tree = bookkeeping::as_landed(mission, base, merged, reviewer.as_ref())?;
        self.phase = Phase::Review(request.into());
        Ok(Proposal::Draft(mission.ledger.candidate(onto, repo.scaffold(tree, Some(onto))?)?))
    }
}

#[async_trait]
impl Proposer for LandingProposal<'_> {
    type Error = Error;

    fn step(&self) -> Option<Step> {
        Some(Step::Active)
    }

    async fn assignment(&mut self) -> Result<Option<Assignment>> {
        let Session { mission, pacing, .. } = self.session;
        if let Phase::Refused(message, refusal) = &self.phase {
            pacing.arrival = None;
            let assignment = rewording::assignment(mission, message, refusal)?;
            self.phase = Phase::Reword(mission.project.repo.commit(mission.tip()?)?.into());
            return Ok(Some(assignment));
        }
        let has_failed = mission.state() <= State::Active;
        if !(self.mends && (has_failed || mission.ledger.has_unread()?)) {
            if matches!(self.phase, Phase::Mend) {
                self.phase = Phase::Land;
            }
            return Ok(None);
        }
        if has_failed && !matches!(self.phase, Phase::Mend) {
            mission
                .project
                .context
                .note("it did not pass at the landing, and goes back to its agent");
        }
        pacing.turn = None;
        self.phase = Phase::Mend;
        self.on_forge.iter_mut().for_each(|pull| *pull = Progress::default());
        self.implementation().assignment().await
    }

    async fn propose(&mut self, work: Option<Work>) -> Result<Proposal> {
        if let Phase::Mend = self.phase {
            return Ok(match self.implementation().propose(work).await? {
                Proposal::Ready(candidate) => Proposal::Draft(candidate),
                other => other,
            });
        }
        if let (Phase::Reword(before), Some(work)) = (&self.phase, &work) {
            rewording::take(&mut self.session.mission, work, before)?;
        }
        let footing = match &mut self.on_forge {
            Some(pull) => pull.footing(self.session, self.how).await?,
            None => local::footing(self.session, self.how).await?,
        };
        match footing {
            Footing::On { onto, was_merged_by_hand } => {
                self.was_merged_by_hand = was_merged_by_hand;
                self.on(onto)
            }
            Footing::None(proposal) => Ok(proposal),
        }
    }

    fn policy(&mut self, candidate: &Candidate) -> Result<Policy> {
        if let Phase::Mend = self.phase {
            return self.implementation().policy(candidate);
        }
        let mission = &self.session.mission;
        let gates = gates::of_landing(mission, &submission::areas(mission, candidate)?, self.how)?;
        let mut policy = submission::policy(mission, candidate, gates)?;
        policy.message = Some(message::text(mission));
        policy.needs_person = mission.project.needs_person() && !self.was_merged_by_hand;
        if let Phase::Review(request) = &self.phase {
            policy.review = Some(ReviewRequest::clone(request));
            return Ok(policy);
        }
        if needs_review(mission, candidate, self.was_merged_by_hand)? {
            policy.review = Some(submission::review_request(mission)?);
        }
        // Hooks in a folder of the checkout may be ones that git ignores, or that the mission has removed.
        policy.runs_hooks = mission.project.repo.hooks_folder()?.is_some()
            || mission.checkout().has_commit_hooks()?;
        Ok(policy)
    }

    fn amended(&mut self, amended: &Candidate) -> Result<()> {
        self.session.pacing.arrival = None;
        take_files(&mut self.session.mission, amended)
    }

    async fn examine(
        &mut self,
        candidate: &Candidate,
        gates: &[GateRun],
    ) -> Result<Vec<Objection>> {
        match self.phase {
            Phase::Mend => self.implementation().examine(candidate, gates).await,
            _ => Ok(Vec::new()),
        }
    }

    async fn judged(&mut self, round: &Round) -> Result<()> {
        if let Phase::Mend = self.phase {
            return self.implementation().judged(round).await;
        }
        let mission = &self.session.mission;
        if let Some((refusal, candidate)) = rewording::refusal(round).zip(round.candidate.as_ref())
        {
            let message = mission.project.repo.commit(candidate.commit)?.text().into_owned();
            self.phase = Phase::Refused(message, refusal.clone());
            // Nothing is wrong with the work.
            return Ok(mission.ledger.set_objections(Step::Active, &[])?);
        }
        let state = (!round.objections.is_empty()).then_some(State::Active);
        submission::record_round(self.session, round, state).await?;
        if let (Phase::Queued, Some(_)) = (&self.phase, state) {
            rebase::catch_up_if_clean(&mut self.session.mission)?;
        }
        Ok(())
    }

    fn mends(&self, round: &Round) -> bool {
        let mends = self.mends && !round.objections.iter().any(Objection::is_to_no_change);
        rewording::refusal(round).map_or(mends, |_| self.how.message.is_none())
    }

    fn series(&mut self, candidate: &Candidate) -> Result<Vec<(TreeId, String)>> {
        series::commits(&self.session.mission, candidate, self.how)
    }

    async fn announce(&mut self, receipt: &Receipt) -> Result<()> {
        let mission = &mut self.session.mission;
        if let Some(pull) = self.on_forge.as_mut().filter(|_| !receipt.candidate.is_empty()) {
            return pull.propose(mission, receipt).await;
        }
        self.phase = Phase::Queued;
        mission.announce_landing(receipt.candidate.base, receipt.commit)
    }

    async fn while_queued(&mut self) {
        self.session.pacing.arrival = None;
        self.session.pacing.slot.release_in_queue().await;
    }
}

/// All does but the mission's own files, after a person has merged the rest on the forge.
fn needs_review(mission: &MissionView, candidate: &Candidate, was_merged: bool) -> Result<bool> {
    Ok(!(was_merged && submission::areas(mission, candidate)?.is_empty()))
}

/// Puts what a hook has changed on the mission's branch.
fn take_files(mission: &mut Claim, amended: &Candidate) -> Result<()> {
    let Repository { repo, context, config, .. } = &mission.project;
    context.note("a commit hook changed files, so the result is checked again");
    let own = mission.candidate()?;
    let tree = match config.keeps_records_in_notes() {
        true => bookkeeping::with_folder_of(mission, amended.tree, own.tree)?,
        false => amended.tree,
    };
    // The branch keeps its commits if it is on that base already.
    let parent = if own.base == amended.base { own.commit } else { amended.base };
    let reason = format!("workflow({}): take the changes of a hook", mission.record.slug);
    let commit = repo.write_commit(NewCommit::new(tree, parent, &*reason), &context.now())?;
    rebase::move_to(mission, own.commit, commit, amended.base)
}

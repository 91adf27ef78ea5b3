//! One change on its way through the loop. [`Change::advance`] has the only fix loop there is.

use px_agents::{AgentName, Step};
use px_git::{CommitId, TreeId};

use super::goal::{Destination, Goal, Outcome};
use crate::agent::{HandEdit, step};
use crate::attempt::{Aim, Judged, Proposer, Receipt, Round, Rounds, Verified};
use crate::landing::{queue, series};
use crate::ledger::Ledger;
use crate::model::{
    Assignment, Error, Event, Gate, GateRun, Result, Review, ReviewRequest, StartingPoint, Work,
};
use crate::reviewing::{Unconfirmed, panel, waiver};

/// A change that a [`ChangeLoop`](crate::ChangeLoop) has taken up.
///
/// The evidence that it may land stays inside. A workflow can neither make that,
///
/// ```compile_fail,E0603
/// use px_review::attempt::Verified;
/// ```
///
/// nor land it twice,
///
/// ```compile_fail,E0599
/// fn twice(change: px_review::Change) -> [px_review::Change; 2] {
///     [change.clone(), change]
/// }
/// ```
///
/// nor write an approval.
///
/// ```compile_fail,E0624
/// fn approve(ledger: &px_review::Ledger, candidate: &px_review::Candidate) {
///     ledger.set_approval(Some(candidate));
/// }
/// ```
pub struct Change {
    rounds: Rounds,
    ledger: Ledger,
    /// What last reached its goal, unless that was to land.
    verified: Option<Verified>,
    /// Whether it has failed its gates in a queue, and so would fail a batch.
    has_failed_in_queue: bool,
}

/// What follows from one proposal.
#[expect(
    clippy::large_enum_variant,
    reason = "one is returned for each proposal, and none is kept"
)]
enum Next {
    /// Another proposal, which is no fix round.
    Again,
    End(Outcome),
}

impl Change {
    pub(super) fn new(rounds: Rounds, ledger: Ledger) -> Self {
        Self { rounds, ledger, verified: None, has_failed_in_queue: false }
    }

    pub(super) fn into_verified(self) -> Result<Verified> {
        self.verified.ok_or(Error::NotWhatWasChecked)
    }

    /// Takes proposals until one reaches `goal`, or the ledger's budget is spent.
    ///
    /// Whoever objects, be it a check, a commit hook, a gate, a reviewer, the queue, a forge or a
    /// person, the change goes back to `proposer` here.
    pub async fn advance<P: Proposer>(
        &mut self,
        proposer: &mut P,
        goal: &Goal,
    ) -> Result<Outcome, P::Error> {
        self.verified = None;
        let mut number = 0;
        loop {
            match self.take_proposal(proposer, goal, number).await? {
                Next::Again => {}
                Next::End(Outcome::Refused(round))
                    if proposer.mends(&round) && self.spend_fix_round(proposer.step()) =>
                {
                    number += 1;
                }
                Next::End(outcome) => return Ok(outcome),
            }
        }
    }

    /// Has an agent write something that is not to be judged yet, such as a plan.
    pub async fn write(&self, assignment: Assignment) -> Result<Work> {
        step::write(&self.rounds.workspaces, &self.ledger, assignment).await
    }

    /// Gives a person a throwaway checkout of `start`, or of what was `tried` from there.
    pub async fn edit_by_hand(
        &self,
        start: &StartingPoint,
        tried: Option<TreeId>,
    ) -> Result<HandEdit<'_>> {
        let workspaces = &self.rounds.workspaces;
        let workspace = workspaces.for_a_person(start.base).await?;
        let loaded = step::load(&*workspace, &workspaces.repo, start, tried)?;
        let name = self.ledger.ref_for("by-hand");
        workspace.track_edits(&name, start.base, loaded)?;
        Ok(HandEdit { workspace, name, loaded })
    }

    /// Asks an agent other than `claimant` whether `claim`, which excuses work, is true of `commit`.
    pub async fn confirm(
        &self,
        commit: CommitId,
        claim: &str,
        claimant: &AgentName,
        request: &ReviewRequest,
    ) -> Result<Result<Review, Unconfirmed>> {
        let Self { rounds, ledger, .. } = self;
        waiver::confirm(&rounds.workspaces, ledger, commit, claim, claimant, request).await
    }

    /// Who would review it now, as a [`Review`] would name them.
    pub fn next_reviewer(&self, request: &ReviewRequest) -> Result<Option<AgentName>> {
        let workspaces = &self.rounds.workspaces;
        let history = self.ledger.history();
        let pinned = request.pinned.as_ref();
        let mut agents =
            match workspaces.launcher()?.spread(Step::Review, pinned, history.authors()) {
                // Its worker may not have come yet.
                Err(_) if workspaces.delegation.is_some() => Vec::new(),
                agents => agents?,
            };
        agents.truncate(request.panel.as_ref().map_or(1, |panel| panel.roles.len()));
        Ok((!agents.is_empty()).then(|| panel::name_of(agents.iter())))
    }

    /// The first of `gates` that fails on its `base`, if one does. They run there once in a process.
    pub async fn failure_on_base(&self, base: CommitId, gates: &[Gate]) -> Result<Option<GateRun>> {
        self.rounds.failure_on_base(&self.ledger, base, gates).await
    }

    async fn take_proposal<P: Proposer>(
        &mut self,
        proposer: &mut P,
        goal: &Goal,
        number: u32,
    ) -> Result<Next, P::Error> {
        let aim = match goal {
            Goal::Checked => Aim::Check,
            Goal::ApprovedByPerson => Aim::Prove,
            Goal::Approved => Aim::Review,
            Goal::Landed(Destination::Queue(_)) => Aim::LandInQueue,
            Goal::Landed(_) => Aim::Land,
        };
        let (round, verified) = match self.rounds.run(&self.ledger, proposer, aim, number).await? {
            Judged::Nothing => return Ok(Next::End(Outcome::Left)),
            Judged::Interrupted => return self.read_messages_first(proposer),
            Judged::Refused(round) => return Ok(Next::End(Outcome::Refused(round))),
            Judged::Passed(round, verified) => (round, verified),
        };

        // People may have spoken while the agents worked.
        if let Some(step) = proposer.step().filter(|_| proposer.mends(&round)) {
            let objections = self.ledger.thread(step).objections;
            if !objections.is_empty() {
                return Ok(Next::End(Outcome::Refused(Round { objections, ..round })));
            }
            if self.ledger.has_unread()? {
                return Ok(Next::Again);
            }
        }
        let Some(verified) = verified else { return Ok(Next::Again) };
        let receipt = Receipt::of(&verified.candidate, round);
        match goal {
            Goal::Landed(place) => return self.land(proposer, *verified, place, receipt).await,
            Goal::ApprovedByPerson => self.ledger.set_person_approval(&verified.candidate)?,
            Goal::Checked => {}
            Goal::Approved => self.verified = Some(*verified),
        }
        Ok(Next::End(Outcome::Reached(receipt)))
    }

    async fn land<P: Proposer>(
        &mut self,
        proposer: &mut P,
        verified: Verified,
        destination: &Destination,
        mut receipt: Receipt,
    ) -> Result<Next, P::Error> {
        if verified.candidate.is_empty() {
            receipt.commit = verified.candidate.base;
            proposer.announce(&receipt).await?;
            return Ok(Next::End(Outcome::Reached(receipt)));
        }
        // On a forge, a person has their say when they merge.
        let Verified { candidate, policy, .. } = &verified;
        if policy.needs_person
            && !matches!(destination, Destination::Forge)
            && !self.ledger.person_approves(candidate, &policy.own_files)
        {
            return Err(Error::NeedsApproval.into());
        }
        let commits = proposer.series(&verified.candidate)?;
        let landing = series::prepare(&self.rounds, verified, commits).await?;
        if !matches!(destination, Destination::Queue(_)) {
            landing.ensure_gated()?;
        }
        receipt.commit = landing.commit();
        let mut landed = landing.ensure_no_one_objects();
        if landed.is_ok() {
            proposer.announce(&receipt).await?;
            landed = match destination {
                Destination::Forge => return Ok(Next::Again),
                Destination::Branch(branch, checked_out) => {
                    landing.publish_from(receipt.candidate.base, branch, *checked_out)
                }
                Destination::Queue(request) => {
                    let alone = self.has_failed_in_queue;
                    match queue::land(&self.rounds, &landing, request, alone, proposer).await {
                        Ok(queue::Outcome::Landed(commit)) => {
                            receipt.commit = commit;
                            Ok(())
                        }
                        Ok(queue::Outcome::Failed(failure)) => {
                            self.has_failed_in_queue = true;
                            let policy = &landing.verified.policy;
                            let round = self.rounds.fail_at_landing(
                                &self.ledger,
                                proposer,
                                policy,
                                failure,
                            );
                            return Ok(Next::End(Outcome::Refused(round.await?)));
                        }
                        Err(error) => Err(error),
                    }
                }
            };
        }
        match landed {
            Ok(()) => Ok(Next::End(Outcome::Reached(receipt))),
            Err(Error::UnreadMessages) => self.read_messages_first(proposer),
            Err(error) => Err(error.into()),
        }
    }

    fn read_messages_first<P: Proposer>(&self, proposer: &P) -> Result<Next, P::Error> {
        match proposer.mends(&Round::default()) {
            true => Ok(Next::Again),
            false => Err(Error::UnreadMessages.into()),
        }
    }

    /// Says whether there was one left.
    fn spend_fix_round(&self, step: Option<Step>) -> bool {
        let Some((number, of)) = self.ledger.spend_fix_round(step) else { return false };
        self.rounds.workspaces.observer.emit(Event::FixRound { number, of });
        true
    }
}

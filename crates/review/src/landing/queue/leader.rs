//! Leading one batch: gating it, finding what broke it, and landing the part that passes.

use px_git::BranchName;

use super::entry::{Entry, TicketId};
use super::stack::Stack;
use super::store::Queue;
use super::turn::Watch;
use crate::attempt::{Failure, Rounds};
use crate::gates::{base_gate, result_cache};
use crate::landing::{Landing, Retries, batch, landings, publishing};
use crate::model::{Error, Event, QueuePlace, QueueStage, Result};
use crate::workspace::Workspaces;

pub(super) struct Leader<'a> {
    pub(super) rounds: &'a Rounds,
    pub(super) landing: &'a Landing,
    pub(super) queue: &'a Queue,
    pub(super) branch: &'a BranchName,
    pub(super) ticket: TicketId,
    pub(super) retries: Retries,
}

impl Leader<'_> {
    /// Gates `members` on top of the batches `ahead`, and waits for those. If they land, this
    /// batch has passed already. Says whether it is this batch's turn.
    pub(super) async fn speculate(
        &self,
        watch: &mut Watch,
        ahead: &[Entry],
        members: &[Entry],
    ) -> Result<bool> {
        let workspaces = &self.rounds.workspaces;
        let stack = self.stack(&[ahead, members].concat())?;
        let own = stack.layers.iter().position(|(entry, _)| entry.ticket == self.ticket);
        let Some(own) = own.filter(|_| workspaces.reuses_passes) else { return Ok(false) };
        self.keep_only(&stack.layers[own..])?;
        self.begin_run(&stack, stack.layers.len(), false)?;

        let stop = workspaces.cancel.child_token();
        let trial = Workspaces { cancel: stop.clone(), ..workspaces.building_on(stack.base) };
        let wait = async {
            let hope = self.wait_for(watch, ahead).await;
            if !matches!(hope, Ok(true)) {
                stop.cancel();
            }
            hope
        };
        let (commit, gates) = stack.lowest(stack.layers.len());
        let (runs, have_landed) = tokio::join!(batch::try_gates(&trial, commit, &gates), wait);
        tracing::debug!(
            passed = matches!(runs, Ok(Some(_))),
            "a batch was gated ahead of its turn"
        );
        have_landed
    }

    /// Says whether all of `ahead` have landed. It gives up once one fails or hangs.
    async fn wait_for(&self, watch: &mut Watch, ahead: &[Entry]) -> Result<bool> {
        let Workspaces { repo, cancel, .. } = &self.rounds.workspaces;
        loop {
            let entries = watch.look();
            let mut is_open = false;
            for earlier in ahead {
                match entries.iter().find(|entry| entry.ticket == earlier.ticket) {
                    Some(now)
                        if watch.is_under_way(now)
                            && now.batch.is_some_and(|it| !it.is_bisecting) =>
                    {
                        is_open = true
                    }
                    None if landings::on_branch(repo, &earlier.name, self.branch)?.is_some() => {}
                    _ => return Ok(false),
                }
            }
            if !is_open {
                return Ok(true);
            }
            watch.pause(cancel).await?;
        }
    }

    /// Takes out of the queue those of `members` that land, and those that are outdated.
    pub(super) async fn lead(&mut self, members: &[Entry]) -> Result<Option<Failure>> {
        let Workspaces { repo, cancel, observer, .. } = &self.rounds.workspaces;
        loop {
            match self.try_once(members).await {
                Err(Error::Git(error @ px_git::Error::BranchMoved { .. }))
                    if !cancel.is_cancelled() && self.retries.allow(repo, &error) =>
                {
                    observer.emit(Event::StartingOver { branch: self.branch.clone() });
                }
                outcome => return outcome,
            }
        }
    }

    async fn try_once(&self, members: &[Entry]) -> Result<Option<Failure>> {
        landings::recover(&self.rounds.workspaces.repo, self.branch)?;
        let entries = self.queue.entries();
        let is_still_in = |member: &&Entry| {
            entries.iter().any(|it| it.ticket == member.ticket && it.leader() == Some(self.ticket))
        };
        let stack = self.stack(&members.iter().filter(is_still_in).cloned().collect::<Vec<_>>())?;
        self.queue.edit(|entries| {
            entries.retain(|entry| stack.outdated.iter().all(|it| it.ticket != entry.ticket));
        })?;
        self.keep_only(&stack.layers)?;
        match &stack.layers[..] {
            [(own, _)] if own.ticket == self.ticket => self.land_own(&stack).await,
            [(own, _), ..] if own.ticket == self.ticket => {
                self.land_many(&stack).await.map(|()| None)
            }
            _ => Ok(None),
        }
    }

    async fn land_own(&self, stack: &Stack) -> Result<Option<Failure>> {
        let verified = &self.landing.verified;
        let candidate = verified.ledger.candidate(stack.base, stack.tip())?;
        if !(verified.policy.gates_the_candidate() && candidate.tree == verified.candidate.tree) {
            self.begin_run(stack, 1, false)?;
            let gates = self.rounds.run_gates(stack.base, stack.tip(), &verified.policy).await?;
            if gates.iter().any(|run| !run.passed) {
                return Ok(Some(Failure { candidate, gates }));
            }
            verified.ledger.note_flaky_gates(&gates)?;
        }
        self.publish(stack, 1).map(|()| None)
    }

    /// It blames no one. A suspect is gated alone by its owner, who so gets its evidence.
    async fn land_many(&self, stack: &Stack) -> Result<()> {
        let lowest = |count| stack.lowest(count);
        let begin = |count, has_failed| self.begin_run(stack, count, has_failed);
        let workspaces = &self.rounds.workspaces.building_on(stack.base);
        let (passing, _) = batch::passing(workspaces, stack.layers.len(), lowest, begin).await?;
        let mut suspects = &stack.layers[passing..(passing + 1).min(stack.layers.len())];
        if passing == 0 && self.fails_on_base(stack).await {
            suspects = &stack.layers;
        }
        if passing > 0 {
            match self.publish(stack, passing) {
                // Only the change whose file that is should hear of it.
                Err(Error::Git(px_git::Error::WouldOverwrite { .. })) => {
                    suspects = &stack.layers[..passing]
                }
                published => published?,
            }
        }
        self.queue.edit(|entries| {
            let is_suspect =
                |entry: &mut Entry| suspects.iter().any(|(it, _)| it.ticket == entry.ticket);
            let found: Vec<_> = entries.extract_if(.., is_suspect).collect();
            entries.extend(found.into_iter().map(|it| Entry {
                is_suspect: true,
                batch: None,
                ..it
            }));
        })
    }

    async fn fails_on_base(&self, stack: &Stack) -> bool {
        let gates = stack.gates(1);
        !matches!(base_gate::failure(&self.rounds.workspaces, stack.base, &gates).await, Ok(None))
    }

    fn stack(&self, entries: &[Entry]) -> Result<Stack> {
        let stack = Stack::of(&self.rounds.workspaces, self.branch, entries)?;
        self.landing.verified.ledger.hold("stack", stack.tip())?;
        Ok(stack)
    }

    /// Tells those who wait how long that should take.
    fn begin_run(&self, stack: &Stack, count: usize, is_bisecting: bool) -> Result<()> {
        let Workspaces { repo, observer, .. } = &self.rounds.workspaces;
        let expected = result_cache::last_time(repo, &stack.gates(count));
        if stack.layers.len() > 1 {
            let stage = if is_bisecting { QueueStage::Bisecting } else { QueueStage::Gating };
            observer.emit(Event::Queued(QueuePlace {
                position: 1,
                stage,
                batch_size: stack.layers.len(),
            }));
        }
        self.queue.edit(|entries| {
            let batches = entries.iter_mut().filter_map(|entry| entry.batch.as_mut());
            for batch in batches.filter(|batch| batch.leader == self.ticket) {
                batch.runs += 1;
                batch.expected = expected;
                batch.is_bisecting = is_bisecting;
            }
        })
    }

    /// Lands the lowest `count` changes, unless one of them has left the queue.
    fn publish(&self, stack: &Stack, count: usize) -> Result<()> {
        let Workspaces { repo, clock, .. } = &self.rounds.workspaces;
        let layers = &stack.layers[..count];
        let lock = landings::exclude(repo)?;
        let entries = self.queue.entries();
        if !layers.iter().all(|(layer, _)| entries.iter().any(|it| it.ticket == layer.ticket)) {
            return Ok(());
        }
        self.landing.ensure_no_one_objects()?;
        let tip = layers[count - 1].1;
        let reason = match count {
            1 => format!("px: {}", repo.commit(tip)?.subject()),
            _ => format!("px: a batch of {count} changes"),
        };
        let kept: Vec<_> = layers.iter().map(|(entry, commit)| (&*entry.name, *commit)).collect();
        publishing::advance(
            &lock,
            repo,
            self.branch,
            (stack.base, tip),
            &kept,
            &reason,
            &clock.now(),
        )?;
        self.queue.edit_under(&lock, |entries| {
            entries.retain(|entry| layers.iter().all(|(it, _)| it.ticket != entry.ticket));
        })
    }

    /// Lets the rest of its batch wait again.
    pub(super) fn keep_only(&self, layers: &[(Entry, px_git::CommitId)]) -> Result<()> {
        self.queue.edit(|entries| {
            for entry in entries {
                let stays = layers.iter().any(|(it, _)| it.ticket == entry.ticket);
                entry.batch.take_if(|batch| batch.leader == self.ticket && !stays);
            }
        })
    }
}

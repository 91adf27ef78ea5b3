//! One change's time in the queue.

use std::collections::HashSet;

use px_agents::digest;
use px_git::CommitId;

use super::entry::{Batch, Entry, TicketId};
use super::leader::Leader;
use super::store::{Queue, Ticket};
use super::turn::Watch;
use super::{QueueRequest, turn};
use crate::attempt::{Failure, Proposer, Rounds};
use crate::gates::result_cache;
use crate::landing::{Landing, Retries, landings};
use crate::model::{Error, Event, Result};

pub(crate) enum Outcome {
    Landed(CommitId),
    Failed(Failure),
}

/// A change that is `alone` shares no batch.
pub(crate) async fn land(
    rounds: &Rounds,
    landing: &Landing,
    request: &QueueRequest,
    alone: bool,
    proposer: &mut impl Proposer,
) -> Result<Outcome> {
    let repo = &rounds.workspaces.repo;
    let queue = Queue::of(repo, &request.branch);
    let ticket = queue.ticket()?;
    let entry = Entry { is_suspect: alone, ..entry(rounds, landing, request, ticket.id)? };
    let name = entry.name.clone();
    landing.verified.ledger.hold("landing", entry.commit)?;
    // What is kept from now on is this landing's.
    repo.release(&[landings::ref_of(&name)])?;
    {
        let lock = landings::exclude(repo)?;
        landing.ensure_no_one_objects()?;
        queue.edit_under(&lock, |entries| entries.push(entry))?;
    }
    let meanwhile = async {
        proposer.while_queued().await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = meanwhile => never,
        outcome = wait(rounds, landing, request, ticket, &name) => outcome,
    }
}

/// Waits until the change has left the queue, and leads a batch when its turn comes.
async fn wait(
    rounds: &Rounds,
    landing: &Landing,
    request: &QueueRequest,
    ticket: Ticket,
    name: &str,
) -> Result<Outcome> {
    let workspaces = &rounds.workspaces;
    let repo = &workspaces.repo;
    let queue = Queue::of(repo, &request.branch);
    let landed_as = |name: &str| landings::on_branch(repo, name, &request.branch).ok().flatten();
    let mut watch = Watch::of(&queue);
    let mut leader = Leader {
        rounds,
        landing,
        queue: &queue,
        branch: &request.branch,
        ticket: ticket.id,
        retries: Retries::default(),
    };
    let mut may_speculate = request.jobs > 1;
    let mut shown = None;
    loop {
        let entries = watch.look();
        let Some(own) = entries.iter().find(|entry| entry.ticket == ticket.id) else { break };
        let ahead: Vec<_> = entries.iter().filter(|it| watch.is_under_way(it)).cloned().collect();
        let is_ahead =
            |name: &str| ahead.iter().any(|it| it.name == name) || landed_as(name).is_some();
        let leaders: HashSet<_> = ahead.iter().map(Entry::leader).collect();
        let is_alike = |it: &Entry| it.terms == own.terms && !it.is_suspect;
        let has_room = ahead.is_empty()
            || (may_speculate
                && leaders.len() < request.jobs
                && is_alike(own)
                && ahead
                    .iter()
                    .all(|it| is_alike(it) && it.batch.is_some_and(|it| !it.is_bisecting)));

        if own.batch.is_none() && (own.gates.is_empty() || !watch.is_gathering()) {
            let is_coming = |name: &&String| {
                entries.iter().any(|it| it.name == **name) || landed_as(name).is_some()
            };
            let missing: Vec<_> =
                own.after.iter().filter(|name| !is_coming(name)).cloned().collect();
            if !missing.is_empty() && !watch.is_gathering() {
                return Err(Error::DependsOn(missing));
            }
            let members = if has_room { turn::next_batch(&entries, is_ahead) } else { Vec::new() };
            if members.first() == Some(own) {
                let expected = result_cache::last_time(repo, &own.gates());
                let batch = Batch { leader: ticket.id, runs: 0, expected, is_bisecting: false };
                if !claim(&queue, &entries, &members, batch)? {
                    continue;
                }
                if !ahead.is_empty() && !leader.speculate(&mut watch, &ahead, &members).await? {
                    may_speculate = false;
                } else if let Some(failure) = leader.lead(&members).await? {
                    return Ok(Outcome::Failed(failure));
                }
                leader.keep_only(&[])?;
                continue;
            }
        }
        let place = own.place(&entries);
        if !watch.is_gathering() && shown.replace(place.stage) != Some(place.stage) {
            workspaces.observer.emit(Event::Queued(place));
        }
        watch.pause(&workspaces.cancel).await?;
    }

    if let Some(commit) = landed_as(name) {
        return Ok(Outcome::Landed(commit));
    }
    landing.ensure_no_one_objects()?;
    let found = repo.branch(&request.branch)?;
    Err(px_git::Error::BranchMoved { branch: request.branch.clone(), found }.into())
}

fn entry(
    rounds: &Rounds,
    landing: &Landing,
    request: &QueueRequest,
    ticket: TicketId,
) -> Result<Entry> {
    let workspaces = &rounds.workspaces;
    let verified = &landing.verified;
    let gates = verified.policy.gates.all().iter().cloned();
    let terms = (
        workspaces.preparation.digest(),
        workspaces.fresh_for_gates,
        &workspaces.census,
        workspaces.reuses_passes,
        workspaces.delegation.as_ref().map(|it| &it.labels),
    );
    Ok(Entry {
        ticket,
        name: verified.ledger.landed_name().ok_or(Error::NotWhatWasChecked)?.to_owned(),
        base: verified.candidate.base,
        commit: landing.commit(),
        gates: gates.map(|gate| (gate.name, gate.command, gate.time_limit)).collect(),
        terms: digest(terms),
        rules: request.rules.clone(),
        after: request.after.clone(),
        is_suspect: false,
        batch: None,
    })
}

/// Puts `members` in `batch`, unless the queue is no longer as it was `seen`.
fn claim(queue: &Queue, seen: &[Entry], members: &[Entry], batch: Batch) -> Result<bool> {
    queue.edit(|entries| {
        let is_same = entries == seen;
        for entry in entries.iter_mut().filter(|entry| is_same && members.contains(entry)) {
            entry.batch = Some(batch);
        }
        is_same
    })
}

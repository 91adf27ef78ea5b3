//! One poll: what has changed in the tracker, on pull requests and here, and what follows for each ticket.

use std::collections::{BTreeMap, HashMap};

use px_forge::Comment;
use px_git::CommitId;

use super::state::Watcher;
use super::ticket::{Standing, Ticket};
use super::tracker::{Listed, Obstacle, Order, Reading};
use super::{comment, pulls};
use crate::mission::forge;
use crate::mission::project::{inbox, issue, subject};
use crate::mission::record::STATE;
use crate::shared::error::MissionError;
use crate::shared::model::{Slug, State};
use crate::{Error, Result};

/// These bound the requests of one poll, however many issues there are. What has changed on a
/// known issue or its pull request is always read.
const NEW_ISSUES: usize = 10;
const UNSETTLED_PULLS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// The interval has passed.
    Time,
    /// A job has ended, and no ticket is ready. Only what has changed is read.
    JobEnded,
}

pub(super) async fn poll(watcher: &mut Watcher, occasion: Occasion) -> Result<()> {
    let base = follow_base(watcher)?;
    watcher.base = base;
    watcher.project = watcher.project.on_base(&watcher.project.base)?;
    watcher.renew_day()?;
    let listed = watcher.tracker.list(&watcher.project).await?;
    for key in to_read(watcher, &listed, occasion) {
        watcher.project.context.check_cancelled()?;
        if !watcher.tickets().contains_key(&key) {
            let issue = listed.get(&key).and_then(|it| it.issue);
            read(watcher, &key, Ticket { issue, ..Ticket::default() }).await?;
        } else {
            refresh(watcher, &key).await?;
        }
    }
    look_at_pulls(watcher, base, occasion).await?;
    notice_commands(watcher)?;

    let now = watcher.project.context.now().timestamp();
    let is_asked = std::mem::take(&mut watcher.how.resume);
    if let Some(cause) = watcher.stored.limits.end_pause(base, now, is_asked) {
        // Those were not the issues' fault.
        for key in watcher.keys(|_, ticket| ticket.cause.as_ref() == Some(&cause)) {
            let mut ticket = watcher.ticket(&key);
            ticket.set(Standing::Ready, "");
            watcher.put(&key, ticket)?;
        }
        watcher.save()?;
    }
    write_comments(watcher).await?;
    let is_over = |key: &Slug, ticket: &Ticket| {
        let has_work = ticket
            .mission
            .as_ref()
            .is_some_and(|it| watcher.project.records_of(it).file(STATE).exists());
        let is_kept = ticket.standing != Standing::Landed && has_work;
        ticket.revision.is_none()
            && !is_kept
            && !ticket.is_comment_due
            && !watcher.running.contains_key(key)
    };
    watcher.keys(is_over).iter().try_for_each(|key| watcher.remove(key))
}

pub(super) async fn write_comments(watcher: &mut Watcher) -> Result<()> {
    for key in watcher.keys(|_, ticket| ticket.is_comment_due) {
        let written = comment::write(watcher, &key).await;
        or_warn(watcher, &key, written)?;
    }
    Ok(())
}

/// Gives the tip of the base, which is the forge's where there is one.
fn follow_base(watcher: &Watcher) -> Result<CommitId> {
    let project = &watcher.project;
    let connection = watcher.tracker.connection.as_ref().filter(|_| !watcher.how.dry_run);
    let Some(connection) = connection else { return Ok(project.repo.branch_tip(&project.base)?) };
    let base = &project.base;
    let there =
        connection.fetch(base)?.ok_or_else(|| MissionError::BaseNotOnForge(base.clone()))?;
    match forge::follow_base(project, there) {
        Ok(true) | Err(Error::Git(px_git::Error::BranchMoved { .. })) => {}
        Ok(false) => project.context.warn_once(&format!(
            "your {base} has diverged from the forge's, so work starts from older code; `git pull --rebase` mends that"
        )),
        Err(error) => project.context.warn_once(&error.to_string()),
    }
    Ok(there)
}

fn to_read(watcher: &Watcher, listed: &BTreeMap<Slug, Listed>, occasion: Occasion) -> Vec<Slug> {
    let revision = |key: &Slug| listed.get(key).map(|it| it.revision);
    let mut keys = watcher.keys(|key, ticket| ticket.revision != revision(key));
    let mut new: Vec<_> =
        listed.keys().filter(|key| !watcher.tickets().contains_key(key)).cloned().collect();
    new.sort_by_cached_key(Slug::natural_key);
    if watcher.tracker.connection.is_some() && !watcher.how.once && !watcher.how.dry_run {
        new.truncate(NEW_ISSUES);
    }
    // Forges count time in seconds, so a revision can miss a change. One ticket is read in turn.
    let longest_unread = watcher.tickets().iter().min_by_key(|(_, ticket)| ticket.read_at);
    let in_turn = longest_unread.filter(|(key, ticket)| {
        occasion == Occasion::Time && ticket.issue.is_some() && !keys.contains(key)
    });
    keys.extend(in_turn.map(|(key, _)| key.clone()));
    [keys, new].concat()
}

pub(super) async fn refresh(watcher: &mut Watcher, key: &Slug) -> Result<()> {
    read(watcher, key, watcher.ticket(key)).await
}

async fn read(watcher: &mut Watcher, key: &Slug, mut ticket: Ticket) -> Result<()> {
    let reading = watcher.tracker.read(key, ticket.issue).await;
    let Some(reading) = or_warn(watcher, key, reading)? else { return Ok(()) };
    let kept = reading.own_comments.iter().min().copied().filter(|_| !reading.is_elsewhere);
    let connection = watcher.tracker.connection.as_ref().filter(|_| !watcher.how.dry_run);
    if let Some((connection, number)) = connection.zip(ticket.issue) {
        for extra in reading.own_comments.iter().filter(|id| Some(**id) != kept) {
            connection.forge.delete_comment(number, *extra).await?;
        }
    }
    // With its comment deleted, it is any watcher's that next has a job for it.
    ticket.is_comment_due |= kept.is_some() && kept != ticket.comment;
    ticket.comment = kept;
    ticket.read_at = watcher.project.context.now().timestamp();
    ticket.revision = reading.order.as_ref().map(|_| reading.revision);
    // Its turn to be read is also that of its pull request.
    ticket.pull.iter_mut().for_each(|pull| pull.is_settled = false);
    let applied = apply(watcher, key, &mut ticket, reading);
    if let Err(error) = applied {
        ticket.set(Standing::HandedBack, error.to_string());
    }
    watcher.put(key, ticket)
}

fn apply(watcher: &Watcher, key: &Slug, ticket: &mut Ticket, reading: Reading) -> Result<()> {
    let is_finished = matches!(ticket.standing, Standing::Merged | Standing::Landed);
    let Some(order) = reading.order else {
        // A task that comes back is asked for anew. An issue needs its label put on again.
        ticket.order.take_if(|_| ticket.issue.is_none());
        if !is_finished && ticket.standing != Standing::Withdrawn {
            ticket.set(Standing::Withdrawn, "");
        }
        return Ok(());
    };
    let is_new = ticket.order != Some(order.id);
    let refusal = match &order.obstacle {
        _ if reading.is_elsewhere => Some((Standing::Elsewhere, String::new())),
        Some(Obstacle::Unasked(why)) => Some((Standing::Refused, why.clone())),
        Some(Obstacle::EditedByStranger) if is_new => Some((
            Standing::Refused,
            format!(
                "someone without write access may have changed it since it got its label. Read it, \
             then take the label `{}` off and put it on again",
                watcher.tracker.label()
            ),
        )),
        _ => None,
    };
    if let Some((standing, reason)) = refusal {
        if (ticket.standing, &ticket.reason) != (standing, &reason) {
            ticket.set(standing, reason);
            ticket.is_comment_due |= standing == Standing::Refused
                && matches!(order.obstacle, Some(Obstacle::EditedByStranger));
        }
        ticket.order = None;
        ticket.title = subject::title_of(&reading.title);
        return Ok(());
    }
    if is_new {
        ticket.title = subject::title_of(&reading.title);
        take_order(watcher, key, ticket, order)?;
    }
    hear(watcher, ticket, &reading.replies)
}

fn take_order(watcher: &Watcher, key: &Slug, ticket: &mut Ticket, order: Order) -> Result<()> {
    let project = &watcher.project;
    let (mut record, next) = match ticket.issue {
        Some(number) => issue::find(project, number)?,
        None => (project.record(key)?, key.clone()),
    };
    // The label was put on again after that landing, so there is more to do.
    record.take_if(|it| it.progress.state == State::Done && order.at > it.progress.landed_at);
    ticket.order = Some(order.id);
    let slug = record.as_ref().map_or(next, |record| record.slug.clone());
    if ticket.mission.replace(slug.clone()).is_some_and(|earlier| earlier != slug) {
        ticket.pull = None;
        ticket.used_before = Default::default();
    }
    let known = std::mem::replace(&mut ticket.request, order.request);
    if let Some(record) = record.filter(|record| record.progress.state != State::Done) {
        let known = if known.is_empty() { record.request } else { known };
        if known != ticket.request {
            send(watcher, &slug, &format!("The request now reads:\n\n{}", ticket.request))?;
        }
    }
    watcher.wake(ticket)
}

fn hear(watcher: &Watcher, ticket: &mut Ticket, replies: &[Comment]) -> Result<()> {
    let Some(slug) = ticket.mission.clone() else { return Ok(()) };
    let heard = ticket.heard;
    for Comment { id, author, text, .. } in replies.iter().filter(|it| it.id > heard) {
        ticket.heard = ticket.heard.max(*id);
        if !text.is_empty() && !matches!(ticket.standing, Standing::Merged | Standing::Landed) {
            send(watcher, &slug, &format!("{author}, in comment {id} on the issue: {text}"))?;
            if ticket.is_idle() {
                watcher.wake(ticket)?;
            }
        }
    }
    Ok(())
}

fn send(watcher: &Watcher, slug: &Slug, text: &str) -> Result<()> {
    if !watcher.how.dry_run && !inbox::has(&watcher.project, slug, text)? {
        inbox::deliver(&watcher.project, slug, text)?;
    }
    Ok(())
}

async fn look_at_pulls(watcher: &mut Watcher, base: CommitId, occasion: Occasion) -> Result<()> {
    let keys = watcher
        .keys(|key, it| it.pull.is_some() && it.is_idle() && !watcher.running.contains_key(key));
    let Some(connection) = watcher.tracker.connection.as_ref().filter(|_| !keys.is_empty()) else {
        return Ok(());
    };
    let open = connection.forge.open_pulls().await?;
    let open: HashMap<_, _> = open.iter().map(|pull| (pull.number.0, pull.revision())).collect();
    let is_changed = |ticket: &Ticket| {
        ticket.pull.as_ref().is_some_and(|own| own.revision != open.get(&own.number.0).copied())
    };
    let tickets = keys.iter().map(|key| (key, watcher.ticket(key)));
    let (changed, mut others): (Vec<_>, Vec<_>) = tickets.partition(|(_, it)| is_changed(it));
    // A check changes no revision.
    let is_whole_pass = watcher.how.once || watcher.how.dry_run;
    others.retain(|(_, it)| {
        occasion == Occasion::Time
            && it.pull.as_ref().is_some_and(|it| is_whole_pass || !it.is_settled)
    });
    others.sort_by_key(|(_, it)| it.pull.as_ref().map(|pull| pull.looked_at));
    others.truncate(if is_whole_pass { usize::MAX } else { UNSETTLED_PULLS });
    for (key, mut ticket) in changed.into_iter().chain(others) {
        let looked = pulls::look(watcher, &mut ticket).await;
        or_warn(watcher, key, looked)?;
        watcher.put(key, ticket)?;
    }

    for key in keys.iter().filter(|_| !watcher.how.dry_run).collect::<Vec<_>>() {
        let mut ticket = watcher.ticket(key);
        let own = ticket.pull.as_mut().filter(|it| it.awaits_person && it.base != base);
        if let (Standing::Waits, Some(own)) = (ticket.standing, own) {
            own.base = base;
            ticket.standing = Standing::Ready;
            ticket.is_upkeep = true;
            watcher.put(key, ticket)?;
        }
    }
    Ok(())
}

/// A person with the repository at hand can answer, approve, land or give up a mission themselves.
fn notice_commands(watcher: &mut Watcher) -> Result<()> {
    for key in watcher.keys(|key, it| it.is_idle() && !watcher.running.contains_key(key)) {
        let mut ticket = watcher.ticket(&key);
        let Some(slug) = ticket.mission.clone() else { continue };
        let records = watcher.digest_of_records(&slug);
        if records == ticket.records || watcher.project.records_of(&slug).is_claimed() {
            continue;
        }
        ticket.records = records;
        match watcher.project.record(&slug) {
            Ok(Some(record)) if record.progress.state == State::Done => {
                ticket.set(Standing::Merged, "")
            }
            _ if ticket.standing == Standing::Withdrawn => {}
            Ok(None) => {
                ticket.set(Standing::HandedBack, "a person gave its mission up");
                ticket.pull = None;
            }
            _ => watcher.wake(&mut ticket)?,
        }
        watcher.put(&key, ticket)?;
    }
    Ok(())
}

/// What is wrong with one issue must not hold the others up. A forge that is down ends the poll.
pub(super) fn or_warn<T>(watcher: &Watcher, key: &Slug, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Forge(error)) if !error.may_pass() => {
            watcher.project.context.warn_once(&format!("{key}: {error}"));
            Ok(None)
        }
        result => result.map(Some),
    }
}

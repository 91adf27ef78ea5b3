//! One call of an agent: what it is told, where it starts from, and what is kept of it.

use px_agents::store;
use px_agents::{Agent, Reply, Step};
use px_git::{Checkout, CommitId, Pick, Repo, TreeId};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::briefing;
use super::fix_round::make_fix_round;
use crate::ledger::{Ledger, Progress, Thread};
use crate::model::check::has_open_conflict;
use crate::model::{
    AgentStep, Assignment, Attention, Error, Event, Objection, Result, StartingPoint, Work,
};
use crate::workspace::{Workspace, Workspaces, saved_work};

/// How often an agent is started again because `git gc` pruned what it was committing.
const RESTARTS_AFTER_GC: u32 = 3;

/// How much of an author's reply the next reviewer gets.
const REPLY_BYTES: usize = 2 << 10;

/// Runs a read-only step, and reads its answer.
pub(crate) async fn ask<T: DeserializeOwned + JsonSchema>(
    workspace: &dyn Workspace,
    mut step: AgentStep,
) -> Result<(T, Reply)> {
    let kind = step.task.step;
    step.task = step.task.expecting::<T>();
    let reply = workspace.run_agent(step, &|_| Ok(())).await?;
    let answer = reply.answer().map_err(|problem| px_agents::Error::Unreadable {
        agent: reply.conversation.agent.clone(),
        step: kind,
        problem: problem.to_string(),
    })?;
    Ok((answer, reply))
}

/// Runs a step that writes, unless it has finished and nothing has been objected to or said since.
/// A message that comes meanwhile gets another turn at once, before any gate or review is paid for.
pub(crate) async fn write(
    workspaces: &Workspaces,
    ledger: &Ledger,
    assignment: Assignment,
) -> Result<Work> {
    loop {
        let work = match assignment.clone() {
            Assignment::InWorktree(step, checkout, base) => {
                in_worktree(workspaces, ledger, step, &checkout, base).await?
            }
            Assignment::InThrowaway(step, start) => {
                in_throwaway(workspaces, ledger, step, &start).await?
            }
        };
        if ledger.thread(work.step).heard >= ledger.messages()?.len() {
            return Ok(work);
        }
    }
}

async fn in_worktree(
    workspaces: &Workspaces,
    ledger: &Ledger,
    step: AgentStep,
    checkout: &Checkout,
    base: CommitId,
) -> Result<Work> {
    let kind = step.task.step;
    let workspace = workspaces.existing(checkout);
    if let Some(work) = finished(ledger, kind, &ledger.thread(kind), None)? {
        return Ok(work);
    }
    let mut restarts = 0;
    loop {
        let outcome = run(&*workspace, ledger, step.clone(), &ledger.thread(kind)).await;
        let was_broken = workspaces.repo.has_seen_gc()
            && checkout.is_intact()
            && checkout.repair_after_gc(base, &workspaces.clock.now())?;
        match outcome {
            Err(Error::Agent(px_agents::Error::Failed { .. }))
                if was_broken && restarts < RESTARTS_AFTER_GC =>
            {
                restarts += 1;
            }
            outcome => return finish(ledger, kind, outcome?, None),
        }
    }
}

async fn in_throwaway(
    workspaces: &Workspaces,
    ledger: &Ledger,
    step: AgentStep,
    start: &StartingPoint,
) -> Result<Work> {
    let repo = &workspaces.repo;
    let kind = step.task.step;
    let name = ledger.ref_for(kind.as_str());
    let mut thread = ledger.thread(kind);
    if thread.progress == Progress::Started {
        // A process that was killed has left the work in its checkout.
        workspaces.scratch.sweep();
    }
    let mut saved = None;
    if thread.progress != Progress::NotStarted {
        saved = saved_on(repo, &name, start.base)?.filter(|_| thread.source == start.source);
        if saved.is_none() {
            thread = Thread::default();
        }
    }
    if let Some(work) = finished(ledger, kind, &thread, saved)? {
        return Ok(work);
    }
    if thread.progress == Progress::Started {
        workspaces.observer.emit(Event::Resuming { step: kind });
    }
    if start.rolls_back && !thread.objections.is_empty() && thread.progress != Progress::Started {
        saved = None;
        let detail = "that attempt was rolled back, so make the whole change again";
        thread.objections.push(Objection::check("rollback", detail));
    }

    let workspace = workspaces.for_building(start.base).await?;
    let loaded = load(&*workspace, repo, start, saved)?;
    workspace.track_edits(&name, start.base, loaded)?;
    thread.source = start.source;
    let outcome = run(&*workspace, ledger, step, &thread).await;
    let tree = workspace.save_edits(&name)?;
    if outcome.is_err() && tree != loaded {
        let patch = repo.patch(repo.tree_of(start.base)?, tree)?;
        store::write(&start.patches.join("unfinished.patch"), &patch)?;
    }
    finish(ledger, kind, outcome?, Some(tree))
}

/// The saved work, carried onto `base` if that has moved. Work that conflicts with it is of no use.
fn saved_on(repo: &Repo, name: &str, base: CommitId) -> Result<Option<TreeId>> {
    let Some(saved) = saved_work::read(repo, name)? else { return Ok(None) };
    Ok(match repo.merge_trees(repo.tree_of(saved.base)?, repo.tree_of(base)?, saved.tree)? {
        Pick::Clean(tree) => Some(tree),
        Pick::Conflict(_) => None,
    })
}

/// Puts the `saved` files in place, or else those of `start`, and gives their tree.
pub(crate) fn load(
    workspace: &dyn Workspace,
    repo: &Repo,
    start: &StartingPoint,
    saved: Option<TreeId>,
) -> Result<TreeId> {
    let files = match (saved, start.files.clone()) {
        (None, None) => return Ok(repo.tree_of(start.base)?),
        (None, Some(files)) => files,
        (Some(tree), Some(Pick::Conflict(mut conflict))) => {
            // What is still to be resolved shows as such in `git status`.
            let mut open = Vec::new();
            for file in conflict.files {
                if has_open_conflict(repo, repo.entry(tree, &file.path)?)? {
                    open.push(file);
                }
            }
            conflict.files = open;
            conflict.tree = tree;
            Pick::Conflict(conflict)
        }
        (Some(tree), _) => Pick::Clean(tree),
    };
    workspace.load(&files)?;
    Ok(match files {
        Pick::Clean(tree) => tree,
        Pick::Conflict(conflict) => conflict.tree,
    })
}

/// Also gives how many messages from people the agent was given.
async fn run(
    workspace: &dyn Workspace,
    ledger: &Ledger,
    mut step: AgentStep,
    thread: &Thread,
) -> Result<(Reply, usize)> {
    let task = &mut step.task;
    task.failed_fix_rounds = thread.refusals.saturating_sub(1);
    if !thread.objections.is_empty() {
        make_fix_round(task, &thread.objections, thread.conversation.clone())?;
    }
    let messages = ledger.messages()?;
    task.prompt += &briefing::messages(&ledger.history(), &messages, 0)?;
    let unread = briefing::messages(&ledger.history(), &messages, thread.heard)?;
    if let Some(conversation) = thread.conversation.clone().filter(|_| !unread.is_empty()) {
        task.follow_up.get_or_insert((conversation, String::new())).1 += &unread;
    }
    if thread.progress == Progress::Started {
        let note = include_str!("../../prompts/resume.md");
        task.prompt = format!("{}\n{note}", task.prompt);
        task.follow_up.iter_mut().for_each(|(_, text)| *text = format!("{text}\n{note}"));
    }
    let kind = task.step;
    let started = Thread { progress: Progress::Started, ..thread.clone() };
    let record = |agent: &Agent| {
        ledger.add_authors(std::slice::from_ref(agent.family()))?;
        ledger.update(|history| drop(history.steps.insert(kind, started.clone())))
    };
    Ok((workspace.run_agent(step, &record).await?, messages.len()))
}

fn finish(
    ledger: &Ledger,
    step: Step,
    (reply, heard): (Reply, usize),
    tree: Option<TreeId>,
) -> Result<Work> {
    let Reply { conversation, text, .. } = reply;
    let attention = Attention::in_reply(step, &text);
    let work = Work { tree, agent: conversation.agent.clone(), step, reply: text.clone() };
    ledger.update(|history| {
        history.is_waiting = attention.is_some();
        let thread = history.steps.entry(step).or_default();
        thread.conversation = Some(conversation);
        thread.heard = heard;
        if let Some(attention) = attention.clone() {
            // The step stays begun, with all that it has to mend.
            return history.asked.push((heard, attention));
        }
        history.fix_rounds += u32::from(!thread.objections.is_empty());
        if let Some(review) = history.reviews.last_mut().filter(|review| !review.approved) {
            let reply = px_agents::text::ending(text.trim(), REPLY_BYTES);
            review.reply = Some(reply.to_owned()).filter(|reply| !reply.is_empty());
        }
        thread.objections.clear();
        thread.progress = Progress::Finished { reply: text };
    })?;
    // A message that came meanwhile may be the answer.
    let is_unanswered = ledger.messages()?.len() == heard;
    attention.filter(|_| is_unanswered).map_or(Ok(work), |it| Err(Error::NeedsPerson(it)))
}

/// The work of a step that needs no further run.
fn finished(
    ledger: &Ledger,
    step: Step,
    thread: &Thread,
    tree: Option<TreeId>,
) -> Result<Option<Work>> {
    let (Progress::Finished { reply }, Some(conversation)) =
        (thread.progress.clone(), &thread.conversation)
    else {
        return Ok(None);
    };
    let is_done = thread.objections.is_empty() && thread.heard >= ledger.messages()?.len();
    Ok(is_done.then(|| Work { tree, agent: conversation.agent.clone(), step, reply }))
}

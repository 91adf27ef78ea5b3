//! One commit in a run that a person attends: they may break off, try again, or mend it by hand.

use px_agents::Step;
use px_git::{Pick, TreeId};

use super::carry::{Carried, Carry};
use super::folder::Files;
use super::proposal::{Attempt, Maker};
use super::steering::Order;
use super::{Decided, Decision, Method, Steering, settle};
use crate::{Choice, Question, Result};

pub(super) async fn attended(
    carry: &mut Carry<'_>,
    steering: &Steering,
    pick: &Pick,
) -> Result<Carried> {
    let untried = carry.decided.clone();
    let mut choice = Choice::Retry;
    loop {
        let edited = match choice {
            Choice::Skip => {
                carry.decided = Decided::skipped(carry.source);
                return Ok(Carried::Nothing);
            }
            Choice::Retry => {
                carry.decided = untried.clone();
                carry.begin();
                None
            }
            Choice::Fix => match offer_checkout(carry, pick).await? {
                Some(edited) => Some(edited),
                None => {
                    choice = ask_about_failure(carry).await?;
                    continue;
                }
            },
            _ => return Ok(Carried::Nothing),
        };
        let commit = carry.source.commit.id;
        let work = async {
            match edited {
                Some((files, tree)) => judge_edit(carry, files, tree).await,
                None => settle::settle(carry, pick).await,
            }
        };
        // Dropping the work ends its agent or gate, and nothing lands before it is over.
        let outcome = tokio::select! {
            biased;
            order = steering.order_for(commit) => Err(order),
            outcome = work => Ok(outcome),
        };
        choice = match outcome {
            Err(Order::Skip) => Choice::Skip,
            Err(Order::Retry) => Choice::Retry,
            Ok(outcome) => {
                let carried = carry.or_failed(outcome)?;
                if carry.decided.decision != Decision::Failed || carry.plan.options.dry_run {
                    return Ok(carried);
                }
                ask_about_failure(carry).await?
            }
        };
        carry.ledger.start_over(Step::Apply)?;
    }
}

async fn ask_about_failure(carry: &Carry<'_>) -> Result<Choice> {
    carry.plan.context.choose(&Question::Failed(Box::new(carry.decided.clone()))).await
}

/// Lets the person edit the last candidate, or else the pick. Gives what they want judged.
async fn offer_checkout(carry: &mut Carry<'_>, pick: &Pick) -> Result<Option<(Files, TreeId)>> {
    let repo = &carry.plan.repo;
    let files = carry.files.next_attempt()?;
    let start = carry.starting_point(pick, &files);
    let change = carry.change_loop.open(carry.ledger);
    let edit = change.edit_by_hand(&start, carry.last_tree).await?;
    let base = repo.tree_of(carry.tip)?;
    let lent = edit.loaded();
    let changed = repo.changes(base, lent)?.into_iter().filter(|change| change.new.is_some());
    let question = Question::Mend {
        commit: carry.source.commit.id,
        checkout: edit.path().to_owned(),
        files: match carry.decided.conflicts.is_empty() {
            true => changed.map(|change| change.path).collect(),
            false => carry.decided.conflicts.clone(),
        },
    };
    let choice = carry.plan.context.choose(&question).await;
    // Whatever they answer, their edits outlive the checkout.
    let tree = edit.finish()?;
    if tree != lent {
        files.write("by-hand.patch", repo.patch(base, tree)?)?;
        carry.last_tree = Some(tree);
    }
    Ok((choice? == Choice::Yes).then_some((files, tree)))
}

async fn judge_edit(carry: &mut Carry<'_>, files: Files, tree: TreeId) -> Result<Carried> {
    let ended = Attempt::new(carry, &files, Maker::Person(tree)).pass().await?;
    Ok(carry.conclude(ended, Method::Hand).unwrap_or(Carried::Nothing))
}

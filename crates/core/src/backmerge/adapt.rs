//! Where git's pick will not do: an agent analyses the target, and then applies the change.

use px_agents::{AgentName, Step};
use px_git::{Pick, Presence};
use px_review::{Answer, Assignment, Unconfirmed, Waiver};

use super::brief::{Analysis, Status};
use super::carry::{Carried, Carry};
use super::folder::Files;
use super::proposal::{Attempt, Maker};
use super::{Decision, Method, Reason, brief, proposal};
use crate::{Error, Result};

pub(super) async fn adapt(carry: &mut Carry<'_>, pick: &Pick, obstacle: &str) -> Result<Carried> {
    let plan = carry.plan;
    let change_loop = carry.change_loop;
    let mut files = carry.files.next_attempt()?;
    let step = carry.step(Step::Analyze, brief::analyze_prompt(carry, obstacle)?, &files);
    let Answer { value: analysis, reply, .. } =
        change_loop.ask::<Analysis>(carry.tip, None, step).await?;
    let analyst = reply.conversation.agent;
    carry.decided.agent = Some(analyst.clone());
    files.write_json("analysis.json", &analysis)?;
    if matches!(analysis.status, Status::Present | Status::NotApplicable) {
        judge_claim(carry, &analyst, analysis, &files).await?;
        return Ok(Carried::Nothing);
    }
    if plan.options.dry_run {
        return carry
            .pretend(Method::Agent, if let Pick::Clean(tree) = pick { Some(*tree) } else { None });
    }

    let prompt = brief::apply_prompt(carry, obstacle, &analysis)?;
    let mut earlier = String::new();
    for number in 1..=plan.options.max_attempts.unwrap_or(plan.config.max_attempts) {
        if number > 1 {
            carry.ledger.start_over(Step::Apply)?;
            files = carry.files.next_attempt()?;
            files.write_json("analysis.json", &analysis)?;
        }
        let step = carry.step(Step::Apply, format!("{prompt}{earlier}"), &files);
        let assignment = Assignment::InThrowaway(step, carry.starting_point(pick, &files));
        let mut attempt = Attempt::new(carry, &files, Maker::Agent(Box::new(assignment)));
        let ended = attempt.pass().await;
        carry.decided.warnings = attempt.account.warnings;
        carry.decided.agent = carry.ledger.history().agent(Step::Apply).cloned();
        match ended {
            Ok(ended) => {
                let objections = proposal::objections_of(&ended)?;
                earlier = format!(
                    "\n# An earlier attempt was given up\n\nIts author was told:\n\n{objections}"
                );
                if let Some(carried) = carry.conclude(ended, Method::Agent) {
                    return Ok(carried);
                }
            }
            // Another attempt can mend a crash of the author, and not a reviewer's failure.
            Err(Error::Agent(error @ px_agents::Error::Failed { step: Step::Apply, .. })) => {
                carry.fail(Reason::AgentFailed, error.to_string());
            }
            Err(error) => return Err(error),
        }
    }
    Ok(Carried::Nothing)
}

/// An analysis that finds the change present or needless would drop the commit, so its word is not enough.
async fn judge_claim(
    carry: &mut Carry<'_>,
    analyst: &AgentName,
    Analysis { status, reason }: Analysis,
    files: &Files,
) -> Result<()> {
    let (claim, finding, decision, grounds) = match status {
        Status::NotApplicable => (
            "This branch does not need the commit, because it lacks what the commit mends or builds on.",
            "not applicable",
            Decision::Skip,
            Reason::NotApplicable,
        ),
        _ => (
            "This branch already has the commit's whole effect.",
            "present",
            Decision::AlreadyApplied,
            Reason::Analysis,
        ),
    };
    let claim = format!("{claim} {}", reason.as_deref().unwrap_or_default());
    let doubt = if let Presence::Present { evidence, .. } = carry.source.presence {
        carry.ledger.waive(Waiver::Evidence { claim, evidence: evidence.to_string() })?;
        None
    } else if carry.plan.options.no_review {
        Some("--no-review leaves no second agent to confirm that".to_owned())
    } else {
        let mut request = proposal::review_request(carry, files);
        request.brief = brief::commit_brief(carry)?;
        let confirmed = carry
            .change_loop
            .open(carry.ledger)
            .confirm(carry.tip, &claim, analyst, &request)
            .await?;
        let (review, doubt) = match confirmed {
            Ok(review) => (Some(review), None),
            Err(Unconfirmed::Rejected(review)) => {
                let doubt = format!("{} disagrees", review.reviewer);
                (Some(review), Some(doubt))
            }
            Err(_) => (None, Some("no second agent is there to confirm that".to_owned())),
        };
        review.iter().try_for_each(|review| files.write_json("review-result.json", review))?;
        carry.decided.review = review;
        doubt
    };
    match doubt {
        Some(doubt) => {
            let commit = carry.source.commit.id.short();
            let detail =
                format!("{analyst} finds it {finding}, and {doubt}; --skip {commit} leaves it out");
            carry.fail(Reason::Unconfirmed, detail);
        }
        None => {
            carry.decided = carry.decided.clone().because(decision, grounds, reason);
            carry.decided.prerequisites.clear();
            carry.decided.prerequisites_price = None;
        }
    }
    Ok(())
}

//! Asking another agent to judge a candidate.

use px_agents::{AgentName, Reply};
use px_git::files_of;
use serde_json::json;

use crate::agent::step;
use crate::model::prompt::render;
use crate::model::{Candidate, Event, GateRun, Result, Review, ReviewRequest, Verdict};
use crate::workspace::Workspaces;

/// How much of a diff is pasted into the prompt.
pub(crate) const DIFF_BYTES: usize = 400 << 10;

/// A candidate that is to be reviewed, and all that its reviewers are told.
#[derive(Clone, Copy)]
pub(crate) struct UnderReview<'a> {
    pub(crate) candidate: &'a Candidate,
    pub(crate) gates: &'a [GateRun],
    pub(crate) request: &'a ReviewRequest,
}

/// One reviewer: its role, its agent, and what only its prompt has.
pub(crate) struct ReviewerCall<'a> {
    pub(crate) role: &'a str,
    pub(crate) agent: Option<AgentName>,
    pub(crate) values: serde_json::Value,
}

/// The review of a single agent.
pub(crate) async fn review(workspaces: &Workspaces, subject: UnderReview<'_>) -> Result<Review> {
    let UnderReview { candidate, request, .. } = subject;
    let patch = workspaces.repo.readable_patch(candidate.base_tree, candidate.tree)?;
    let mut files: Vec<_> = files_of(&patch).collect();
    // The work comes before px's records of it.
    let records: Vec<_> =
        request.path_vars.iter().map(|(_, it)| format!("diff --git a/{it}/")).collect();
    files.sort_by_key(|file| records.iter().any(|header| file.starts_with(header)));
    let patch = files.concat();
    let (diff, omitted) = fit(&patch);
    if !omitted.is_empty() {
        workspaces.observer.emit(Event::DiffNotPasted { files: omitted.len() });
    }
    let call = ReviewerCall {
        role: "general",
        agent: request.pinned.clone(),
        values: json!({"diff": diff, "omitted": omitted.join("\n")}),
    };
    let (verdict, reply) = ask(workspaces, subject, call).await?;
    Ok(Review {
        reviewer: reply.conversation.agent,
        approved: verdict.approves(request.strictness),
        verdict,
        reply: px_agents::text::ending(&reply.text, 4 << 10).to_owned(),
    })
}

pub(crate) async fn ask(
    workspaces: &Workspaces,
    subject: UnderReview<'_>,
    call: ReviewerCall<'_>,
) -> Result<(Verdict, Reply)> {
    let UnderReview { candidate, gates, request } = subject;
    let ReviewerCall { role, agent, mut values } = call;
    values["brief"] = json!(request.brief.trim());
    values["gates"] = gates.iter().map(|gate| gate.command.clone()).collect();
    let mut review = request.step(role, render(include_str!("../../prompts/review.md"), values)?);
    review.task.pinned = agent;
    review.task.authors.clone_from(&candidate.authors);
    let workspace = workspaces.for_reviewing(candidate.base, candidate.commit).await?;
    step::ask(&*workspace, review).await
}

/// The files of a patch that fit the prompt, whole, and the header lines of the others.
fn fit(patch: &str) -> (String, Vec<&str>) {
    let mut pasted = String::new();
    let mut omitted = Vec::new();
    for file in files_of(patch) {
        if pasted.len() + file.len() <= DIFF_BYTES {
            pasted.push_str(file);
        } else {
            omitted.extend(file.lines().next());
        }
    }
    (pasted, omitted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_file_is_named_and_the_others_are_pasted_whole() {
        let small = "diff --git a/s b/s\n+s\n";
        let patch = format!("diff --git a/l b/l\n{}{small}", "+l\n".repeat(DIFF_BYTES));
        assert_eq!(fit(&patch), (small.to_owned(), vec!["diff --git a/l b/l"]));
    }
}

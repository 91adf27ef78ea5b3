//! Several reviewers at once, each with a role, and one report.

mod merge;
mod parts;

use futures_util::future::join_all;
use px_agents::{AgentName, Step};
use px_git::RepoPath;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::merge::{FindingId, Location, PanelFinding};
use super::reviewer;
use super::reviewer::{ReviewerCall, UnderReview};
use crate::model::{Decision, Error, Finding, Panel, Result, Review, Role, Verdict, Waived};
use crate::workspace::Workspaces;

/// What a panel found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PanelReport {
    /// The findings, the most severe first.
    pub findings: Vec<PanelFinding>,
    /// How each role fared.
    pub reviewers: Vec<Reviewer>,
    /// Lock files and generated files, which were named to the reviewers and not pasted.
    pub not_pasted: Vec<RepoPath>,
    /// Those that every role gave.
    #[serde(skip)]
    waivers: Vec<Waived>,
}

/// How one role fared.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reviewer {
    /// The role.
    pub role: String,
    /// The agent that last answered for it.
    pub agent: Option<AgentName>,
    /// Whether it rejected the change.
    pub rejects: bool,
    /// Why it did not finish, if it did not.
    pub failure: Option<String>,
}

/// What one role found, up to the error that stopped it.
struct RoleResult {
    reviewer: Reviewer,
    findings: Vec<Finding>,
    waivers: Vec<Waived>,
    error: Option<Error>,
}

/// Has every role review side by side. Gives the report, and the errors of the roles that did not
/// finish; what those found before that is in the report.
pub(crate) async fn report(
    workspaces: &Workspaces,
    subject: UnderReview<'_>,
    panel: &Panel,
) -> Result<(PanelReport, Vec<Error>)> {
    let UnderReview { candidate, request, .. } = subject;
    let (parts, not_pasted) = parts::of(&workspaces.repo, candidate)?;
    if workspaces.delegation.is_some() {
        let task = request.step("general", String::new()).task;
        workspaces.for_reading(candidate.commit)?.wait_for_agent(&task).await?;
    }
    let agents =
        workspaces.launcher()?.spread(Step::Review, request.pinned.as_ref(), &candidate.authors)?;
    let listed = not_pasted.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
    let review_as = async |(index, role): (usize, &Role)| {
        let mut reviewer =
            Reviewer { role: role.name.clone(), agent: None, rejects: false, failure: None };
        let mut findings = Vec::new();
        let mut waivers = Vec::new();
        for (number, part) in (1..).zip(&parts) {
            let values = json!({
                "diff": part, "generated": listed, "focus": role.focus.trim(), "rules": panel.rules,
                "part": (parts.len() > 1).then(|| format!("{number} of {}", parts.len())),
            });
            let agent = index.checked_rem(agents.len()).map(|turn| agents[turn].clone());
            let call = ReviewerCall { role: &role.name, agent, values };
            match reviewer::ask(workspaces, subject, call).await {
                Ok((verdict, reply)) => {
                    reviewer.agent = Some(reply.conversation.agent);
                    reviewer.rejects |= verdict.verdict == Decision::Reject;
                    findings.extend(verdict.findings);
                    waivers.extend(verdict.waivers);
                }
                Err(error) => {
                    reviewer.failure = Some(error.to_string());
                    return RoleResult { reviewer, findings, waivers, error: Some(error) };
                }
            }
        }
        RoleResult { reviewer, findings, waivers, error: None }
    };

    let mut reviewers = Vec::new();
    let mut raised = Vec::new();
    let mut errors = Vec::new();
    let mut agreed: Option<Vec<Waived>> = None;
    for result in join_all(panel.roles.iter().enumerate().map(review_as)).await {
        let RoleResult { reviewer, findings, waivers, error } = result;
        raised.extend(findings.into_iter().map(|finding| (reviewer.role.clone(), finding)));
        reviewers.push(reviewer);
        let agreed = agreed.get_or_insert_with(|| waivers.clone());
        agreed.retain(|waiver| waivers.iter().any(|it| it.finding == waiver.finding));
        errors.extend(error);
    }
    if errors.iter().any(|error| matches!(error, Error::Agent(px_agents::Error::Cancelled))) {
        return Err(px_agents::Error::Cancelled.into());
    }
    let findings = merge::merge(&workspaces.repo, candidate, raised)?;
    Ok((
        PanelReport { findings, reviewers, not_pasted, waivers: agreed.unwrap_or_default() },
        errors,
    ))
}

/// The panel in place of one reviewer. It approves only if every role does.
pub(crate) async fn review(
    workspaces: &Workspaces,
    subject: UnderReview<'_>,
    panel: &Panel,
) -> Result<Review> {
    let (report, errors) = report(workspaces, subject, panel).await?;
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    let rejecting: Vec<_> =
        report.reviewers.iter().filter(|r| r.rejects).map(|r| r.role.as_str()).collect();
    let verdict = Verdict {
        verdict: if rejecting.is_empty() { Decision::Approve } else { Decision::Reject },
        summary: None,
        findings: report.findings.iter().map(PanelFinding::tagged).collect(),
        waivers: report.waivers.clone(),
    };
    Ok(Review {
        reviewer: name_of(report.reviewers.iter().filter_map(|it| it.agent.as_ref())),
        approved: !report.reviewers.is_empty() && verdict.approves(subject.request.strictness),
        reply: format!("rejected by: {}", rejecting.join(", ")),
        verdict,
    })
}

/// What stands for several agents where one reviewer is named.
pub(crate) fn name_of<'a>(agents: impl Iterator<Item = &'a AgentName>) -> AgentName {
    let names: std::collections::BTreeSet<_> = agents.map(AgentName::as_str).collect();
    Vec::from_iter(names).join("+").as_str().into()
}

//! Getting an answer to each finding of a proof: first from the author, then a waiver that names it.

use px_agents::Step;
use serde_json::json;

use crate::checks::Policy;
use crate::ledger::{Ledger, Progress, Proven};
use crate::model::{Candidate, Objection, Proof, ProofFinding, Result, Review, Waivers, render};
use crate::workspace::Workspaces;

/// How much of the author's reply the reviewer gets, and of the findings' details anyone.
const REPLY_BYTES: usize = 4 << 10;
const DETAILS_BYTES: usize = 48 << 10;

fn terms(workspaces: &Workspaces, policy: &Policy) -> u64 {
    let commands: Vec<_> = policy.gates.all().iter().map(|gate| &gate.command).collect();
    px_agents::digest((commands, &workspaces.census.junit, policy.tries_hunks))
}

fn of_same_change(
    workspaces: &Workspaces,
    ledger: &Ledger,
    candidate: &Candidate,
    policy: &Policy,
) -> Option<Proven> {
    let is_same = |it: &Proven| {
        candidate.repeats(&workspaces.repo, (it.base_tree, it.tree), &policy.own_files)
    };
    ledger.history().proven.filter(is_same)
}

/// Whether the ledger has the proof of `candidate`. With `on_any_base`, that may have moved since.
pub(super) fn is_proven(
    workspaces: &Workspaces,
    ledger: &Ledger,
    (candidate, policy): (&Candidate, &Policy),
    on_any_base: bool,
) -> bool {
    of_same_change(workspaces, ledger, candidate, policy).is_some_and(|it| {
        it.terms == terms(workspaces, policy)
            && (on_any_base || it.base_tree == candidate.base_tree)
    })
}

/// Waivers last for as long as the change is the same.
pub(super) fn keep(
    workspaces: &Workspaces,
    ledger: &Ledger,
    (candidate, policy): (&Candidate, &Policy),
    mut proof: Proof,
) -> Result<()> {
    let earlier = of_same_change(workspaces, ledger, candidate, policy).map(|it| it.proof.findings);
    for finding in &mut proof.findings {
        let same = earlier.iter().flatten().find(|it| it.id == finding.id);
        finding.waiver = same.and_then(|it| it.waiver.clone());
    }
    ledger.hold("proven", candidate.commit)?;
    let Candidate { base_tree, tree, .. } = *candidate;
    let proven = Proven { base_tree, tree, terms: terms(workspaces, policy), proof };
    Ok(ledger.update(|history| history.proven = Some(proven))?)
}

/// Those of the latest proof that have no waiver which counts.
pub(super) fn open(ledger: &Ledger, waivers: Waivers) -> Vec<ProofFinding> {
    let findings = ledger.history().proven.into_iter().flat_map(|it| it.proof.findings);
    findings.filter(|finding| finding.is_open(waivers)).collect()
}

/// What the author is told, unless it has heard of all of `open`.
pub(super) fn for_the_author(ledger: &Ledger, open: &[ProofFinding]) -> Result<Option<Objection>> {
    let mut is_news = false;
    ledger.update(|history| {
        open.iter().for_each(|finding| is_news |= history.findings_told.insert(finding.id.clone()));
    })?;
    Ok(is_news.then(|| objection("tests of the base no longer hold", open)))
}

/// What the author is told of those that a review has left open.
pub(super) fn not_waived(open: &[ProofFinding]) -> Objection {
    objection("no reviewer has waived these findings", open)
}

fn objection(what: &str, open: &[ProofFinding]) -> Objection {
    let detail =
        format!("{what}:{}\n\n{}", px_agents::text::bullets(open), details(open).join("\n\n"));
    Objection::check(Objection::PROOF, detail)
}

/// The section of the reviewer's prompt. `step` is that of the author.
pub(super) fn for_the_reviewer(
    ledger: &Ledger,
    step: Option<Step>,
    waivers: Waivers,
) -> Result<String> {
    let Some(proof) = ledger.history().proven.map(|it| it.proof) else { return Ok(String::new()) };
    let reply = match step.map(|step| ledger.thread(step).progress) {
        Some(Progress::Finished { reply }) => {
            px_agents::text::ending(reply.trim(), REPLY_BYTES).to_owned()
        }
        _ => String::new(),
    };
    let values = json!({
        "overview": proof.overview().join("\n"),
        "findings": details(&open(ledger, waivers)),
        "reply": reply,
        "may_waive": waivers == Waivers::Reviewer,
    });
    Ok(format!("\n{}", render(include_str!("../../prompts/proof.md"), values)?))
}

/// A waiver counts only in an approval, and only with a reason.
pub(super) fn take_waivers(ledger: &Ledger, review: &Review) -> Result<()> {
    let waivers =
        review.verdict.waivers.iter().filter(|it| review.approved && !it.reason.trim().is_empty());
    for waiver in waivers {
        ledger.waive_finding(&waiver.finding, Some(&review.reviewer), &waiver.reason)?;
    }
    Ok(())
}

fn details(findings: &[ProofFinding]) -> Vec<String> {
    let room = (DETAILS_BYTES / findings.len().max(1)).max(400);
    let detail = |ProofFinding { id, detail, .. }: &ProofFinding| {
        format!("{id}: {}", &detail[..detail.floor_char_boundary(room)])
    };
    findings.iter().map(detail).collect()
}

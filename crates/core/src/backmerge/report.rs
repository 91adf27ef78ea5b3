//! `report.md`, and the body of a pull request.

use std::fmt::Write;

use px_agents::text::{headline, printable};
use px_forge::markdown;
use px_git::Commit;

use super::planned::Planned;
use super::{Decided, Decision, Summary, phrases};

pub(super) fn markdown(plan: &Planned, summary: &Summary) -> String {
    heading(plan, summary) + &table(&summary.decisions) + &notes(summary, &summary.decisions)
}

fn heading(plan: &Planned, summary: &Summary) -> String {
    let source = text(&plan.source_ref);
    let target = text(&plan.target_ref);
    let mut report = format!("# Backmerge of {source} for {target}\n\n{summary}.\n\n");
    if plan.gates().next().is_none() {
        report.push_str("No gate was set, so nothing was built or tested.\n\n");
    }
    if summary.usage.tokens() > 0 {
        let tokens = summary.usage.tokens();
        let cost = match summary.usage.cost_usd {
            0.0 => "did not say what they cost".into(),
            dollars => format!("${dollars:.2}"),
        };
        let _ = write!(report, "The agents reported {tokens} tokens and {cost}.\n\n");
    }
    report
}

/// The parts that matter most come first, since a long body is cut. `commits` are all that the work
/// branch adds, in this run or earlier ones.
pub(super) fn for_a_pull_request(plan: &Planned, summary: &Summary, commits: &[Commit]) -> String {
    let mut body = heading(plan, summary);
    let mut worked_on = summary.decisions.clone();
    worked_on.retain(|it| {
        matches!(it.decision, Decision::Applied | Decision::Failed) || !it.left_out.is_empty()
    });
    body += &notes(summary, &worked_on);
    body.push_str("\n## Commits\n\n");
    for commit in commits {
        let message = commit.text();
        let note = message.rsplit("\n\n").find(|paragraph| paragraph.starts_with(phrases::ADAPTED));
        body += &markdown::code(&format!(
            "{} {}\n{}",
            commit.id.short(),
            commit.subject(),
            note.unwrap_or_default()
        ));
    }
    body + "\n## The last run\n\n" + &table(&worked_on)
}

fn table(decisions: &[Decided]) -> String {
    let mut table = String::from(
        "| Commit | Subject | Decision | Evidence | Reviewer | Gates | Proof | Tokens |\n",
    );
    table.push_str("|---|---|---|---|---|---|---|---|\n");
    for decided in decisions {
        let _ = writeln!(table, "| {} |", row(decided).map(|cell| text(&cell)).join(" | "));
    }
    table
}

fn notes(summary: &Summary, decisions: &[Decided]) -> String {
    let mut notes = summary.warnings.clone();
    for decided in decisions {
        let findings = decided.review.iter().flat_map(|review| &review.verdict.findings);
        let own = decided.notes().into_iter().chain(findings.map(ToString::to_string));
        notes.extend(own.map(|note| format!("{}: {note}", decided.commit.short())));
    }
    let list: String = notes.iter().map(|note| format!("- {}\n", text(note))).collect();
    if list.is_empty() { list } else { format!("\n## Notes\n\n{list}") }
}

fn row(decided: &Decided) -> [String; 8] {
    let gates = decided.gates.iter().map(|gate| {
        format!("{} {}", headline(&gate.command, 40), if gate.passed { "passed" } else { "failed" })
    });
    let reviewer = decided.review.as_ref().map(|review| {
        format!("{} {}", review.reviewer, if review.approved { "approved" } else { "rejected" })
    });
    let proof = match &decided.proof {
        Some(proof) => proof.to_string(),
        None if decided.new_commit.is_some() => "nothing shows it: no gate ran on it alone".into(),
        None => String::new(),
    };
    [
        decided.commit.short(),
        decided.subject.clone(),
        decided.decision.to_string().replace('_', " "),
        decided.grounds(),
        reviewer.unwrap_or_default(),
        gates.collect::<Vec<_>>().join("; "),
        proof,
        decided.usage.map(|usage| usage.tokens().to_string()).unwrap_or_default(),
    ]
}

/// Keeps a subject or a finding from becoming markup, a new cell, a mention, or the close of an issue.
fn text(raw: &str) -> String {
    let mut escaped = String::with_capacity(raw.len());
    for c in printable(raw).chars() {
        match c {
            '\n' => escaped.push(' '),
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '#' => escaped.push_str("#&#8203;"),
            '@' => escaped.push_str("@&#8203;"),
            '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

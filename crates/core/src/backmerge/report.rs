//! `report.md`, to be pasted into a pull request.

use std::fmt::Write;

use px_agents::text::{headline, printable};

use super::planned::Planned;
use super::{Decided, Summary};

pub(super) fn markdown(plan: &Planned, summary: &Summary) -> String {
    let source = text(&plan.source_ref);
    let target = text(&plan.target_ref);
    let mut report = format!("# Backmerge of {source} for {target}\n\n{summary}.\n\n");
    if plan.gates().next().is_none() {
        report.push_str("No gate was set, so nothing was built or tested.\n\n");
    }
    if summary.usage.tokens() > 0 {
        let tokens = summary.usage.tokens();
        let cost = summary.usage.cost_usd;
        let _ = write!(report, "The agents reported {tokens} tokens and ${cost:.2}.\n\n");
    }
    report.push_str("| Commit | Subject | Decision | Evidence | Reviewer | Gates | Tokens |\n");
    report.push_str("|---|---|---|---|---|---|---|\n");
    for decided in &summary.decisions {
        let _ = writeln!(report, "| {} |", row(decided).map(|cell| text(&cell)).join(" | "));
    }
    let mut heading = "\n## Notes\n\n";
    for decided in &summary.decisions {
        let findings = decided.review.iter().flat_map(|review| &review.verdict.findings);
        for note in decided.notes().into_iter().chain(findings.map(ToString::to_string)) {
            let _ = writeln!(report, "{heading}- {}: {}", decided.commit.short(), text(&note));
            heading = "";
        }
    }
    report
}

fn row(decided: &Decided) -> [String; 7] {
    let gates = decided.gates.iter().map(|gate| {
        format!("{} {}", headline(&gate.command, 40), if gate.passed { "passed" } else { "failed" })
    });
    let reviewer = decided.review.as_ref().map(|review| {
        format!("{} {}", review.reviewer, if review.approved { "approved" } else { "rejected" })
    });
    [
        decided.commit.short(),
        decided.subject.clone(),
        decided.decision.to_string().replace('_', " "),
        decided.grounds(),
        reviewer.unwrap_or_default(),
        gates.collect::<Vec<_>>().join("; "),
        decided.usage.map(|usage| usage.tokens().to_string()).unwrap_or_default(),
    ]
}

/// Keeps a subject or a finding from becoming markup, a new cell or a mention of someone.
fn text(raw: &str) -> String {
    let mut escaped = String::with_capacity(raw.len());
    for c in printable(raw).chars() {
        match c {
            '\n' => escaped.push(' '),
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@&#8203;"),
            '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

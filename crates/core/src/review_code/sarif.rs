//! A report as SARIF 2.1.0, for code scanning in CI.

use px_review::{Location, PanelFinding, PanelReport, Severity};
use serde_json::{Value, json};

use crate::shared::sarif::{locations, log, message};

/// `report` as a SARIF log with one run. Each role is a rule.
pub fn sarif(report: &PanelReport) -> Value {
    let rules: Vec<_> = report.reviewers.iter().map(|reviewer| reviewer.role.clone()).collect();
    let failures = report.reviewers.iter().filter_map(|reviewer| {
        Some(format!("the {} reviewer failed: {}", reviewer.role, reviewer.failure.as_ref()?))
    });
    let results: Vec<_> = report.findings.iter().map(result).collect();
    log("px review-code", &rules, &results, &failures.collect::<Vec<_>>())
}

fn result(found: &PanelFinding) -> Value {
    let finding = &found.finding;
    let level = match finding.severity {
        Severity::Critical => "error",
        Severity::Important => "warning",
        _ => "note",
    };
    let text = finding
        .detail
        .iter()
        .fold(finding.title.clone(), |title, detail| format!("{title}: {detail}"));
    let mut result = json!({
        "ruleId": found.roles.first(),
        "level": level,
        "message": message(&text),
        "partialFingerprints": {"pxFinding/v1": found.id},
        "properties": {"severity": finding.severity, "roles": found.roles, "location": found.location},
    });
    let file = finding.file.as_deref().filter(|_| found.location != Location::NoSuchFile);
    let line = finding.line.filter(|_| file.is_some() && found.location == Location::Valid);
    result["locations"] = locations(file, line);
    result
}

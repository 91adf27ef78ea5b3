//! A report as SARIF 2.1.0, for code scanning in CI.

use px_review::{Location, PanelFinding, PanelReport, Severity};
use serde_json::{Value, json};

/// `report` as a SARIF log with one run. Each role is a rule.
pub fn sarif(report: &PanelReport) -> Value {
    let rules: Vec<_> =
        report.reviewers.iter().map(|reviewer| json!({"id": reviewer.role})).collect();
    let failures = report.reviewers.iter().filter_map(|reviewer| {
        let text = format!("the {} reviewer failed: {}", reviewer.role, reviewer.failure.as_ref()?);
        Some(json!({"level": "error", "message": message(&text)}))
    });
    let failures: Vec<_> = failures.collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "px review-code", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": failures.is_empty(), "toolExecutionNotifications": failures}],
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

/// In a SARIF message, braces make placeholders and brackets make links.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")})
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
    // GitHub refuses a whole upload if one result has no place.
    let file = finding.file.as_deref().filter(|_| found.location != Location::NoSuchFile);
    let line = finding.line.filter(|_| file.is_some() && found.location == Location::Valid);
    let place = json!({"artifactLocation": {"uri": uri(file.unwrap_or("."))}, "region": {"startLine": line.unwrap_or(1)}});
    result["locations"] = json!([{"physicalLocation": place}]);
    result
}

fn uri(path: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(path, RESERVED).to_string()
}

//! The parts of SARIF 2.1.0 that px writes, for code scanning in CI.

use serde_json::{Value, json};

/// A log with one run of `tool`. `failures` say what kept that from finishing.
pub(crate) fn log(tool: &str, rules: &[String], results: &[Value], failures: &[String]) -> Value {
    let rules: Vec<_> = rules.iter().map(|id| json!({"id": id})).collect();
    let failures: Vec<_> =
        failures.iter().map(|it| json!({"level": "error", "message": message(it)})).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": tool, "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": failures.is_empty(), "toolExecutionNotifications": failures}],
            "results": results,
        }],
    })
}

/// In a SARIF message, braces make placeholders and brackets make links.
pub(crate) fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")})
}

/// GitHub refuses a whole upload if one result has no place, so there is always one.
pub(crate) fn locations(file: Option<&str>, line: Option<u64>) -> Value {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let uri = percent_encoding::utf8_percent_encode(file.unwrap_or("."), RESERVED).to_string();
    let place =
        json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line.unwrap_or(1)}});
    json!([{"physicalLocation": place}])
}

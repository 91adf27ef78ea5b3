//! Turning gitleaks' rules into those that px looks for secrets with.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::workspace;

/// These guess from the words around a value, and would refuse much ordinary code.
const GUESSES: [&str; 4] =
    ["curl-auth-header", "curl-auth-user", "generic-api-key", "sourcegraph-access-token"];

pub(crate) fn run(gitleaks_toml: &Path) -> Result<()> {
    let file: Value = toml::from_str(&std::fs::read_to_string(gitleaks_toml)?)?;
    let mut lines = String::new();
    for rule in file["rules"].as_array().context("it has no rules")? {
        // One with a path is about a kind of file, and not a kind of token.
        if GUESSES.iter().any(|id| rule["id"] == *id) || !rule["path"].is_null() {
            continue;
        }
        let lists = rule["allowlists"].as_array().into_iter().flatten();
        let examples: Vec<_> =
            lists.filter_map(|list| list["regexes"].as_array()).flatten().collect();
        let entropy = rule["entropy"].as_f64().unwrap_or_default();
        let line = json!({"id": rule["id"], "regex": rule["regex"], "keywords": rule["keywords"], "entropy": entropy, "examples": examples});
        lines += &format!("{line}\n");
    }
    Ok(std::fs::write(workspace::root().join("crates/review/rules/secrets.jsonl"), lines)?)
}

//! The forms of well-known tokens and keys, from gitleaks. `rules/README.md` says how to renew them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

/// Manuals fill their example tokens with it.
const ALPHABET: &str = "abcdefghijklmnopqrstuvwxyz";

#[derive(Deserialize)]
struct Rule {
    id: String,
    regex: String,
    /// Only a text with one of these is searched, since compiling every rule would take a second.
    keywords: Vec<String>,
    /// The least that a secret has, in bits for each byte.
    entropy: f64,
    /// What matches one of these is an example.
    examples: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

struct Rules {
    all: Vec<Rule>,
    keywords: AhoCorasick,
    /// The rule of each keyword.
    owners: Vec<usize>,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let lines = include_str!("../../../rules/secrets.jsonl").lines();
    let all: Vec<Rule> =
        lines.map(|line| serde_json::from_str(line).expect("it is valid")).collect();
    let keywords =
        all.iter().enumerate().flat_map(|(at, rule)| rule.keywords.iter().map(move |it| (at, it)));
    let (owners, keywords): (Vec<_>, Vec<_>) = keywords.unzip();
    let mut searcher = AhoCorasick::builder();
    searcher
        .ascii_case_insensitive(true)
        .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
    let keywords = searcher.build(keywords).expect("there are few");
    Rules { all, keywords, owners }
});

fn compile(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).size_limit(64 << 20).build().ok()
}

/// Each secret in `text`, with the name of its rule.
pub(super) fn matches(text: &[u8]) -> Vec<(&[u8], &'static str)> {
    let keywords = RULES.keywords.find_overlapping_iter(text);
    let likely: BTreeSet<_> = keywords.map(|found| RULES.owners[found.pattern()]).collect();
    let mut found = Vec::new();
    for rule in likely.into_iter().map(|at| &RULES.all[at]) {
        let Some(regex) = rule.compiled.get_or_init(|| compile(&rule.regex)) else { continue };
        for groups in regex.captures_iter(text) {
            let inner = groups.iter().skip(1).flatten().max_by_key(|group| group.len());
            let secret = inner.unwrap_or(groups.get_match()).as_bytes();
            let is_example =
                || rule.examples.iter().filter_map(|it| compile(it)).any(|it| it.is_match(secret));
            let is_alphabet = secret.to_ascii_lowercase().contains_str(ALPHABET);
            if entropy(secret) > rule.entropy && !is_alphabet && !is_example() {
                found.push((secret, rule.id.as_str()));
            }
        }
    }
    found
}

fn entropy(text: &[u8]) -> f64 {
    let mut counts = HashMap::<u8, f64>::new();
    text.iter().for_each(|byte| *counts.entry(*byte).or_default() += 1.0);
    counts.values().map(|count| count / text.len() as f64).map(|share| -share * share.log2()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_compiles() {
        assert!(RULES.all.len() > 100);
        for rule in &RULES.all {
            for pattern in rule.examples.iter().chain([&rule.regex]) {
                assert!(compile(pattern).is_some(), "{}: {pattern}", rule.id);
            }
        }
    }
}

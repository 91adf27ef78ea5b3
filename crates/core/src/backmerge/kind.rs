//! What a commit's message says that it is.

use std::sync::LazyLock;

use px_git::Commit;
use regex::RegexSet;

/// The kinds that are no conventional type, each with its sign.
const SIGNS: [(&str, &str); 3] = [
    ("fixes", r"(?im)^fixes:\s*\S"),
    ("stable", r"(?im)^cc:.*\bstable\b"),
    ("cve", r"(?i)\bCVE-\d{4}-\d{4,}\b"),
];

pub(super) fn is_of(commit: &Commit, kind: &str) -> bool {
    static PATTERNS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(SIGNS.map(|(_, sign)| sign)).unwrap_or_default());
    let is_wanted = |name: &str| name.eq_ignore_ascii_case(kind.trim());
    let subject = commit.subject();
    let start = subject.split_once(':').and_then(|(start, _)| start.split(['(', '!']).next());
    start.is_some_and(is_wanted)
        || PATTERNS.matches(&commit.text()).iter().any(|sign| is_wanted(SIGNS[sign].0))
}

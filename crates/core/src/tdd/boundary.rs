//! What each phase may change.

use std::sync::LazyLock;

use px_agents::store;
use px_git::{Change, Repo, RepoPath};
use px_review::{Candidate, Check, Objection};
use regex::Regex;

use super::layout::{Layout, test_names};

/// What switches a test off, or all but one.
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"#\s*\[ignore|cfg\s*\(any\s*\(\)\)|\b(skip|skipif|xfail|skipIf|Skip|Skipf|SkipNow|xit|xtest|xdescribe)\s*\(|mark\.(skip|xfail)|\b(it|test|describe)\.(only|todo)\b|@(Disabled|Ignore)\b|collect_ignore";
    Regex::new(forms).expect("the pattern is valid")
});

pub(super) struct Boundary {
    pub(super) layout: Layout,
    /// Red writes tests and nothing else; the other phases write anything else.
    pub(super) writes_tests: bool,
}

impl Check for Boundary {
    fn inspect(
        &self,
        repo: &Repo,
        _: &Candidate,
        changes: &[Change],
    ) -> px_review::Result<Option<Objection>> {
        let mut breaches = Vec::new();
        for Change { path, old, new, .. } in changes {
            let [old, new] =
                [old, new].map(|entry| entry.map(|entry| repo.bounded_content(entry)).transpose());
            let breach = self.breach(path, old?.as_deref(), new?.as_deref());
            breaches.extend(breach.map(|breach| format!("{path}: {breach}")));
        }
        Ok((!breaches.is_empty()).then(|| Objection::check("phase-boundary", breaches.join("; "))))
    }
}

impl Boundary {
    fn breach(&self, path: &RepoPath, old: Option<&[u8]>, new: Option<&[u8]>) -> Option<String> {
        let (before, after) = match (self.layout.parts(path, old), self.layout.parts(path, new)) {
            (Ok(before), Ok(after)) => (before, after),
            (Err(why), _) | (_, Err(why)) => {
                return Some(format!(
                    "its tests cannot be told from the rest, as it does not parse ({why})"
                ));
            }
        };
        // With the same content, its mode has changed.
        let is_test = self.layout.is_test(path);
        let is_mode = old == new;
        if before.runner != after.runner || (is_mode && !after.runner.is_empty()) {
            return Some("the test runner's settings may not change".into());
        }
        if !self.writes_tests {
            return (before.tests != after.tests || is_test)
                .then(|| "tests and fixtures may not change in this phase".into());
        }
        if before.production != after.production || (is_mode && !is_test) {
            return Some("production code may not change in this phase".into());
        }
        if is_test && new.is_none() {
            return Some("a test or fixture may not be deleted".into());
        }
        weakening(
            path,
            &store::decode(old.unwrap_or_default()),
            &store::decode(new.unwrap_or_default()),
        )
    }
}

fn weakening(path: &RepoPath, old: &str, new: &str) -> Option<String> {
    let named = test_names(old);
    let mut kept = test_names(new);
    for name in &named {
        match kept.iter().position(|kept| kept == name) {
            Some(index) => drop(kept.swap_remove(index)),
            None => return Some(format!("the test `{name}` may not be removed")),
        }
    }
    if SKIP.find_iter(new).count() > SKIP.find_iter(old).count() {
        return Some("no test may be skipped".into());
    }
    // A script has no named tests, so each of its lines counts as one.
    let is_script = path.as_path().extension().is_none_or(|end| end == "sh" || end == "bats");
    let lost =
        old.lines().find(|line| is_script && !new.lines().any(|kept| kept.trim() == line.trim()));
    lost.map(|_| "a line of a test script may not be removed".into())
}

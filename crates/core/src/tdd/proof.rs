//! The evidence that a slice's own test failed, and whether it passes now.

use px_review::{Objection, Source};

use super::outcome::Outcome;

pub(super) const FEEDBACK_BYTES: usize = 16 << 10;

/// The slice's own test, as px saw it fail.
#[derive(Clone, Default)]
pub(super) struct Proof {
    /// The commands that red made fail, by position, and how.
    pub(super) failing: Vec<(usize, Outcome)>,
    /// Whether red added a test, as opposed to extending one.
    pub(super) adds_a_test: bool,
}

impl Proof {
    pub(super) fn log(&self, limit: usize) -> String {
        self.failing.iter().map(|(_, outcome)| outcome.log(limit)).collect()
    }

    /// Why `now`, which has an outcome for each of the failing commands, does not show the test
    /// passing. A test that no longer runs has not passed.
    pub(super) fn objections(&self, baseline: &[Outcome], now: &[Outcome]) -> Vec<Objection> {
        let mut objections = Vec::new();
        let mut counted = Vec::new();
        for ((index, red), now) in self.failing.iter().zip(now) {
            let before = &baseline[*index];
            if now.is_worse_than(before) || (!now.run.passed && now.failed.is_empty()) {
                objections.push(Objection::new(
                    Source::Gate(now.run.command.clone()),
                    now.log(FEEDBACK_BYTES),
                ));
            } else if now.run.is_whole
                && before.run.is_whole
                && (before.passed.is_some() || red.passed.is_some())
            {
                let own = red.failed.difference(&before.failed).count().min(1) as u64;
                let by_red = red.passed.map_or(0, |passed| passed.saturating_add(own));
                counted.push([now.passed.unwrap_or(0), before.passed.unwrap_or(0), by_red]);
            }
        }
        let [passed, before, by_red] = [0, 1, 2]
            .map(|kind| counted.iter().map(|counts| counts[kind]).fold(0, u64::saturating_add));
        let expected = by_red.max(before.saturating_add(self.adds_a_test.into()));
        if objections.is_empty() && !counted.is_empty() && passed < expected {
            let detail = format!(
                "{passed} tests passed where at least {expected} should have: some were skipped or never ran"
            );
            objections.push(Objection::check("tests-ran", detail));
        }
        objections
    }
}

//! What a gate showed.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use px_agents::text;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::census::{Census, TestEnding};
use super::objection::{Objection, Source};
use super::proof::some_of;

/// How much of a failed gate's output its author is given.
const FEEDBACK_BYTES: usize = 16 << 10;

const OVERRULED: &str = "it exited with 0, but ";

/// A line that says what went wrong.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)fail|error|panic|not ok|assert|expect|missing|not found|no such|cannot|[✗✖×]")
        .expect("the pattern is valid")
});

/// What differs between two runs of one failure: times, ids, temporary folders and line numbers.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let noise = r"(?x) \b(px-|tmp\.?|\.tmp)\w{6,} | \b(0x)?[0-9a-f]{7,}\b | \d+([.:]\d+)+ | \d+\ ?m?s\b
        | \d{4,} | (:|line\ |not\ ok\ |pytest-)\d+ | \d+\ (passed|total|filtered) | \[\ *\d+%\] | [.=]{2,}";
    Regex::new(noise).expect("the pattern is valid")
});

/// How a gate that a change failed does without that change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BaseGate {
    /// So the change is why it fails.
    Passed,
    /// So it may not be.
    Failed,
}

/// One run of a gate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateRun {
    /// The gate's name.
    pub name: String,
    /// Its command.
    pub command: String,
    /// Whether it exited with 0, and no test failed.
    pub passed: bool,
    /// How it ended, in words.
    pub ending: String,
    /// Whether it passed only when it was run again with no other gate beside it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// Whether it did not run, because the same tree had passed it before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    /// The worker that ran it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// How long it took.
    #[serde(skip)]
    pub elapsed: Duration,
    /// The end of what it printed.
    #[serde(skip)]
    pub output: String,
    /// Whether that is all that it printed.
    #[serde(skip)]
    pub is_whole: bool,
    /// The tests that it ran.
    #[serde(skip)]
    pub(crate) census: Arc<Census>,
}

impl GateRun {
    pub(crate) fn passed_before(name: &str, command: &str) -> Self {
        Self {
            name: name.into(),
            command: command.into(),
            passed: true,
            ending: "this tree had passed before".into(),
            flaky: false,
            cached: true,
            worker: None,
            elapsed: Duration::ZERO,
            output: String::new(),
            is_whole: false,
            census: Arc::default(),
        }
    }

    /// How many tests passed in it, if px could count them.
    pub fn tests_passed(&self) -> Option<u64> {
        (!self.census.is_empty()).then(|| self.census.passes())
    }

    /// Takes the tests that it ran. One that failed fails the gate, whatever that exited with.
    pub(crate) fn with_census(mut self, census: Census) -> Self {
        let failed: Vec<_> = census.failed().map(|test| test.to_string()).collect();
        if self.passed && !failed.is_empty() {
            self.overrule(&format!("these tests failed: {}", some_of(&failed, 5)));
        } else if self.passed && census.unnamed.of(TestEnding::Failed) > 0 {
            self.overrule("a test failed");
        }
        Self { census: census.into(), ..self }
    }

    /// Fails a run that exited with 0.
    pub(crate) fn overrule(&mut self, why: &str) {
        self.passed = false;
        self.ending = format!("{OVERRULED}{why}");
    }

    /// Whether the command itself said that it failed.
    pub(crate) fn has_failed_by_itself(&self) -> bool {
        !self.passed && !self.ending.starts_with(OVERRULED)
    }

    /// The run that stands for a set-up command which failed on a candidate.
    pub(crate) fn of_failed_set_up(command: &str, output: String) -> Self {
        let ending = "the checkout could not be set up".into();
        Self {
            passed: false,
            cached: false,
            ending,
            output,
            ..Self::passed_before("set-up", command)
        }
    }

    /// It is equal for two runs that fail in the same way.
    pub(crate) fn symptoms(&self) -> BTreeSet<String> {
        let has_complaints = COMPLAINT.is_match(&self.output);
        let lines = self.output.lines().filter(|line| !has_complaints || COMPLAINT.is_match(line));
        let lines = lines.map(|line| NOISE.replace_all(line.trim(), "").into_owned());
        lines.chain([self.command.clone(), self.ending.clone()]).collect()
    }

    /// What its author is told, if it failed.
    pub fn objection(&self) -> Option<Objection> {
        let detail = format!("{}\n({})", text::ending(&self.output, FEEDBACK_BYTES), self.ending);
        (!self.passed).then(|| Objection::new(Source::Gate(self.command.clone()), detail))
    }
}

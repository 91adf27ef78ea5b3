//! What the tests of the base say of a change.

use std::fmt;

use px_agents::AgentName;
use px_agents::text::headline;
use px_git::RepoPath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the tests of the base say of a change. Its names and details are untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Proof {
    /// Each needs a waiver before the change lands.
    pub findings: Vec<ProofFinding>,
    /// How many tests passed.
    pub tests: TestCounts,
    /// The changed files that decide how tests run. The base's versions of them judged the change too.
    pub test_files: Vec<RepoPath>,
    /// How the tests that it adds do on the code of the base, if they were tried there.
    pub new_tests: Option<NewTests>,
    /// The places, as `path:line`, of the hunks that can be taken back with no test failing, if that
    /// was asked for.
    pub unnoticed_hunks: Option<Vec<String>>,
}

/// How many tests passed. There is no number where px saw no runner that it knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestCounts {
    /// Without the change.
    pub base: Option<u64>,
    /// With it.
    pub head: Option<u64>,
}

/// How a change's new tests do on the code of its base.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NewTests {
    /// These fail there, so they test the change.
    pub failed: Vec<String>,
    /// These did not get to run, as when they cannot be built without the change.
    pub did_not_run: Vec<String>,
    /// These pass without the change too.
    pub passed: Vec<String>,
}

/// Whether the tests that come with a change show that it does what it is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "result", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OwnTests {
    /// Tests fail without its code, and pass with it.
    Proven {
        /// Their names, which are untrusted.
        tests: Vec<String>,
    },
    /// The gate fails without its code and names no such test, as when they cannot be built.
    GateFailsBefore,
    /// The gate passes without its code too.
    PassBefore,
    /// It changes no tests, or nothing else.
    NoTests,
}

impl fmt::Display for OwnTests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proven { tests } => {
                write!(f, "its tests fail before it and pass after it: {}", some_of(tests, 3))
            }
            Self::GateFailsBefore => f.write_str(
                "with its tests, the gate fails before it and passes after it, but names no test",
            ),
            Self::PassBefore => f.write_str("nothing shows it: its tests pass before it too"),
            Self::NoTests => {
                f.write_str("nothing shows it: it does not change both code and tests")
            }
        }
    }
}

/// One way in which the tests of the base no longer hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProofFinding {
    /// What a waiver names. It stays the same from round to round.
    pub id: String,
    /// What happened.
    pub kind: FindingKind,
    /// The test, unless it is about many or about none by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The file that the base has it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<RepoPath>,
    /// One line that says what happened, and then the old test and its failure.
    pub detail: String,
    /// Why it does not stop the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver: Option<FindingWaiver>,
}

/// What happened to a test that passed on the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// It no longer runs.
    Missing,
    /// It is skipped.
    Skipped,
    /// It is expected to fail.
    ExpectedToFail,
    /// As the base has it, it fails on the changed code.
    BaseTestFails,
    /// As the base has it, it does not get to run on the changed code.
    NotJudged,
    /// The gate itself fails. No waiver helps with that.
    GateFails,
}

/// Someone's word that a finding is meant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FindingWaiver {
    /// The reviewer that gave it. A person's has none.
    pub agent: Option<AgentName>,
    /// Why.
    pub reason: String,
}

/// Who may waive a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Waivers {
    /// The reviewing agent, or a person.
    #[default]
    Reviewer,
    /// Only a person.
    Person,
}

impl ProofFinding {
    /// `subject` tells it from the others of its kind.
    pub(crate) fn new(kind: FindingKind, subject: &str, detail: String) -> Self {
        let id = format!("{kind}-{:08x}", px_agents::digest(subject) >> 32);
        Self { id, kind, test: None, file: None, detail, waiver: None }
    }

    /// The first line of its detail.
    pub fn summary(&self) -> String {
        headline(&self.detail, 400)
    }

    pub(crate) fn is_open(&self, waivers: Waivers) -> bool {
        self.waiver.as_ref().is_none_or(|it| it.agent.is_some() && waivers == Waivers::Person)
    }
}

impl Proof {
    /// Each waiver in one line.
    pub fn waivers(&self) -> Vec<String> {
        let line = |finding: &ProofFinding| {
            let FindingWaiver { agent, reason } = finding.waiver.as_ref()?;
            let by = agent.as_ref().map_or("a person", AgentName::as_str);
            Some(format!("{} (by {by}: {})", finding.summary(), headline(reason, 300)))
        };
        self.findings.iter().filter_map(line).collect()
    }

    /// What it shows beyond its findings, a sentence to a line.
    pub fn overview(&self) -> Vec<String> {
        let mut lines = vec![match self.tests {
            TestCounts { base: None, head: None } => {
                "the gate names no tests that px can count, so a missing one would not show".into()
            }
            TestCounts { base, head } => format!(
                "tests that pass: {} on the base, {} with the change",
                base.unwrap_or(0),
                head.unwrap_or(0)
            ),
        }];
        if !self.test_files.is_empty() {
            let files = RepoPath::list(&self.test_files);
            lines.push(format!("the gate also ran without the change's edits to {files}"));
        }
        lines.extend(self.new_tests.iter().flat_map(NewTests::overview));
        lines.extend(self.unnoticed_hunks.as_ref().map(|hunks| match &hunks[..] {
            [] => "a test notices each hunk that is taken back".into(),
            _ => format!("no test notices if these hunks are taken back: {}", hunks.join(", ")),
        }));
        lines
    }
}

impl NewTests {
    fn overview(&self) -> Vec<String> {
        let lists = [
            ("fail on the base's code", &self.failed),
            ("cannot run on the base's code", &self.did_not_run),
            ("pass on the base's code too", &self.passed),
        ];
        let lists = lists.into_iter().filter(|(_, tests)| !tests.is_empty());
        let mut lines: Vec<_> = lists
            .map(|(what, tests)| format!("new tests that {what}: {}", some_of(tests, 5)))
            .collect();
        if self.failed.is_empty() && self.did_not_run.is_empty() {
            lines.push("no new test fails without the change".into());
        }
        lines
    }
}

/// At most `limit` of `names`, and how many more there are.
pub(crate) fn some_of(names: &[String], limit: usize) -> String {
    let shown = names[..names.len().min(limit)].join(", ");
    match names.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "missing",
            Self::Skipped => "skipped",
            Self::ExpectedToFail => "expected-to-fail",
            Self::BaseTestFails => "base-test-fails",
            Self::NotJudged => "not-judged",
            Self::GateFails => "gate-fails",
        })
    }
}

impl fmt::Display for ProofFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.id, self.summary())
    }
}

//! Putting what the runs show into findings, each of which a person can judge at a glance.

use std::collections::BTreeMap;

use px_agents::text::ending;

use super::definitions::Definitions;
use super::lost::{Difference, changed_bodies};
use crate::model::{Census, FindingKind, GateRun, ProofFinding, TestId, some_of};

/// How much of a gate's output a finding has, and of a test's text.
pub(super) const OUTPUT_BYTES: usize = 3000;
const TEST_BYTES: usize = 2000;
/// More tests of one suite make one finding, and so do more suites.
const MAX_APART: usize = 10;
const MAX_NAMED: usize = 40;

pub(super) fn census_of(runs: &[GateRun]) -> Census {
    Census::of_all(runs.iter().map(|run| &*run.census))
}

pub(super) fn of_lost(difference: &Difference<'_>, definitions: &Definitions) -> Vec<ProofFinding> {
    let mut findings = Vec::new();
    for kind in [FindingKind::Missing, FindingKind::Skipped, FindingKind::ExpectedToFail] {
        let tests = difference.lost.iter().filter(|(its, _)| *its == kind);
        findings.extend(grouped(kind, tests.map(|(_, test)| *test), definitions, ""));
    }
    if difference.unnamed_lost > 0 {
        let count = difference.unnamed_lost;
        let detail =
            format!("fewer tests pass than on the base, by {count}. The gate does not name them");
        findings.push(ProofFinding::new(FindingKind::Missing, &count.to_string(), detail));
    }
    findings
}

/// What `runs` of the base's tests on the changed code show, that the runs on the `base` do not.
pub(super) fn of_base_s_tests(
    base: &[GateRun],
    runs: &[GateRun],
    head: &Census,
    definitions: &Definitions,
) -> Vec<ProofFinding> {
    let kind = FindingKind::BaseTestFails;
    let [then, now] = [base, runs].map(census_of);
    let has_passed = |test: &TestId<'_>| then.tally(*test).passes() > 0;
    let Some(failed) = runs.iter().find(|run| !run.passed) else {
        // The code can stop the base's version of a test from running, and let its own run.
        let is_stopped = |test: &TestId<'_>| {
            has_passed(test) && head.tally(*test).passes() > 0 && now.tally(*test).passes() == 0
        };
        let stopped = then.tests().map(|(test, _)| test).filter(is_stopped);
        return grouped(FindingKind::NotJudged, stopped, definitions, "");
    };
    let output = &failed.output;
    let mut findings = grouped(kind, now.failed().filter(has_passed), definitions, output);
    let was_red = base.iter().any(|run| !run.passed);
    // On a base that fails too, only a test that passed there shows anything.
    let is_no_worse = was_red && now.passes() >= then.passes();
    if !findings.is_empty() || is_no_worse {
        // A runner may stop at its first failure. A waiver of that says nothing of the tests after it.
        let is_unjudged = |test: &TestId<'_>| {
            now.tally(*test) == Default::default()
                && head.tally(*test).passes() > 0
                && !changed_bodies(test.own_name(), definitions).is_empty()
        };
        let unjudged = then.tests().map(|(test, _)| test).filter(has_passed).filter(is_unjudged);
        findings.extend(grouped(FindingKind::NotJudged, unjudged, definitions, ""));
        return findings;
    }
    let line = format!(
        "with the base's tests and settings, the gate `{}` fails on the changed code",
        failed.command
    );
    let detail = format!("{line}\n\n{}\n({})", ending(output.trim(), OUTPUT_BYTES), failed.ending);
    vec![ProofFinding::new(kind, &failed.command, detail)]
}

fn grouped<'a>(
    kind: FindingKind,
    tests: impl Iterator<Item = TestId<'a>>,
    definitions: &Definitions,
    output: &str,
) -> Vec<ProofFinding> {
    let mut suites: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
    for test in tests {
        suites.entry(test.suite).or_default().entry(test.split().0).or_default().push(test);
    }
    let of_many = |tests: Vec<TestId<'_>>| {
        let names: Vec<_> = tests.iter().map(ToString::to_string).collect();
        let line =
            format!("{} tests {}: {}", names.len(), what_happened(kind, true), some_of(&names, 2));
        let detail = format!(
            "{line}\n\n{}\n\n{}",
            some_of(&names, MAX_NAMED),
            ending(output.trim(), OUTPUT_BYTES)
        );
        let mut finding = ProofFinding::new(kind, &names.join("\n"), detail.trim_end().into());
        let first = tests.first().filter(|first| tests.iter().all(|it| it.suite == first.suite));
        finding.file =
            first.and_then(|it| Some(definitions.before(it.own_name()).first()?.file.clone()));
        finding
    };
    if suites.len() > MAX_APART {
        return vec![of_many(
            suites.into_values().flat_map(BTreeMap::into_values).flatten().collect(),
        )];
    }
    let mut findings = Vec::new();
    for functions in suites.into_values() {
        if functions.len() > MAX_APART {
            findings.push(of_many(functions.into_values().flatten().collect()));
        } else {
            findings.extend(
                functions.iter().map(|(it, cases)| of_one(kind, *it, cases, definitions, output)),
            );
        }
    }
    findings
}

/// `cases` are `function` with the parameters that are affected.
fn of_one(
    kind: FindingKind,
    function: TestId<'_>,
    cases: &[TestId<'_>],
    definitions: &Definitions,
    output: &str,
) -> ProofFinding {
    let names: Vec<_> = cases.iter().map(ToString::to_string).collect();
    let mut parts =
        vec![format!("{} {}", some_of(&names, 2), what_happened(kind, names.len() > 1))];
    let all = definitions.before(function.own_name());
    let in_suite = all.iter().find(|it| it.file.to_string() == function.suite);
    let definition = in_suite.or(all.first());
    parts.extend(definition.map(|it| {
        format!("The base has:\n{}", &it.text[..it.text.floor_char_boundary(TEST_BYTES)])
    }));
    parts.extend((!output.is_empty()).then(|| about(function.own_name(), output)));
    let mut finding = ProofFinding::new(kind, &function.to_string(), parts.join("\n\n"));
    finding.test = Some(function.to_string());
    finding.file = definition.map(|it| it.file.clone());
    finding
}

/// The part of `output` that tells of the failure of the test `name`.
fn about(name: &str, output: &str) -> String {
    let lines: Vec<_> = output.lines().collect();
    let headings = ["___", "---- ", "--- FAIL", "FAIL", "ERROR: ", "●", "not ok", "✖"];
    let is_heading = |line: &&str| {
        line.contains(name) && headings.iter().any(|it| line.trim_start().starts_with(it))
    };
    // Go prints what a test has logged before its verdict.
    let start = lines
        .iter()
        .position(is_heading)
        .map(|at| at.saturating_sub(if lines[at].contains("--- FAIL") { 4 } else { 0 }));
    let part = start
        .map_or_else(|| ending(output.trim(), OUTPUT_BYTES).into(), |at| lines[at..].join("\n"));
    part[..part.floor_char_boundary(OUTPUT_BYTES)].trim_end().to_owned()
}

fn what_happened(kind: FindingKind, are_many: bool) -> &'static str {
    let [one, many] = match kind {
        FindingKind::Missing => {
            ["passed on the base, and no longer runs", "passed on the base, and no longer run"]
        }
        FindingKind::Skipped => {
            ["passed on the base, and is skipped now", "passed on the base, and are skipped now"]
        }
        FindingKind::ExpectedToFail => [
            "passed on the base, and is expected to fail now",
            "passed on the base, and are expected to fail now",
        ],
        FindingKind::NotJudged => [
            "did not get to run on the changed code, as the base has it",
            "did not get to run on the changed code, as the base has them",
        ],
        FindingKind::BaseTestFails | FindingKind::GateFails => {
            ["of the base fails on the changed code", "of the base fail on the changed code"]
        }
    };
    if are_many { many } else { one }
}

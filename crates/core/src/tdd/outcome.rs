//! What a test command showed. Names and counts are read from the usual runners' output; with any
//! other runner, the exit code alone decides.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use px_review::GateRun;
use regex::Regex;

fn patterns<const N: usize>(patterns: [&str; N]) -> [Regex; N] {
    patterns.map(|pattern| Regex::new(&format!("(?m){pattern}")).expect("the pattern is valid"))
}

static FAILED: LazyLock<[Regex; 10]> = LazyLock::new(|| {
    patterns([
        r"^test (.+) \.\.\. FAILED$",                      // libtest
        r"^(?:FAILED|ERROR) (\S+\.py\S*)",                 // pytest
        r"^(?:FAIL|ERROR): (\w+ \(.+\))$",                 // unittest
        r"^\s*--- FAIL: (\S+)",                            // go
        r"^\s*● (.+ .+)$|^\s*FAIL +(.+ > .+)$",            // jest, vitest
        r"^\s*not ok \d+ (?:- )?(.+)$",                    // TAP
        r"^\[ERROR\] +(\w+\.\w+):\d+|^(\w+ > .+) FAILED$", // Maven, Gradle
        // What could not be built or loaded fails as one, whatever tests it has.
        r"^FAIL\s+(\S+ \[(?:build|setup) failed\])", // go
        r"^\s*FAIL +(?:\|\S+\| +)?(\S+ \[ .+ \])$",  // vitest
        r"^error: (could not compile `[^`]+`)",      // Cargo
    ])
});

static PASSED: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    patterns([
        r"^test result: \w+\. (\d+) passed",            // libtest
        r"^(?:=+ )?(?:\d+ \w+, )*(\d+) passed.* in \d", // pytest
        r"^\s*Tests:? .*?(\d+) passed",                 // jest, vitest
        r"^[#ℹ] pass (\d+)$",                           // node --test
    ])
});

/// A test that passed, or a package or a file in which all did.
static PASSED_BY_NAME: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    patterns([
        r"^test (.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. ok$", // libtest
        r"^(\S+\.py::\S+) PASSED",                                  // pytest
        r"^\s*--- PASS: (\S+)|^ok  \t(\S+)\t",                      // go
        r"^\s*(?:PASS|✓) +(\S+\.[cm]?[jt]sx?)\b",                   // jest, vitest
    ])
});

static NO_TESTS: LazyLock<[Regex; 1]> = LazyLock::new(|| {
    patterns([r"^(?:=+ )?(no tests ran) in \d|^(No test(?:s| files) found), exiting"])
});

fn found<'a>(patterns: &'a [Regex], output: &'a str) -> impl Iterator<Item = &'a str> {
    let matches = patterns.iter().flat_map(|pattern| pattern.captures_iter(output));
    matches.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub(super) run: GateRun,
    pub(super) failed: BTreeSet<String>,
    /// How many tests passed, where the runner says so and none of its output was lost.
    pub(super) passed: Option<u64>,
    /// Their names, under the same conditions.
    passed_by_name: BTreeSet<String>,
    /// Whether the runner found no test at all.
    is_empty: bool,
}

impl From<GateRun> for Outcome {
    fn from(run: GateRun) -> Self {
        // pytest, jest and vitest fail when there is no test yet, which is where a project starts.
        let is_empty = found(&*NO_TESTS, &run.output).next().is_some();
        let counts = found(&*PASSED, &run.output).filter_map(|count| count.parse().ok());
        Self {
            failed: found(&*FAILED, &run.output).map(str::to_owned).collect(),
            passed: counts
                .chain(is_empty.then_some(0))
                .reduce(u64::saturating_add)
                .filter(|_| run.is_whole),
            passed_by_name: found(&*PASSED_BY_NAME, &run.output).map(str::to_owned).collect(),
            is_empty,
            run,
        }
    }
}

impl Outcome {
    pub(super) fn of_all(runs: &[GateRun]) -> Vec<Self> {
        runs.iter().cloned().map(Self::from).collect()
    }

    /// Whether it fails in a way in which `before` did not. A run that named its failures before
    /// and names none now has broken earlier, in a build or an import.
    pub(super) fn is_worse_than(&self, before: &Self) -> bool {
        let broke_earlier = self.failed.is_empty() && !before.failed.is_empty();
        let still_empty = self.is_empty && before.is_empty;
        !self.run.passed
            && !still_empty
            && (before.run.passed
                || before.is_empty
                || broke_earlier
                || !self.failed.is_subset(&before.failed))
    }

    /// What passed `before` and has not passed now, though no failure may say so: a runner can stop
    /// at an old failure, or lose a whole file.
    pub(super) fn lost_since(&self, before: &Self) -> Option<String> {
        if !(self.run.is_whole && before.run.is_whole) {
            return None;
        }
        // Names can be made up anew in each run, so they count only beside a failure.
        let mut lost = before.passed_by_name.difference(&self.passed_by_name);
        if let Some(name) = lost.next().filter(|_| !self.run.passed) {
            return Some(format!("`{name}` passed before, and did not pass or did not run now"));
        }
        let [then, now] = [before.passed?, self.passed.unwrap_or(0)];
        (now < then).then(|| format!("{then} tests passed before, and {now} now: some never ran"))
    }

    /// Whether a new failing test could be told from what fails now.
    pub(super) fn is_telling(&self) -> bool {
        self.run.passed || self.is_empty || !self.failed.is_empty()
    }

    /// The command and the end of its output.
    pub(super) fn log(&self, limit: usize) -> String {
        format!(
            "$ {}\n{}\n({})\n",
            self.run.command,
            px_agents::text::ending(&self.run.output, limit),
            self.run.ending
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_and_counts_are_read_from_each_runner() {
        let cases = [
            (
                "test a::b ... FAILED\ntest result: FAILED. 2 passed; 1 failed\ntest result: ok. 3 passed; 0 failed",
                "a::b",
                "2 3",
            ),
            (
                "FAILED t/test_a.py::test_b - assert 1\n=== 1 failed, 12 passed, 1 skipped in 0.1s ===",
                "t/test_a.py::test_b",
                "12",
            ),
            ("ERROR t/test_a.py\n1 error in 0.1s", "t/test_a.py", ""),
            ("    --- FAIL: TestA/b (0.00s)", "TestA/b", ""),
            ("  ● sum › adds\nTests:       1 failed, 14 passed, 15 total", "sum › adds", "14"),
            ("FAIL\tx/b [build failed]\nFAIL\tx/a\t0.1s", "x/b [build failed]", ""),
            (" FAIL  b.test.js [ b.test.js ]", "b.test.js [ b.test.js ]", ""),
            ("not ok 2 - adds\n# pass 1", "adds", "1"),
        ];
        for (output, failed, passed) in cases {
            assert_eq!(found(&*FAILED, output).collect::<Vec<_>>(), [failed]);
            assert_eq!(found(&*PASSED, output).collect::<Vec<_>>().join(" "), passed);
        }
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_failure_is_found_in_any_output(
            noise in r"(test |FAILED|not ok |[0-9]{1,25}| passed|\n|(?s:.)){0,20}",
            name in "[a-z:_]{1,12}",
        ) {
            let output = format!("{noise}\ntest {name} ... FAILED\n{noise}");
            prop_assert!(found(&*FAILED, &output).any(|failed| failed == name));
        }
    }
}

//! The tests that runners name or count in their output.
//!
//! A test may print such lines too. So they are held until the runner's own summary, and a failure
//! counts only where that has one.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::Path;

use px_agents::process::TAIL_BYTES;
use px_agents::text::printable;

use crate::model::TestEnding::{ExpectedToFail, Failed, Passed, Skipped};
use crate::model::{Census, TestEnding};

const SCRIPT_ENDINGS: [&str; 6] = [".js", ".cjs", ".mjs", ".ts", ".cts", ".mts"];

#[derive(Default)]
pub(super) struct Reader {
    /// The checkout's path, which differs from run to run.
    root: String,
    census: Census,
    /// The tests since the last summary.
    pending: Vec<(String, TestEnding)>,
    /// The program that libtest's lines are of, and whether it has begun and not ended.
    program: String,
    is_running: bool,
    /// That of the last line of a tree of tests.
    depth: usize,
    /// The lines that node prints for groups and files. mocha prints none, so there they are tests.
    groups: Vec<(String, TestEnding)>,
    /// What all summaries count as passed, and the last one as failed.
    passed: u32,
    last_failed: u32,
    /// unittest's count, which comes before its verdict.
    ran: Option<u32>,
    /// The end of the output, without what px asked for.
    tail: VecDeque<String>,
    tail_bytes: usize,
    has_hidden: bool,
}

impl Reader {
    pub(super) fn new(root: &Path) -> Self {
        Self { root: format!("{}/", root.display()), ..Self::default() }
    }

    /// Says whether `line` would be there had px not asked.
    pub(super) fn read(&mut self, line: &str) -> bool {
        let plain = match line.contains(['\x1b', '\r']) {
            true => Cow::Owned(printable(line.trim_end())),
            false => Cow::Borrowed(line.trim_end()),
        };
        let _ = self
            .libtest(&plain)
            .or_else(|| self.go(&plain))
            .or_else(|| self.nextest(&plain))
            .or_else(|| self.node(&plain))
            .or_else(|| self.summary(&plain));

        let of_go = ["=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME ", "--- PASS: "];
        let is_asked_for = of_go.iter().any(|start| plain.trim_start().starts_with(start))
            || (plain.contains("/census/") && plain.contains(".xml"));
        self.has_hidden |= is_asked_for;
        if !is_asked_for {
            self.tail_bytes += line.len() + 1;
            self.tail.push_back(format!("{line}\n"));
            while self.tail_bytes > TAIL_BYTES {
                self.tail_bytes -= self.tail.pop_front().map_or(self.tail_bytes, |it| it.len());
            }
        }
        !is_asked_for
    }

    pub(super) fn finish(self, from_files: &Census) -> (Census, Option<String>) {
        let mut census = Census::of_all([&self.census, from_files]);
        census.is_cut_off |= self.is_running;
        if census.tests().next().is_none() {
            census.unnamed.add(Failed, self.last_failed);
        }
        let named = u32::try_from(census.passes()).unwrap_or(u32::MAX);
        census.unnamed.add(Passed, self.passed.saturating_sub(named));
        (census, self.has_hidden.then(|| self.tail.into_iter().collect()))
    }

    fn end_suite(&mut self, suite: &str, has_failed: bool) {
        self.groups.clear();
        for (name, ending) in self.pending.drain(..).filter(|it| has_failed || it.1 != Failed) {
            self.census.add(suite, &name.replace(&self.root, ""), ending);
        }
    }

    fn count(&mut self, passed: u32, failed: u32) {
        self.passed = self.passed.saturating_add(passed);
        self.last_failed = failed;
        self.census.is_reported = true;
    }

    fn libtest(&mut self, line: &str) -> Option<()> {
        if let Some(rest) = line.trim_start().strip_prefix("Running ") {
            // `Running unittests src/lib.rs (target/debug/deps/app-0123456789abcdef)`
            let file = rest.strip_suffix(')')?.rsplit('/').next()?;
            self.program = file.rsplit_once('-')?.0.to_owned();
        } else if let Some(count) = line.strip_prefix("running ") {
            count.strip_suffix(" tests").or(count.strip_suffix(" test"))?.parse::<u32>().ok()?;
            self.census.is_cut_off |= std::mem::replace(&mut self.is_running, true);
        } else if let Some(result) = line.strip_prefix("test result: ") {
            self.is_running = false;
            self.count(number_before("passed", result), number_before("failed", result));
            let program = std::mem::replace(&mut self.program, "doc".into());
            self.end_suite(&program, result.starts_with("FAILED"));
        } else {
            let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
            let ending = match result.split([' ', ',']).next()? {
                "ok" => Passed,
                "FAILED" => Failed,
                "ignored" => Skipped,
                _ => return None,
            };
            // The line of a documentation test changes with any edit above it.
            let name = name.split(" (line ").next()?;
            self.pending.push((name.to_owned(), ending));
        }
        Some(())
    }

    fn go(&mut self, line: &str) -> Option<()> {
        if line.starts_with(r#"{"Time":"#) {
            let event: serde_json::Value = serde_json::from_str(line).ok()?;
            let ending = ending_of(&event["Action"].as_str()?.to_uppercase())?;
            self.census.add(event["Package"].as_str()?, event["Test"].as_str()?, ending);
        } else if let Some((word, rest)) =
            line.split_once('\t').filter(|it| ["ok  ", "FAIL"].contains(&it.0))
        {
            self.end_suite(rest.split(['\t', ' ']).next()?, word == "FAIL");
        } else if line.ends_with("warning: no tests to run") || line.ends_with("\t[no test files]")
        {
            self.census.is_reported = true;
        } else {
            // It may follow a test's own output, which need not end its line.
            let (word, rest) = line.rsplit_once("--- ")?.1.split_once(": ")?;
            self.pending.push((rest.rsplit_once(" (")?.0.to_owned(), ending_of(word)?));
        }
        Some(())
    }

    /// `PASS [   0.004s] (1/3) app::cli parses`
    fn nextest(&mut self, line: &str) -> Option<()> {
        let (words, rest) = line.strip_prefix(' ')?.split_once(" [")?;
        let ending = ending_of(words.rsplit(' ').next()?)?;
        let (time, rest) = rest.split_once("] ")?;
        (time.ends_with('s') || time.trim().is_empty()).then_some(())?;
        let rest = if rest.starts_with('(') { rest.split_once(") ")?.1 } else { rest };
        let (program, name) = rest.split_once(' ')?;
        self.census.add(program, name.trim(), ending);
        Some(())
    }

    /// TAP, and the ticks of `node --test` and mocha.
    fn node(&mut self, line: &str) -> Option<()> {
        let text = line.trim_start();
        let (mark, rest) = text
            .strip_prefix("not ok ")
            .map_or_else(|| text.split_once(' '), |it| Some(("not ok", it)))?;
        let after_number = || {
            let (number, name) = rest.split_once(' ')?;
            number.parse::<u32>().ok().map(|_| name.trim_start_matches("- "))
        };
        let (name, ending) = match mark {
            "ok" => (after_number()?, Passed),
            "not ok" => (after_number()?, Failed),
            "✔" | "✓" => (rest, Passed),
            "✖" => (rest, Failed),
            "﹣" => (rest, Skipped),
            "⚠" => (rest, ExpectedToFail),
            "#" | "ℹ" if text == line => return self.node_summary(rest),
            _ if text != line && mark.strip_suffix(')')?.parse::<u32>().is_ok() => (rest, Failed),
            _ => return None,
        };
        let (name, ending) = match (name.split_once(" # SKIP"), name.split_once(" # TODO")) {
            (Some((name, _)), _) => (name, Skipped),
            (_, Some((name, _))) => (name, ExpectedToFail),
            _ => (name, ending),
        };
        let timed = name.strip_suffix("ms)").and_then(|it| it.rsplit_once(" ("));
        let name = timed.filter(|(_, time)| time.parse::<f64>().is_ok()).map_or(name, |it| it.0);
        // A group's line follows those of its tests, and a file that names no test stands for itself.
        let depth = line.len() - text.len();
        let is_group = std::mem::replace(&mut self.depth, depth) > depth;
        let is_file = !name.contains(' ') && SCRIPT_ENDINGS.iter().any(|it| name.ends_with(it));
        let is_test = ending == Failed || !(is_group || is_file);
        let held = if is_test { &mut self.pending } else { &mut self.groups };
        held.push((name.replace("\\#", "#"), ending));
        Some(())
    }

    /// node counts files too, so only its names are taken.
    fn node_summary(&mut self, text: &str) -> Option<()> {
        self.census.is_reported |= text == "tests 0";
        let failed = text.strip_prefix("fail ")?.trim().parse::<u32>().ok()?;
        self.depth = 0;
        self.end_suite("", failed > 0);
        Some(())
    }

    /// The totals of pytest, jest, vitest, mocha and unittest, for when their names cannot be had.
    fn summary(&mut self, line: &str) -> Option<()> {
        let text = line.trim_matches(['=', ' ']);
        let is_pytest = text.starts_with(|c: char| c.is_ascii_digit())
            && text
                .rsplit_once(" in ")
                .is_some_and(|(_, time)| time.contains('.') && time.contains('s'));
        if is_pytest || text.starts_with("Tests:  ") || text.starts_with("Tests  ") {
            self.count(number_before("passed", text), number_before("failed", text));
        } else if let Some((count, _)) = text.split_once(" passing (") {
            self.count(count.parse().ok()?, 0);
            self.pending.append(&mut self.groups);
            // The count of failures comes next, if there are any.
            let failed = self.pending.extract_if(.., |it| it.1 == Failed).collect();
            self.end_suite("", false);
            self.pending = failed;
        } else if let Some(count) = text.strip_suffix(" failing") {
            self.last_failed = count.parse().ok()?;
            self.end_suite("", true);
        } else if let Some(rest) = line.strip_prefix("Ran ") {
            self.ran = rest.split_once(" test")?.0.parse().ok();
        } else if line == "OK" || line.starts_with("OK (") || line.starts_with("FAILED (") {
            let counts = line.split(['=', ',', ')']).filter_map(|it| it.parse::<u32>().ok());
            let passed = counts.fold(self.ran.take()?, u32::saturating_sub);
            self.count(passed, line.starts_with('F').into());
        }
        Some(())
    }
}

fn ending_of(word: &str) -> Option<TestEnding> {
    match word {
        "PASS" | "LEAK" => Some(Passed),
        "FAIL" | "TIMEOUT" | "SIGABRT" | "SIGSEGV" => Some(Failed),
        "SKIP" => Some(Skipped),
        _ => None,
    }
}

/// The 3 of `3 passed`, or 0.
fn number_before(word: &str, text: &str) -> u32 {
    let words: Vec<_> = text.split([' ', ',', ';']).collect();
    let number =
        words.windows(2).find(|pair| pair[1] == word).and_then(|pair| pair[0].parse().ok());
    number.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn census(output: &str) -> Census {
        let mut reader = Reader::new("/checkout".as_ref());
        output.lines().for_each(|line| _ = reader.read(line));
        reader.finish(&Census::default()).0
    }

    fn listed(output: &str) -> String {
        let census = census(output);
        let line = |(test, tally): (crate::model::TestId<'_>, crate::model::Tally)| {
            let ending =
                [Passed, Failed, Skipped, ExpectedToFail].into_iter().find(|it| tally.of(*it) > 0);
            format!("{test} {:?}", ending.unwrap())
        };
        census.tests().map(line).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn each_runner_s_names_are_read() {
        let cases = [
            (
                "     Running unittests src/lib.rs (target/debug/deps/app-0a1b)\nrunning 2 tests\ntest a::b ... ok\ntest c ... ignored, slow\n\
                 test result: ok. 1 passed; 0 failed\nrunning 1 test\ntest src/lib.rs - f (line 3) ... FAILED\ntest result: FAILED. 0 passed; 1 failed",
                "app::a::b Passed, app::c Skipped, doc::src/lib.rs - f Failed",
            ),
            (
                "        PASS [   0.004s] (1/2) app::cli a\n        SKIP [         ] (───) app b\n  TRY 1 FAIL [   0.1s] app c",
                "app::b Skipped, app::c Failed, app::cli::a Passed",
            ),
            (
                "hi--- PASS: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\n--- FAIL: TestPrinted (0.00s)\nok  \tm/p\t(cached)",
                "m/p::TestA Passed, m/p::TestA/x Skipped",
            ),
            (
                "    ok 1 - one\n    ok 2 - two \\# x # SKIP\nok 1 - group\nok 2 - /checkout/a.test.js\nnot ok 3 - top # TODO\n# fail 0",
                "one Passed, top ExpectedToFail, two # x Skipped",
            ),
            (
                "▶ S\n  ✔ one (1.1ms)\n✔ S (6ms)\n✖ top (0.1ms)\nℹ fail 1\n✖ failing tests:",
                "one Passed, top Failed",
            ),
            (
                "  S\n    inner\n      ✔ one\n    ✔ two\n    1) three\n  2 passing (9ms)\n  1 failing\n  1) S\n       three:",
                "one Passed, three Failed, two Passed",
            ),
            ("  1) printed by a test\n    ✔ one\n  1 passing (9ms)", "one Passed"),
        ];
        for (output, expected) in cases {
            assert_eq!(listed(output), expected);
        }
    }

    #[test]
    fn tests_with_no_names_are_counted() {
        let cases = [
            ("=== 1 failed, 12 passed, 1 skipped in 0.12s ===", 12, 1),
            ("1 failed in 0.1s\n1 passed in 0.1s", 1, 0),
            ("Ran 5 tests in 0.001s\n\nOK (skipped=1, expected failures=1)", 3, 0),
            ("Tests:       1 failed, 14 passed, 15 total", 14, 1),
            ("  7 passing (9ms)\n  2 failing", 7, 2),
        ];
        for (output, passed, failed) in cases {
            let unnamed = census(output).unnamed;
            assert_eq!([unnamed.passes(), unnamed.of(Failed)], [passed, failed], "{output}");
        }
        assert!(census("running 3 tests\ntest a ... ok").is_cut_off);
    }

    proptest! {
        #[test]
        fn a_failure_is_found_after_any_output(
            noise in r"(test |ok |not ok |# |--- |Ran |OK| \[|\] |[0-9]{1,25}| passed|\n|(?s:.)){0,20}",
        ) {
            let output = format!("{noise}\ntest mine ... FAILED\ntest result: FAILED. 0 passed; 1 failed");
            prop_assert!(census(&output).failed().any(|test| test.name == "mine"));
        }
    }
}

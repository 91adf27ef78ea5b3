//! Which tests a gate ran, and how each ended.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A longer name is cut.
const NAME_BYTES: usize = 500;
/// Beyond this many suites, or tests in one, tests are only counted.
const MAX_NAMES: usize = 100_000;

/// How one test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum TestEnding {
    Passed,
    Failed,
    Skipped,
    ExpectedToFail,
}

/// How often tests of one name ended in each way. Names repeat, and runners try again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally([u32; 4]);

impl Tally {
    pub(crate) fn of(self, ending: TestEnding) -> u32 {
        self.0[ending as usize]
    }

    pub(crate) fn passes(self) -> u32 {
        self.of(TestEnding::Passed)
    }

    /// A test that passed at another try has not.
    pub(crate) fn has_failed(self) -> bool {
        self.of(TestEnding::Failed) > 0 && self.passes() == 0
    }

    pub(crate) fn add(&mut self, ending: TestEnding, count: u32) {
        self.0[ending as usize] = self.of(ending).saturating_add(count);
    }
}

/// One test, as its runner names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TestId<'a> {
    /// Its file, class, package or program. Some runners name none.
    pub(crate) suite: &'a str,
    pub(crate) name: &'a str,
}

impl<'a> TestId<'a> {
    /// How libtest marks a test that passes by a panic.
    pub(crate) const SHOULD_PANIC: &'static str = " - should panic";

    /// The test without its parameters, and those. A name with spaces is a sentence, and has none.
    pub(crate) fn split(self) -> (Self, &'a str) {
        let is_go = ["Test", "Fuzz"].iter().any(|start| self.name.starts_with(start));
        let end = self.name.find(|c| c == '[' || c == '(' || (c == '/' && is_go));
        let end = end.filter(|end| *end > 0 && !self.name[..*end].contains(' '));
        let end = end.or(self.name.strip_suffix(Self::SHOULD_PANIC).map(str::len));
        let (name, parameters) = self.name.split_at(end.unwrap_or(self.name.len()));
        (Self { name, ..self }, parameters)
    }

    /// The name that it has in its source file.
    pub(crate) fn own_name(self) -> &'a str {
        let name = self.split().0.name;
        let separator = if name.contains(' ') { " > " } else { "::" };
        name.rsplit(separator).next().unwrap_or(name)
    }
}

impl fmt::Display for TestId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.suite {
            suite if suite.is_empty() || suite == self.name => f.write_str(self.name),
            suite => write!(f, "{suite}::{}", self.name),
        }
    }
}

/// The tests of one run, or of several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Census {
    suites: BTreeMap<String, BTreeMap<String, Tally>>,
    /// Those that a runner counted, and did not name.
    pub(crate) unnamed: Tally,
    /// Whether a test program began, and ended before its summary.
    pub(crate) is_cut_off: bool,
    /// Whether a runner has come to its summary, even if it found no test.
    pub(crate) is_reported: bool,
}

impl Census {
    pub(crate) fn add(&mut self, suite: &str, name: &str, ending: TestEnding) {
        let [suite, name] = [suite, name].map(|it| &it[..it.floor_char_boundary(NAME_BYTES)]);
        let has_room = self.suites.len() < MAX_NAMES;
        let tests = has_room.then(|| self.suites.entry(suite.to_owned()).or_default());
        match tests.filter(|tests| tests.len() < MAX_NAMES) {
            Some(tests) => tests.entry(name.to_owned()).or_default().add(ending, 1),
            None => self.unnamed.add(ending, 1),
        }
    }

    /// All that `censuses` have.
    pub(crate) fn of_all<'a>(censuses: impl IntoIterator<Item = &'a Self>) -> Self {
        let add = |sum: &mut Tally, more: Tally| {
            sum.0 = std::array::from_fn(|index| sum.0[index].saturating_add(more.0[index]));
        };
        let mut all = Self::default();
        for census in censuses {
            for (TestId { suite, name }, tally) in census.tests() {
                add(
                    all.suites.entry(suite.into()).or_default().entry(name.into()).or_default(),
                    tally,
                );
            }
            add(&mut all.unnamed, census.unnamed);
            all.is_cut_off |= census.is_cut_off;
            all.is_reported |= census.is_reported;
        }
        all
    }

    pub(crate) fn tests(&self) -> impl Iterator<Item = (TestId<'_>, Tally)> {
        self.suites.keys().flat_map(|suite| self.tests_in(suite))
    }

    pub(crate) fn tests_in(
        &self,
        suite: &str,
    ) -> impl Iterator<Item = (TestId<'_>, Tally)> + use<'_> {
        self.suites.get_key_value(suite).into_iter().flat_map(|(suite, tests)| {
            tests.iter().map(|(name, tally)| (TestId { suite, name }, *tally))
        })
    }

    pub(crate) fn tally(&self, test: TestId<'_>) -> Tally {
        let tally = self.suites.get(test.suite).and_then(|tests| tests.get(test.name));
        tally.copied().unwrap_or_default()
    }

    pub(crate) fn passes(&self) -> u64 {
        let tallies = self.tests().map(|(_, tally)| tally).chain([self.unnamed]);
        tallies.map(|tally| u64::from(tally.passes())).sum()
    }

    pub(crate) fn failed(&self) -> impl Iterator<Item = TestId<'_>> {
        self.tests().filter(|(_, tally)| tally.has_failed()).map(|(test, _)| test)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.suites.is_empty() && self.unnamed == Tally::default() && !self.is_reported
    }
}

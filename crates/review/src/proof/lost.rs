//! The tests that passed on the base and no longer do, and those that are new.

use std::collections::{BTreeMap, BTreeSet};

use super::definitions::Definitions;
use crate::model::{Census, FindingKind, Tally, TestEnding, TestId};

/// How the census of a change differs from that of its base.
#[derive(Default)]
pub(super) struct Difference<'a> {
    pub(super) lost: Vec<(FindingKind, TestId<'a>)>,
    /// How many fewer pass of those that have no names.
    pub(super) unnamed_lost: u64,
    /// Those that pass, and that the base does not have anywhere.
    pub(super) new: Vec<TestId<'a>>,
}

pub(super) fn compare<'a>(
    base: &'a Census,
    head: &'a Census,
    definitions: &Definitions,
) -> Difference<'a> {
    let mut gained = Gained::of(base, head, definitions);
    let [functions_then, functions_now] =
        [base, head].map(|it| passes_by(it, |test| test.split().0));
    let [suites_then, suites_now] = [base, head].map(|it| passes_by(it, |test| test.suite));
    let mut difference = Difference::default();
    let mut bodies = BTreeMap::new();
    for (test, then) in base.tests() {
        let now = head.tally(test);
        let count = then.passes().saturating_sub(now.passes());
        // A failure is the gate's business.
        if count == 0 || now.has_failed() {
            continue;
        }
        if let Some(kind) = marked(test, then, now, head) {
            difference.lost.push((kind, test));
            continue;
        }
        let name = test.own_name();
        let old: &Vec<_> = bodies.entry(name).or_insert_with(|| changed_bodies(name, definitions));
        let function = test.split().0;
        let is_defined = || !definitions.before(name).is_empty();
        // Runners make names from parameters, which may differ from run to run.
        let is_renamed_by_runner = || {
            functions_now.get(&function) >= functions_then.get(&function)
                || (suites_now.get(test.suite) >= suites_then.get(test.suite) && !is_defined())
        };
        if !(0..count).all(|_| gained.take_moved(test, old)) && !is_renamed_by_runner() {
            difference.lost.push((FindingKind::Missing, test));
        }
    }
    if head.unnamed.passes() < base.unnamed.passes() {
        let unnamed = u64::from(base.unnamed.passes() - head.unnamed.passes());
        difference.unnamed_lost = unnamed.min(base.passes().saturating_sub(head.passes()));
    }
    difference.new =
        gained.left.into_iter().filter(|(_, count)| *count > 0).map(|it| it.0).collect();
    difference
}

fn passes_by<'a, K: Ord>(census: &'a Census, key: impl Fn(TestId<'a>) -> K) -> BTreeMap<K, u64> {
    let mut passes = BTreeMap::new();
    for (test, tally) in census.tests() {
        *passes.entry(key(test)).or_default() += u64::from(tally.passes());
    }
    passes
}

/// Whether the runner still knows of `test`, and was told not to hold it to its result.
fn marked(test: TestId<'_>, then: Tally, now: Tally, head: &Census) -> Option<FindingKind> {
    let is_more_often = |ending| now.of(ending) > then.of(ending);
    let name = &format!("{}{}", test.name, TestId::SHOULD_PANIC);
    if is_more_often(TestEnding::ExpectedToFail) || head.tally(TestId { name, ..test }).passes() > 0
    {
        return Some(FindingKind::ExpectedToFail);
    }
    is_more_often(TestEnding::Skipped).then_some(FindingKind::Skipped)
}

/// The bodies that tests called `name` had, and that none of that name has any more.
pub(super) fn changed_bodies(name: &str, definitions: &Definitions) -> Vec<String> {
    let now: BTreeSet<_> = definitions.after(name).into_iter().map(|it| it.body).collect();
    let then = definitions.before(name).into_iter().map(|it| it.body);
    then.filter(|body| !now.contains(body)).collect()
}

/// The passes that a change has more than its base.
struct Gained<'a> {
    left: BTreeMap<TestId<'a>, u32>,
    by_name: BTreeMap<&'a str, Vec<TestId<'a>>>,
    names_by_body: BTreeMap<String, Vec<&'a str>>,
}

impl<'a> Gained<'a> {
    fn of(base: &Census, head: &'a Census, definitions: &Definitions) -> Self {
        let mut gained = Self {
            left: BTreeMap::new(),
            by_name: BTreeMap::new(),
            names_by_body: BTreeMap::new(),
        };
        for (test, now) in head.tests() {
            let count = now.passes().saturating_sub(base.tally(test).passes());
            if count > 0 {
                gained.left.insert(test, count);
                gained.by_name.entry(test.own_name()).or_default().push(test);
            }
        }
        for name in gained.by_name.keys() {
            for definition in definitions.after(name) {
                gained.names_by_body.entry(definition.body).or_default().push(name);
            }
        }
        gained
    }

    /// Takes the pass that is `test` in another place, if there is one. Where its name has lost
    /// `changed_bodies`, it must be under another name, with one of those.
    fn take_moved(&mut self, test: TestId<'_>, changed_bodies: &[String]) -> bool {
        let renamed =
            changed_bodies.iter().filter_map(|body| self.names_by_body.get(body)).flatten();
        let same = changed_bodies.is_empty().then(|| test.own_name());
        let others =
            renamed.copied().chain(same).filter_map(|name| self.by_name.get(name)).flatten();
        let mut others =
            others.filter(|other| other.split().1.is_empty() == test.split().1.is_empty());
        let Some(other) = others.find(|other| self.left[other] > 0) else { return false };
        self.left.entry(*other).and_modify(|count| *count -= 1);
        true
    }
}

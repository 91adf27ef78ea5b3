//! Finding how many of a stack of changes pass, in few runs of the gates.

/// Tries the whole stack first. Where that fails, it finds a change that fails on top of a part which
/// passes. Only a part that was tried counts as passing.
pub(crate) struct Bisection {
    all: usize,
    passing: usize,
    failing: Option<usize>,
}

impl Bisection {
    pub(crate) fn of(all: usize) -> Self {
        Self { all, passing: 0, failing: None }
    }

    /// How many changes, from the bottom, to try next.
    pub(crate) fn next(&self) -> Option<usize> {
        let count = self.failing.map_or(self.all, |failing| usize::midpoint(self.passing, failing));
        (count > self.passing).then_some(count)
    }

    pub(crate) fn hear(&mut self, count: usize, has_passed: bool) {
        if has_passed { self.passing = count } else { self.failing = Some(count) }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failing.is_some()
    }

    pub(crate) fn passing(&self) -> usize {
        self.passing
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_ends_at_a_pass_with_a_failure_above_it(passes in prop::collection::vec(any::<bool>(), 1..=64)) {
            let mut bisection = Bisection::of(passes.len());
            let mut runs = 0;
            while let Some(count) = bisection.next() {
                bisection.hear(count, passes[count - 1]);
                runs += 1;
            }
            let count = bisection.passing();
            prop_assert!(count == 0 || passes[count - 1]);
            prop_assert!(passes.get(count) != Some(&true) && runs <= 7);
        }
    }
}

//! Bounds on what users give. Each is far above real use; `docs/safety.md` lists them all.

use std::ops::RangeInclusive;

use crate::{Error, Result};

/// A request, task or ticket. A prompt holds it beside a plan and a diff.
const REQUEST_BYTES: usize = 2 << 20;
pub(crate) const GATE_SECONDS: RangeInclusive<u64> = 1..=7 * 86_400;
pub(crate) const FIX_ROUNDS: RangeInclusive<u64> = 0..=100;
pub(crate) const POLL_SECONDS: RangeInclusive<u64> = 1..=86_400;
pub(crate) const BUDGET: RangeInclusive<u64> = 1..=1_000_000;
pub(crate) const ATTEMPTS: RangeInclusive<u64> = 1..=100;

/// Refuses a request before anything is made for it.
pub(crate) fn ensure_fits(request: &str) -> Result<()> {
    match request.len() {
        0..=REQUEST_BYTES => Ok(()),
        _ => Err(Error::RequestTooLarge { limit: REQUEST_BYTES }),
    }
}

/// What is wrong with a setting, unless it is in range.
pub(crate) fn outside(key: &str, value: u64, range: RangeInclusive<u64>) -> Option<String> {
    let problem =
        || format!("{key} is {value}, and must be from {} to {}", range.start(), range.end());
    (!range.contains(&value)).then(problem)
}

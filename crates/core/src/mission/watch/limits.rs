//! Whether the service may start work: the day's budget, agents' usage limits, and a pause after
//! repeated failures.

use jiff::{SignedDuration, Timestamp};
use px_agents::{Meter, Scope};
use px_git::CommitId;
use serde::{Deserialize, Serialize};

use super::ticket::Cause;
use crate::Result;
use crate::mission::project::{Repository, spending};
use crate::shared::records::Records;

/// How many failures in a row from one cause pause the service.
const FAILURES_TO_PAUSE: u32 = 3;
/// px cannot see that someone has logged in again, so it tries after this long.
const PAUSE: SignedDuration = SignedDuration::from_hours(1);
const KEPT_DAYS: usize = 7;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Limits {
    /// The latest failure that may be no issue's fault, and how many like it came in a row.
    failures: Option<(Cause, u32)>,
    pause: Option<Pause>,
    /// The day of which the operator has been told that its budget is spent.
    pub(super) told_of_day: String,
    /// When the first agent is back from its usage limit.
    #[serde(skip)]
    pub(super) asleep_until: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Pause {
    cause: Cause,
    base: CommitId,
    until: Timestamp,
}

impl Limits {
    /// Hears how a job ended. Gives what to tell the operator, if the service pauses for the first time.
    pub(super) fn count(
        &mut self,
        cause: Option<Cause>,
        base: CommitId,
        now: Timestamp,
    ) -> Option<String> {
        let earlier = self.failures.take();
        let cause = cause?;
        let count = earlier.filter(|(it, _)| *it == cause).map_or(1, |(_, count)| count + 1);
        self.failures = Some((cause.clone(), count));
        if count >= FAILURES_TO_PAUSE {
            self.pause = Some(Pause { cause, base, until: now.checked_add(PAUSE).unwrap_or(now) });
        }
        self.obstacle(now).filter(|_| count == FAILURES_TO_PAUSE)
    }

    /// Ends a pause that is over, or any if that is `asked` for. Gives its cause.
    pub(super) fn end_pause(
        &mut self,
        base: CommitId,
        now: Timestamp,
        asked: bool,
    ) -> Option<Cause> {
        let is_over = |pause: &mut Pause| match pause.cause {
            Cause::RedBase => asked || pause.base != base,
            Cause::Other(_) => asked || pause.until <= now,
        };
        self.pause.take_if(is_over).map(|pause| pause.cause)
    }

    /// Why no work starts, apart from the budget.
    pub(super) fn obstacle(&self, now: Timestamp) -> Option<String> {
        let paused = self.pause.as_ref().map(|Pause { cause, .. }| {
            let end = if *cause == Cause::RedBase { "when the base moves" } else { "in an hour" };
            format!(
                "px watch pauses, since {FAILURES_TO_PAUSE} issues in a row have failed alike: \
                 {cause}. It tries again {end}, or with --resume"
            )
        });
        let asleep = self.asleep_until.filter(|until| *until > now);
        paused.or(asleep.map(|until| format!("every agent is at its limit until {until:.0}")))
    }
}

/// The account of one calendar day.
pub(super) struct Day {
    pub(super) date: String,
    pub(super) records: Records,
    pub(super) meter: Meter,
}

impl Day {
    pub(super) fn date_now(project: &Repository) -> String {
        project.context.now().date().to_string()
    }

    /// Today's, among the accounts in `days`.
    pub(super) fn open(project: &Repository, days: &Records) -> Result<Self> {
        let date = Self::date_now(project);
        let records = days.entry(&date);
        let allowance = project.config.adapters.watch.for_a_day();
        let meter =
            project.context.host.meter.inner(Scope::Day, allowance, spending::total(&records)?);
        Ok(Self { date, records, meter })
    }

    pub(super) fn discard_old(days: &Records) {
        let mut all: Vec<_> = days.entries().map(|day| day.path().to_owned()).collect();
        all.sort();
        // What cannot be removed costs only room.
        all.iter().rev().skip(KEPT_DAYS).for_each(|old| _ = std::fs::remove_dir_all(old));
    }
}

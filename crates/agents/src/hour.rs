//! The hour at which a block ends.

use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An hour on the operator's clock, written `YYYY-MM-DD HH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hour(DateTime);

/// A text that is no [`Hour`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an hour of the form YYYY-MM-DD HH")]
pub struct InvalidHour(String);

impl Hour {
    /// The first full hour at or after `time`.
    pub(crate) fn at_or_after(time: Timestamp, zone: &TimeZone) -> Self {
        let local = zone.to_datetime(time);
        let floor = Self(local.date().at(local.hour(), 0, 0, 0));
        if floor.0 == local {
            floor
        } else {
            Self(floor.0.saturating_add(SignedDuration::from_hours(1)))
        }
    }

    /// When the hour starts; the later time where clocks go back and it starts twice.
    pub(crate) fn start(self, zone: &TimeZone) -> Timestamp {
        zone.to_ambiguous_timestamp(self.0).later().unwrap_or(Timestamp::MAX)
    }
}

impl fmt::Display for Hour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:02}", self.0.date(), self.0.hour())
    }
}

impl FromStr for Hour {
    type Err = InvalidHour;

    fn from_str(text: &str) -> Result<Self, InvalidHour> {
        let parse = || {
            let (date, hour) = text.trim().split_once(' ')?;
            let hour = hour.trim().trim_end_matches(":00").parse().ok()?;
            Some(Self(date.parse::<Date>().ok()?.to_datetime(Time::new(hour, 0, 0, 0).ok()?)))
        };
        parse().ok_or_else(|| InvalidHour(text.to_owned()))
    }
}

impl Serialize for Hour {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hour {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn an_hour_reads_back_and_is_never_early(second in 0..100_000_000_000_i64) {
            let time = Timestamp::from_second(second).unwrap();
            let zone = TimeZone::get("America/New_York").unwrap();
            let hour = Hour::at_or_after(time, &zone);
            prop_assert_eq!(hour.to_string().parse::<Hour>().unwrap(), hour);
            prop_assert!(hour.start(&zone) >= time);
        }

        #[test]
        fn any_text_is_an_hour_or_refused(text in r"(2027-05-02|-9999|[0-9]{1,3}|[ :T-]|(?s:.)){0,6}") {
            if let Ok(hour) = text.parse::<Hour>() {
                prop_assert_eq!(hour.to_string().parse::<Hour>().unwrap(), hour);
            }
        }
    }
}

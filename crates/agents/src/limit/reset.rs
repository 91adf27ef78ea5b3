//! Reading when a limit resets.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

use crate::text::pattern;

/// Clocks are printed to the minute, and may be read a moment after it.
const JUST_PASSED: SignedDuration = SignedDuration::from_mins(2);
/// No plan resets less often than monthly. A later time is a misreading.
const FARTHEST: SignedDuration = SignedDuration::from_hours(366 * 24);

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

static EPOCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:resets?(?:[ _-]?(?:at|time))?\W{1,6}|reached\|)(\d{10})(?:\d{3})?\b")
});
static SECONDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)(?:retry[ _-]?after|resets_in_seconds)[\\\x22':= ]+(\d+(?:\.\d+)?)[ ]*(?:$|[^\w :.-]|\.\B)",
    )
});
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) (?: (?:again|resets?|retry|available|back|refresh\w*|renews?)\ (?:in|after) | wait(?:\ for)?
                  | retry[\ _-]?(?:after|delay) | resetdelay )
          [\\\x22':=\ ~]+ (?:about\ )?
          ( (?: (?:\d+(?:\.\d+)?\ ?|an?\ )[a-z]+ (?:,?\ (?:and\ )?)? )+ )",
    )
});
static DURATION_PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(\d+(?:\.\d+)?|\ban?\b) ?([a-z]+)"));
/// A word that announces the time, so that the timestamp of a log line is not taken for it.
static LEAD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) (?: resets?(?:[_-]?(?:at|time))? | again | until | retry(?:[_-]after)? | available
                  | renews? | access | back )\b
          (?:\ (?:at|on|after))? [\\\x22':=\ ]+",
    )
});
static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^
          (?: (?<tomorrow>tomorrow) | today | (?<weekday>mon|tue|wed|thu|fri|sat|sun)[a-z]* )? ,?\ ?
          (?: (?<iso>\d{4}-\d\d-\d\d)
            | (?: (?<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?\ (?<day>\d\d?)(?:st|nd|rd|th)?\b
                | (?<day_first>\d\d?)(?:st|nd|rd|th)?\ (?<month_last>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* )
              (?:,?\ (?<year>\d{4})\b)? )?
          (?:T|,?\ (?:at\ )?|at\ )?
          (?: (?<hour>\d\d?) (?::(?<minute>\d\d) (?::(?<second>\d\d)(?:\.\d+)?)? )? (?:\s?(?<half>[ap])\.?m\b\.?)? )?
          (?: \ ?\(? (?: (?:UTC|GMT)?(?<sign>[+-])(?<offset_hours>\d\d?)(?::?(?<offset_minutes>\d\d))?
                       | (?<zone>[a-z]+(?:/[a-z0-9_+-]+)*) ) )?",
    )
});

/// The reset time that `message` states, if it is still ahead.
pub(super) fn find(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let instant = now.timestamp();
    let after = |seconds: f64| {
        instant.checked_add(SignedDuration::try_from_secs_f64(seconds.ceil()).ok()?).ok()
    };
    let plausible =
        |time: &Timestamp| (-JUST_PASSED..FARTHEST).contains(&instant.duration_until(*time));
    let epochs =
        EPOCH.captures_iter(message).map(|c| Timestamp::from_second(c[1].parse().ok()?).ok());
    let moments = LEAD.find_iter(message).map(|lead| moment(&message[lead.end()..], now));
    let durations = DURATION.captures_iter(message).map(|found| after(seconds_in(&found[1])?));
    let seconds = SECONDS.captures_iter(message).map(|found| after(found[1].parse().ok()?));
    epochs.chain(moments).chain(durations).chain(seconds).flatten().find(plausible)
}

fn seconds_in(duration: &str) -> Option<f64> {
    let parts = DURATION_PART.captures_iter(duration).map_while(|part| {
        let unit = match part[2].to_lowercase().as_str() {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "w" | "week" | "weeks" => 604_800.0,
            _ => return None,
        };
        Some(part[1].parse().unwrap_or(1.0) * unit)
    });
    parts.reduce(|sum, part| sum + part)
}

/// The next time that matches the date, weekday or clock at the start of `text`.
fn moment(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let found = MOMENT.captures(text)?;
    let word = |name| found.name(name).map(|word| word.as_str().to_lowercase());
    let zone = zone(&found).unwrap_or_else(|| now.time_zone().clone());
    let today = zone.to_datetime(now.timestamp()).date();
    let clock = clock(&found);
    let days = || std::iter::successors(Some(today), |day| day.tomorrow().ok()).take(8);

    let dates: Vec<Date> = if let Some(iso) = word("iso") {
        vec![iso.parse().ok()?]
    } else if let Some(month) = word("month").or_else(|| word("month_last")) {
        let month = (1..).zip(MONTHS).find(|(_, name)| *name == month)?.0;
        let day = number(&found, "day").or_else(|| number(&found, "day_first"))?;
        let years = match number(&found, "year") {
            Some(year) => year..=year,
            None => today.year()..=today.year() + 1,
        };
        years.filter_map(|year| Date::new(year, month, day).ok()).collect()
    } else if let Some(weekday) = word("weekday") {
        let name = |day: &Date| WEEKDAYS.get(day.weekday().to_monday_zero_offset() as usize);
        days().filter(|day| name(day).is_some_and(|name| *name == weekday)).collect()
    } else if word("tomorrow").is_some() {
        days().skip(1).take(1).collect()
    } else {
        clock?;
        days().take(2).collect()
    };
    let times = dates.into_iter().map(|date| date.to_datetime(clock.unwrap_or(Time::midnight())));
    let mut times = times.filter_map(|time| zone.to_timestamp(time).ok());
    let next = times.find(|time| now.timestamp().duration_until(*time) > -JUST_PASSED)?;
    // A day without a year that has just gone by is a stale message, not next year's.
    let wrapped = word("year").or_else(|| word("iso")).is_none()
        && now.timestamp().duration_until(next) > SignedDuration::from_hours(62 * 24);
    (!wrapped).then_some(next)
}

fn number<T: std::str::FromStr>(found: &Captures<'_>, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

/// A bare number is no clock: it needs minutes, or "am" or "pm".
fn clock(found: &Captures<'_>) -> Option<Time> {
    let hour: i8 = number(found, "hour")?;
    let minute = number(found, "minute");
    let hour = match found.name("half") {
        Some(half) => hour % 12 + if half.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 },
        None => minute.map(|_| hour)?,
    };
    Time::new(hour, minute.unwrap_or(0), number(found, "second").unwrap_or(0), 0).ok()
}

fn zone(found: &Captures<'_>) -> Option<TimeZone> {
    if let Some(sign) = found.name("sign") {
        let minutes: i32 = number(found, "offset_minutes").unwrap_or(0);
        let seconds = (number::<i32>(found, "offset_hours")? * 60 + minutes) * 60;
        let offset = Offset::from_seconds(if sign.as_str() == "-" { -seconds } else { seconds });
        return offset.ok().map(TimeZone::fixed);
    }
    let name = found.name("zone")?.as_str();
    let name = match name {
        "Z" | "z" | "UTC" | "GMT" => return Some(TimeZone::UTC),
        "PT" | "PST" | "PDT" | "Pacific" => "America/Los_Angeles",
        "MT" | "MST" | "MDT" => "America/Denver",
        "CT" | "CDT" => "America/Chicago",
        "ET" | "EST" | "EDT" | "Eastern" => "America/New_York",
        "CET" | "CEST" => "Europe/Berlin",
        "JST" => "Asia/Tokyo",
        _ if name.contains('/') => name,
        _ => return None,
    };
    TimeZone::get(name).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form_of_reset_time() {
        // A Tuesday, 11:00 in UTC.
        let now: ZonedDateTime = "2026-06-09T13:00:00+02:00[Europe/Paris]".parse().unwrap();
        for (message, expected) in [
            ("resets at 2026-06-09T15:00:00.250Z", "2026-06-09T15:00:00Z"),
            (
                "2026-06-09T11:00:00Z ERROR reset at 2026-06-10 08:00:00 -0500",
                "2026-06-10T13:00:00Z",
            ),
            ("You will regain access on 2026-07-01 at 00:00 UTC.", "2026-07-01T00:00:00Z"),
            ("usage limit reached|1781010000", "2026-06-09T13:00:00Z"),
            (r#"{\"resetsAt\":1781010000000}"#, "2026-06-09T13:00:00Z"),
            ("resets 5pm", "2026-06-09T15:00:00Z"),
            ("will reset at 12am (America/Sao_Paulo).", "2026-06-10T03:00:00Z"),
            ("try again at 12:15\u{202f}PM.", "2026-06-10T10:15:00Z"),
            ("try again at 12:59 PM.", "2026-06-09T10:59:00Z"),
            ("resets at 17:45 or upgrade", "2026-06-09T15:45:00Z"),
            ("resets 9:00 PT", "2026-06-09T16:00:00Z"),
            ("resets Mon 9am", "2026-06-15T07:00:00Z"),
            ("try again tomorrow at 3 p.m.", "2026-06-10T13:00:00Z"),
            ("resets Jun 12 at 4pm (Etc/GMT+5)", "2026-06-12T21:00:00Z"),
            ("try again at July 2nd, 2026 6:05 AM", "2026-07-02T04:05:00Z"),
            ("resets on 20 June", "2026-06-19T22:00:00Z"),
            ("Retry-After: Tue, 09 Jun 2026 12:30:00 GMT", "2026-06-09T12:30:00Z"),
            ("Retry-After: 90\n", "2026-06-09T11:01:30Z"),
            ("retry after 5 minutes", "2026-06-09T11:05:00Z"),
            ("try again in 1 day, 2 hours and 3 minutes.", "2026-06-10T13:03:00Z"),
            ("reset after 1h2m3.5s.", "2026-06-09T12:02:04Z"),
            ("try again in an hour", "2026-06-09T12:00:00Z"),
            (r#""retryDelay": "34s""#, "2026-06-09T11:00:34Z"),
            ("Please try again in 250ms.", "2026-06-09T11:00:01Z"),
        ] {
            assert_eq!(find(message, &now), expected.parse().ok(), "{message}");
        }
        for message in [
            "2026-06-09T12:00:00Z limit reached",
            "Please wait a moment and try again later",
            "resets at 2020-01-01T00:00:00Z",
            "resets Jun 1, 3pm",
            "resets at 99:99",
            "retry 3 of 5",
            "try again in 99999999999999999999999 days",
        ] {
            assert_eq!(find(message, &now), None, "{message}");
        }
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_message_gives_a_reset_in_the_past(
            message in r"(try again |resets |retry-after: |in |at |[0-9]{1,20}|:[0-9]{2}| ?(h|m|s|days|am|pm) ?|May |2027-05-02T| \(Europe/Paris\)|(?s:.)){0,10}",
        ) {
            let now: ZonedDateTime = "2027-03-28T01:30[Europe/Paris]".parse().unwrap();
            prop_assert!(find(&message, &now).is_none_or(|reset| reset >= now.timestamp()));
        }
    }
}

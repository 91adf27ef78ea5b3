//! Telling a usage limit from any other failure.
//!
//! Only a failed run is looked at. Structured events come first, then the program's own error
//! text. Tool output and the agent's prose are never evidence: they quote such messages freely.

mod patterns;
mod reset;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::Regex;

use self::patterns::{CRASH, LIMIT, LOGGED_OUT, LOGIN_IS_BUSY, NOTICE, OTHER_LIMIT, PASSING};
use crate::adapter::{Adapter, Transcript};
use crate::process::Ending;
use crate::{Hour, text};

/// A limit that resets sooner than this is waited out.
pub(crate) const THROTTLE: Duration = Duration::from_secs(120);
/// How long a limit is taken to last when the program does not say.
const DEFAULT_BLOCK: SignedDuration = SignedDuration::from_hours(1);
/// How many of the last lines of stdout can be the program's parting words.
const PARTING_LINES: usize = 5;

/// What px makes of a finished run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`said` is always the program's own words")]
pub enum Diagnosis {
    /// It did not fail.
    Success,
    /// It hit a usage limit, which resets at a known time or is assumed to within the hour.
    Limit { resets_at: Option<Timestamp>, until: Hour, said: String },
    /// The provider did not accept its credentials.
    LoggedOut { said: String },
    /// It failed for another reason.
    Failure { said: String },
}

pub(crate) fn is_stated_in(error: &str) -> bool {
    last_match(&LIMIT, error).is_some()
}

pub(crate) fn diagnose(
    adapter: &dyn Adapter,
    own_patterns: &[Regex],
    ending: Ending,
    transcript: &Transcript,
    now: &ZonedDateTime,
) -> Diagnosis {
    if ending.is_success() && transcript.error.is_none() {
        return Diagnosis::Success;
    }
    let stderr = text::printable(&transcript.stderr.text());
    let stdout = text::printable(&transcript.plain.text());
    let error = transcript.error.as_deref().or(transcript.logged_error.as_deref());
    let mut structured = text::printable(error.unwrap_or_default());
    if let Ending::Exited(code) = ending
        && let Some(status) = adapter.status_in(code)
        && error.is_some()
    {
        structured += &format!(" (status {status})");
    }
    let parting = parting_words(&stdout);
    // Programs log the 429s that they retried, so the error that one ends on is the last word.
    let decisive = !structured.is_empty() && !structured.to_lowercase().contains("unknown error");
    let sources: &[&str] = if decisive { &[&structured] } else { &[&stderr, &parting] };

    let custom = [&structured, &stderr, &stdout].into_iter().find_map(|source| {
        let found = own_patterns.iter().find_map(|pattern| pattern.find(source))?;
        Some(from_line(source, found.start()))
    });
    let limit = custom.or_else(|| sources.iter().find_map(|source| last_match(&LIMIT, source)));
    if limit.is_some() || transcript.limit.is_some() {
        let stated = transcript.limit.flatten().filter(|time| *time > now.timestamp());
        let mut places = limit.into_iter().chain([&*structured, text::ending(&stderr, 2000)]);
        let resets_at = stated.or_else(|| places.find_map(|place| reset::find(place, now)));
        let end = resets_at.or_else(|| now.timestamp().checked_add(DEFAULT_BLOCK).ok());
        return Diagnosis::Limit {
            resets_at,
            until: Hour::at_or_after(end.unwrap_or(Timestamp::MAX), now.time_zone()),
            said: text::headline(limit.unwrap_or(&structured), 200),
        };
    }
    let logged_out = sources.iter().find_map(|source| last_match(&LOGGED_OUT, source));
    if let Some(said) = logged_out.or(transcript.is_logged_out.then_some(&structured))
        && !sources.iter().any(|source| LOGIN_IS_BUSY.is_match(source))
    {
        return Diagnosis::LoggedOut { said: text::headline(said, 200) };
    }
    let said = [&structured, &stderr].into_iter().find(|said| !said.trim().is_empty());
    Diagnosis::Failure { said: text::ending(said.map_or("", |said| said.trim()), 600).to_owned() }
}

/// Whether a run that failed met passing trouble or crashed, so that another try may do better.
pub(crate) fn is_temporary_failure(
    adapter: &dyn Adapter,
    ending: Ending,
    transcript: &Transcript,
) -> bool {
    let stderr = text::printable(&transcript.stderr.text());
    let error = transcript.error.as_deref().or(transcript.logged_error.as_deref());
    let parting = parting_words(&text::printable(&transcript.plain.text()));
    let is_passing = |text: &str| {
        text.lines().any(|line| PASSING.is_match(line) || LOGIN_IS_BUSY.is_match(line))
    };
    match ending {
        // A shell reports the signal that ended its command as 128 and the signal's number.
        Ending::Signalled(_) | Ending::Exited(129..=159) => true,
        Ending::Exited(code) if adapter.status_in(code).is_some_and(|status| status >= 500) => true,
        Ending::Exited(_) => error.map_or_else(
            || {
                is_passing(text::ending(&stderr, 2000))
                    || is_passing(&parting)
                    || CRASH.is_match(&stderr)
            },
            is_passing,
        ),
        _ => false,
    }
}

/// Those of the last lines of stdout that read as a notice, or that open with the limit itself.
fn parting_words(stdout: &str) -> String {
    let last: Vec<_> = stdout.lines().rev().filter(|line| !line.trim().is_empty()).collect();
    let opens_with_it = |line: &str| {
        let found = LIMIT.find(line).or_else(|| LOGGED_OUT.find(line));
        found.is_some_and(|found| {
            let before = &line[..found.start()];
            // Room for a name, as in "Claude AI usage limit reached", and no more.
            let is_name = |word: &str| word.ends_with(':') || !word.starts_with(char::is_lowercase);
            let words: Vec<_> = before.split_whitespace().collect();
            words.len() <= 2 && words.into_iter().all(is_name) && !before.contains(['"', '\'', '`'])
        })
    };
    let notices = last.into_iter().take(PARTING_LINES).rev();
    notices
        .filter(|line| NOTICE.is_match(line) || opens_with_it(line))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The text from the last line that matches, or from the first of a block of such lines.
fn last_match<'a>(pattern: &Regex, source: &'a str) -> Option<&'a str> {
    let mut found = None;
    let mut end = source.len();
    for line in source.split_inclusive('\n').rev() {
        end -= line.len();
        if pattern.is_match(line) && !OTHER_LIMIT.is_match(line) {
            found = Some(&source[end..]);
        } else if found.is_some() {
            break;
        }
    }
    found
}

fn from_line(source: &str, position: usize) -> &str {
    &source[source[..position].rfind('\n').map_or(0, |newline| newline + 1)..]
}

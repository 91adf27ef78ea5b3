//! The words in which programs report a limit or a failed login.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

pub(super) static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?imx)
          (usage|rate|session|weekly|daily|monthly|hourly|spend(ing)?|credit|\d-hour|opus|sonnet)
            [\ _-]?limits?[\ _-]?(has\ been\ |was\ |is\ )?(reached|exceeded|hit\b|error)
        | you(’|'|\ ha)ve\ (hit|reached)\ your\ ([\w.-]+\ ){0,3}limit
        | (exceed(s|ed)?|reached|hit)\ [^.\n]{0,40}(usage|rate|weekly)[\ _-]limit
        | rate[\ _-]?limited | too\ many\ requests
        | resource[\ _](has\ been\ )?exhausted
        | quota[\ _]?(has\ been\ |was\ |is\ )?(exceeded|exhausted|reached|error)
        | (exceeded|exhausted|reached)\ your\ [^.\n]{0,30}(quota|capacity)
        | insufficient[\ _](quota|balance|credits)
        | out\ of\ (extra\ )?(usage|credits) | credit\ balance\ is\ too\ low
        | \b(status|code|error|http(/[\d.]+)?)[\ \x22:=(]{1,4}429\b",
    )
});

/// Limits that no waiting lifts.
pub(super) static OTHER_LIMIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)dis[kc] quota|context (window|length)|prompt is too long"));

pub(super) static LOGGED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)
          \b(status|code|error|http(/[\d.]+)?)[\ \x22:=(]{1,4}401\b | 401\ unauthorized
        | (invalid|incorrect|missing)[\ _-](x-)?api[\ _-]key | api\ key\ not\ valid
        | authentication[\ _](error|failed) | not\ logged\ in | please\ run\ /login
        | (access|oauth|refresh)\ token\ (has\ expired|could\ not\ be\ refreshed)
        | oauth\ session\ expired | manual\ authorization\ is\ required
        | please\ set\ an\ auth\ method | missing\ \w+_api_key",
    )
});

/// Claude Code reports this as a failed login, though it ends when the other process is done.
pub(super) static LOGIN_IS_BUSY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)another Claude Code process is refreshing"));

/// Trouble at the provider or on the way there, which a later try may not meet.
pub(super) static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)
          \b(status(\ code)?|code|error|http(/[\d.]+)?|repeated)[\ \x22:=(]{1,4}5\d\d\b | ^\W*5(0[0234]|29)\b
        | overloaded | experiencing\ high\ (demand|load) | is\ at\ capacity
        | internal\ server\ error | bad\ gateway | service\ unavailable | gateway\ time-?out
        | stream\ (disconnected|closed|idle\ timeout) | error\ sending\ request | fetch\ failed
        | connection\ (error|reset|refused|closed|was\ closed|timed\ out) | request\ timed\ out
        | server\ disconnected | socket\ hang\ up | unable\ to\ connect | premature\ close
        | \b(ECONNRESET|ECONNREFUSED|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EPIPE)\b",
    )
});

/// How Rust, Python, Node and Bun say that a program has crashed.
pub(super) static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx) ^thread\ .*\ panicked\ at | ^Traceback\ \(most\ recent | ^FATAL\ ERROR: | ^Node\.js\ v\d
        | Bun\ has\ crashed | An\ unexpected\ critical\ error",
    )
});

/// A line that a program prints about itself, as opposed to a sentence about the work.
pub(super) static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^\W*( (api\ )?error | fatal | http | 429\b | 401\b | sorry | you(’|'|\ ha|\ a)[vr]e
        | retry-after | (please\ )?(try\ again|retry) | resets?\b )",
    )
});

//! A command's result, for people and as JSON.

use std::io::{IsTerminal, Write};

use px_core::agents::text::{headline, one_line, printable};
use px_core::doctor::{Finding, Health};
use px_core::mission::{MissionResult, State, Summary};
use px_core::{Error, Exit, Result, frontend};
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) struct Report {
    json: Value,
    text: String,
    /// Whether a pipe gets the text byte for byte.
    is_verbatim: bool,
    errors: Vec<Error>,
    exit: Exit,
}

impl Report {
    pub(crate) fn new(json: impl Serialize, text: impl Into<String>) -> Self {
        let json =
            serde_json::to_value(json).unwrap_or_else(|error| json!({"error": error.to_string()}));
        Self { json, text: text.into(), is_verbatim: false, errors: Vec::new(), exit: Exit::Done }
    }

    /// Where a mission stands after a step, whether or not the step passed.
    pub(crate) fn of_mission(summary: &Summary, outcome: Result<()>) -> Self {
        let Summary { slug, state, base, .. } = summary;
        let next =
            |command: &str| format!("{slug}: {}\nNext: px {command} {slug}", summary.standing());
        let text = match (state, summary.commit) {
            _ if outcome.is_err() => String::new(),
            (State::Done, Some(commit)) => format!("{slug}: done, as {} on {base}", commit.short()),
            (State::Done, None) => format!("{slug}: done"),
            _ if summary.awaits_approval => {
                format!("{}, and then px review {slug} --approve", next("show"))
            }
            (State::Approved, _) => next("integrate"),
            (State::Review, _) => next("review"),
            _ => next("active"),
        };
        Self::new(summary, text).failing(outcome.err())
    }

    /// A table of how each of several missions ended, or the text for `none`.
    pub(crate) fn of_missions(ran: Vec<MissionResult>, none: &str) -> Self {
        let row = |MissionResult { summary, error, .. }: &MissionResult| {
            let error = error.as_ref().map(|error| headline(&one_line(&error.to_string()), 100));
            let landed =
                summary.commit.map(|commit| format!("{} on {}", commit.short(), summary.base));
            let waits = summary.notice.clone().filter(|_| summary.awaits_approval);
            let result = error.or(landed).or(waits).or(summary.pull_request.clone());
            [summary.slug.to_string(), summary.state.to_string(), result.unwrap_or_default()]
        };
        let text = match ran.is_empty() {
            true => none.to_owned(),
            false => frontend::table(["MISSION", "STATE", "RESULT"], ran.iter().map(row)),
        };
        let entry = |MissionResult { summary, error, .. }: &MissionResult| {
            let mut entry = serde_json::to_value(summary).unwrap_or_default();
            entry["error"] = json!(error.as_ref().map(ToString::to_string));
            entry
        };
        let missions: Vec<_> = ran.iter().map(entry).collect();
        Self::new(json!({"missions": missions}), text)
            .failing(ran.into_iter().filter_map(|ran| ran.error))
    }

    pub(crate) fn of_findings(findings: &[Finding]) -> Self {
        let line = |finding: &Finding| {
            let health = match finding.health {
                Health::Ok => "ok",
                Health::Warning => "warning",
                _ => "error",
            };
            let fix = finding.fix.as_ref().map(|fix| format!("\n{:18}fix: {fix}", ""));
            format!(
                "{health:8} {:8} {}{}\n",
                finding.topic,
                finding.detail,
                fix.unwrap_or_default()
            )
        };
        let is_well = findings.iter().all(|finding| finding.health != Health::Error);
        let report = Self::new(
            json!({"ok": is_well, "findings": findings}),
            findings.iter().map(line).collect::<String>(),
        );
        if is_well { report } else { report.exiting(Exit::CouldNotRun) }
    }

    pub(crate) fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.json[key] = serde_json::to_value(value).unwrap_or_default();
        self
    }

    pub(crate) fn saying(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Adds a line to the text.
    pub(crate) fn adding(self, line: &str) -> Self {
        Self { text: format!("{}\n{line}", self.text.trim_end()), ..self }
    }

    pub(crate) fn verbatim(self) -> Self {
        Self { is_verbatim: true, ..self }
    }

    pub(crate) fn exiting(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    /// The gravest error decides the exit code.
    pub(crate) fn failing(mut self, errors: impl IntoIterator<Item = Error>) -> Self {
        self.errors.extend(errors);
        let gravity = |error: &&Error| {
            [Exit::Interrupted, Exit::CouldNotRun].map(|exit| error.exit() == exit)
        };
        if let Some(gravest) = self.errors.iter().max_by_key(gravity) {
            self.exit = gravest.exit();
            self.json["error"] = json!(gravest.to_string());
            self.json["hint"] = json!(gravest.hint());
        }
        self
    }

    pub(crate) fn into_json(self) -> (Value, Exit) {
        (self.json, self.exit)
    }

    /// A reader that has gone away is no error.
    pub(crate) fn print(self, as_json: bool) -> Exit {
        let mut errors: Vec<_> = self.errors.iter().map(frontend::error_text).collect();
        errors.dedup();
        for error in errors {
            let _ = writeln!(anstream::stderr(), "{error}");
        }
        let mut stdout = std::io::stdout();
        let _ = match () {
            () if as_json => writeln!(stdout, "{}", self.json),
            () if self.text.is_empty() => Ok(()),
            () if self.is_verbatim && !stdout.is_terminal() => write!(stdout, "{}", self.text),
            () => writeln!(stdout, "{}", printable(self.text.trim_end())),
        };
        self.exit
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        Self::new(json!({}), "").failing([error])
    }
}

//! The message of the commit that lands. It is the agent's, where the agent gave one.

use std::sync::LazyLock;

use px_agents::text::{ending, headline, printable};
use px_git::Commit;
use px_review::Work;
use regex::Regex;
use serde::Deserialize;

use super::locked::Claim;
use super::view::MissionView;
use crate::Result;
use crate::mission::project::IntegrateOptions;
use crate::mission::record::Record;

/// A longer request stays in `MISSION.md`, and out of the commit's message.
const MAX_BODY_BYTES: usize = 4 << 10;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_REPORT_BYTES: usize = 3 << 10;
const MAX_REPORTS: usize = 4;
/// How many subjects of the base show an agent the project's style.
const EXAMPLES: usize = 8;

/// The subjects of px's own commits, and of those that are not meant to last.
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^((workflow|checkpoint)\([^)]*\):|wip\b|(fixup|squash|amend)!|$)")
        .expect("the pattern is valid")
});
static TRAILER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z0-9-]+|BREAKING CHANGE): \S").expect("the pattern is valid")
});

#[derive(Deserialize)]
struct Answer {
    message: String,
}

/// The message without px's own trailers, as the reviewer sees it.
pub(crate) fn text(mission: &MissionView) -> String {
    let progress = &mission.record.progress;
    let committed = progress.committed_message.as_deref();
    let own = progress.message.as_deref().or(committed);
    let text = own.map_or_else(|| of_request(&mission.record), str::to_owned);
    with_trailers(&text, committed.map(trailers).unwrap_or_default())
}

/// The whole message, for a commit whose own is `text`.
pub(crate) fn compose(mission: &MissionView, text: &str, how: &IntegrateOptions) -> Result<String> {
    let mut added = Vec::new();
    if how.message.is_none() && !mission.project.config.keeps_records_in_notes() {
        added = mission.credits();
    }
    added.extend(mission.record.progress.issue.map(|issue| format!("Closes: #{issue}")));
    if how.signoff {
        added.push(format!("Signed-off-by: {}", mission.project.repo.user()?));
    }
    Ok(with_trailers(text, added.iter().map(String::as_str)))
}

fn of_request(Record { title, request, task_file, progress, .. }: &Record) -> String {
    // Anyone may have written an issue, and a forge obeys some words in a commit's message.
    let is_users = task_file.is_none() && progress.issue.is_none();
    let has_body = is_users && request != title && request.len() <= MAX_BODY_BYTES;
    let body = request.strip_prefix(title.as_str()).unwrap_or(request).trim();
    format!("{title}\n\n{}", printable(if has_body { body } else { "" }))
}

/// The lines of the last paragraph, if they are all trailers and it is not the subject.
fn trailers(message: &str) -> Vec<&str> {
    let last = message.trim().rsplit_once("\n\n").map(|(_, last)| last.lines().collect::<Vec<_>>());
    last.filter(|lines| lines.iter().all(|line| TRAILER.is_match(line))).unwrap_or_default()
}

fn with_trailers<'a>(message: &str, added: impl IntoIterator<Item = &'a str>) -> String {
    let mut message = message.trim().to_owned();
    for trailer in added {
        let present = trailers(&message);
        if !present.iter().any(|line| line.eq_ignore_ascii_case(trailer)) {
            message += &format!("{}{trailer}", if present.is_empty() { "\n\n" } else { "\n" });
        }
    }
    message + "\n"
}

pub(crate) fn cleaned(message: &str) -> Option<String> {
    let message = printable(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]);
    Some(message.trim().to_owned()).filter(|message| !message.is_empty())
}

/// Keeps what an agent said of its work, for the person who decides on it.
pub(crate) fn keep_report(mission: &mut Claim, work: &Work) {
    let report = printable(ending(px_agents::prose_of(work.reply()), MAX_REPORT_BYTES));
    let reports = &mut mission.record.progress.reports;
    if !report.trim().is_empty() && reports.last() != Some(&report) {
        reports.push(report);
    }
    // The first tells of the whole work, and the others of fix rounds.
    if reports.len() > MAX_REPORTS {
        reports.remove(1);
    }
}

/// Keeps the message that an agent gave in its answer, and that of its commits.
pub(crate) fn take(mission: &mut Claim, work: &Work) -> Result<()> {
    if let Some(message) = work.answer::<Answer>().ok().and_then(|it| cleaned(&it.message)) {
        mission.record.progress.message = Some(message);
    }
    read_commits(mission)
}

/// Takes the first commit's message, with the trailers of all. Later ones mostly tell of fix rounds.
pub(crate) fn read_commits(mission: &mut Claim) -> Result<()> {
    let candidate = mission.candidate()?;
    let commits = mission.project.repo.range(&[candidate.base], candidate.commit)?;
    let texts: Vec<_> = commits.iter().filter_map(|commit| cleaned(&commit.text())).collect();
    if let Some(first) = commits.iter().find(|it| is_lasting(it)).and_then(|it| cleaned(&it.text()))
    {
        let all = texts.iter().flat_map(|text| trailers(text));
        mission.record.progress.committed_message = Some(with_trailers(&first, all));
    }
    mission.save()
}

/// Like [`take`], from an agent that was asked for another message after its branch was at `before`.
pub(crate) fn take_another(mission: &mut Claim, work: &Work, before: &Commit) -> Result<()> {
    let tip = mission.project.repo.commit(mission.tip()?)?;
    if tip.id != before.id && is_lasting(&tip) {
        mission.record.progress.message = cleaned(&tip.text());
    }
    take(mission, work)
}

pub(crate) fn is_lasting(commit: &Commit) -> bool {
    !commit.is_merge() && !PASSING.is_match(&commit.subject())
}

/// The subjects of the base's latest commits.
pub(crate) fn recent_subjects(mission: &MissionView) -> Result<Vec<String>> {
    let mut subjects = Vec::new();
    let mut next = Some(mission.base_tip()?);
    // A shallow clone ends at a commit whose parent it lacks.
    while let Some(commit) = next.and_then(|id| mission.project.repo.commit(id).ok())
        && subjects.len() < EXAMPLES
    {
        // Where all work comes in by merges, the style is that of what they merge.
        let merged = commit.parents.get(1).and_then(|id| mission.project.repo.commit(*id).ok());
        subjects.push(headline(&merged.as_ref().unwrap_or(&commit).subject(), 120));
        next = commit.parents.first().copied();
    }
    Ok(subjects)
}

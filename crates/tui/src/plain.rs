//! Progress as lines on stderr, and results as a table on stdout.

use std::io::Write;

use px_core::agents::Observer;
use px_core::agents::text::{headline, printable};
use px_core::backmerge::{Candidate, Plan, RunEvent, Summary};
use px_core::git::RepoPath;
use px_core::mission::Card;
use px_core::{Event, EventKind, frontend};

const SUBJECT_WIDTH: usize = 64;

pub(crate) fn observer() -> Observer<Event> {
    Observer::new(|event: Event| {
        // The table has these, and they take no time.
        let is_routine = match &event.kind {
            EventKind::Backmerge(RunEvent::Summary(_) | RunEvent::PullRequest { .. }) => true,
            EventKind::Backmerge(RunEvent::Decision(decided)) => {
                decided.evidence.is_some() && decided.left_out.is_empty()
            }
            _ => false,
        };
        if !is_routine {
            let _ = writeln!(anstream::stderr(), "{}", frontend::event_text(&event));
        }
    })
}

pub(crate) fn list(plan: &Plan) {
    let candidates = plan.candidates();
    let row = |candidate: &Candidate| {
        let (state, why) = match (candidate.evidence, candidate.reverted_by, candidate.skip) {
            (Some(evidence), ..) => {
                let by = candidate.target_commit.map(|id| id.short()).unwrap_or_default();
                let mut why = format!("{evidence} {by}");
                if !candidate.left_out.is_empty() {
                    why += &format!(
                        ", without {}",
                        headline(&RepoPath::list(&candidate.left_out), SUBJECT_WIDTH)
                    );
                }
                ("present", why)
            }
            (_, _, Some(reason)) => ("left out", reason.to_string()),
            (_, Some(by), _) => ("missing", format!("reverted by {}", by.short())),
            _ => match (&candidate.unknown, candidate.named_by) {
                (Some(unknown), _) => {
                    ("unknown", format!("cannot read {}", printable(&unknown.path.to_string())))
                }
                (_, Some(by)) => ("missing", format!("named by {}, which is empty", by.short())),
                _ => ("missing", String::new()),
            },
        };
        [
            candidate.commit.short(),
            state.to_owned(),
            why,
            headline(&candidate.subject, SUBJECT_WIDTH),
        ]
    };
    let table =
        frontend::table(["COMMIT", "STATE", "EVIDENCE", "SUBJECT"], candidates.iter().map(row));
    let present = candidates.iter().filter(|candidate| candidate.present).count();
    let unknown: Vec<_> = candidates.iter().filter_map(|it| it.unknown.as_ref()).collect();
    let missing = candidates.len() - present - unknown.len();
    let remedy = unknown
        .first()
        .map(|it| format!("\n{} unknown, for lack of a file: {}", unknown.len(), it.remedy));
    let merges = plan.merges();
    let _ = writeln!(
        std::io::stdout(),
        "{table}\n\n{missing} missing, {present} present; merge commits, not replayed: {merges}{}",
        remedy.unwrap_or_default()
    );
}

pub(crate) fn decisions(summary: &Summary) {
    let rows = summary.decisions.iter().map(|decided| {
        let subject = headline(&decided.subject, SUBJECT_WIDTH);
        [decided.commit.short(), decided.decision.to_string(), decided.grounds(), subject]
    });
    let table = frontend::table(["COMMIT", "DECISION", "GROUNDS", "SUBJECT"], rows);
    let _ = writeln!(std::io::stdout(), "\n{table}\n");
}

pub(crate) fn summary(summary: &Summary) {
    let mut text = format!("{summary}\nReport: {}/report.md\n", summary.run_dir);
    text.extend(summary.pull_request.iter().map(|url| format!("Review: {url}\n")));
    for (command, _) in summary.next_commands() {
        text += &format!("Next:   {command}\n");
    }
    let _ = write!(std::io::stdout(), "{}", printable(&text));
}

pub(crate) fn board(cards: &[Card]) {
    let row = |Card { summary, agent, worker, .. }: &Card| {
        let mut agent = agent.as_ref().map(ToString::to_string).unwrap_or_default();
        agent.extend(worker.iter().map(|worker| format!(" on {worker}")));
        let title = headline(&summary.title, SUBJECT_WIDTH);
        [summary.slug.to_string(), summary.state.to_string(), agent, title]
    };
    let table = frontend::table(["MISSION", "STATE", "AGENT", "TITLE"], cards.iter().map(row));
    let _ = writeln!(std::io::stdout(), "{table}");
}

use px_core::Result;
use px_core::mission::LogEntry;
use serde_json::json;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

pub(super) type Args = Which;

pub(super) async fn run(which: Args, session: &Session) -> Result<Report> {
    let project = session.project()?;
    let (entries, transcripts) = project.log(which.slug())?;
    let note = project.note(which.slug())?;
    let now = session.context.host.clock.now();
    let line = |entry: &LogEntry| {
        format!(
            "{}  {}\n",
            now.time_zone().to_datetime(entry.time).strftime("%Y-%m-%d %H:%M:%S"),
            entry.text
        )
    };
    let lines: String = entries.iter().map(line).collect();
    let shown = note.as_ref().map(|note| format!("\n{note}\n")).unwrap_or_default();
    let text = format!("{lines}{shown}\nWhat the agents printed is in {}", transcripts.display());
    Ok(Report::new(json!({"entries": entries, "note": note}), text)
        .with("transcripts", transcripts.to_string_lossy()))
}

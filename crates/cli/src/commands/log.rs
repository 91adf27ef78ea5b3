use std::io::Write;
use std::time::Duration;

use px_core::Result;
use px_core::mission::LogEntry;
use serde_json::json;
use tokio::time::sleep;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,
    /// Go on printing, with its agents' output, for as long as it is running
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
}

pub(super) async fn run(Args { which, follow }: Args, session: &Session) -> Result<Report> {
    let project = session.project()?;
    let now = session.context.host.clock.now();
    let line = |entry: &LogEntry| {
        let time = now.time_zone().to_datetime(entry.time).strftime("%Y-%m-%d %H:%M:%S");
        format!("{time}  {}{}\n", if entry.output { "| " } else { "" }, entry.text)
    };
    if follow {
        let slug = project.find(which.slug())?;
        let mut last = None;
        loop {
            // In this order, nothing is written after the last reading.
            let is_running = project.is_running(&slug);
            let entries = project.live_log(&slug)?;
            let new = entries.iter().filter(|entry| Some(entry.time) > last);
            let written = write!(std::io::stdout(), "{}", new.map(line).collect::<String>());
            last = last.max(entries.last().map(|entry| entry.time));
            let pause = session.context.cancel.run_until_cancelled(sleep(FOLLOW_INTERVAL));
            if !is_running || written.is_err() || pause.await.is_none() {
                return Ok(Report::new(json!({}), ""));
            }
        }
    }
    let (entries, transcripts) = project.log(which.slug())?;
    let note = project.note(which.slug())?;
    let lines: String = entries.iter().map(line).collect();
    let shown = note.as_ref().map(|note| format!("\n{note}\n")).unwrap_or_default();
    let text = format!("{lines}{shown}\nWhat the agents printed is in {}", transcripts.display());
    Ok(Report::new(json!({"entries": entries, "note": note}), text)
        .with("transcripts", transcripts.to_string_lossy()))
}

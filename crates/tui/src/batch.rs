//! `--batch`: JSON Lines on stdout, and the rest on stderr.

use std::io::{BufWriter, Write};

use px_core::agents::Observer;
use px_core::backmerge::{Plan, RunEvent};
use px_core::{Event, EventKind, frontend};

pub(crate) fn observer(target: String) -> Observer<Event> {
    Observer::new(move |event: Event| {
        if let EventKind::Backmerge(event) = &event.kind {
            print(&mut std::io::stdout(), event, &target);
        }
        if !matches!(&event.kind, EventKind::Backmerge(run) if !matches!(run, RunEvent::BranchMoved { .. }))
        {
            let _ = writeln!(anstream::stderr(), "{}", frontend::event_text(&event));
        }
    })
}

pub(crate) fn list(plan: &Plan) {
    let mut stdout = BufWriter::new(std::io::stdout().lock());
    for candidate in plan.candidates() {
        print(&mut stdout, &RunEvent::Candidate(candidate), plan.target_ref());
    }
}

/// A reader that has gone away does not stop the run: the run folder has the same lines.
pub(crate) fn print(out: &mut impl Write, event: &RunEvent, target: &str) {
    if let Ok(line) = serde_json::to_string(&event.about(target)) {
        let _ = writeln!(out, "{line}");
    }
}

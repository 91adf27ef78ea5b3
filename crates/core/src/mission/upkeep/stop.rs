//! Stopping or interrupting a mission that another process is working on.

use std::time::{Duration, Instant};

use crate::Result;
use crate::mission::claim::interrupt::{Interrupt, LOOK_INTERVAL};
use crate::mission::project::{Repository, subject};
use crate::shared::error::MissionError;
use crate::shared::model::Slug;

const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until it has stopped. Gives its name, and whether it was running.
pub(crate) async fn stop(project: &Repository, slug: Option<&str>) -> Result<(Slug, bool)> {
    if project.context.is_an_agent_s() {
        return Err(MissionError::DecisionByAgent.into());
    }
    let slug = subject::named(project, slug)?.slug;
    let records = project.records_of(&slug);
    let was_running = records.is_claimed();
    let start = Instant::now();
    while records.is_claimed() {
        // Each time, since a process that has only just taken it clears what was there.
        Interrupt::Stop.send(&records)?;
        if start.elapsed() > PATIENCE {
            return Err(MissionError::StillRunning(slug).into());
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
        project.context.check_cancelled()?;
    }
    Ok((slug, was_running))
}

pub(crate) fn interrupt(project: &Repository, slug: &Slug) -> Result<()> {
    let records = project.records_of(slug);
    if records.is_claimed() { Interrupt::Message.send(&records) } else { Ok(()) }
}

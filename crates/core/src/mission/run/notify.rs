//! The operator's command for when a mission needs a person, lands or fails.

use std::time::Duration;

use px_agents::process::Process;
use px_agents::{Registry, text};

use crate::mission::claim::MissionView;
use crate::mission::record::Summary;
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::{Error, Exit, Result};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_TEXT_BYTES: usize = 4 << 10;

/// Runs it for the `outcome` of a command that found the mission as `before`.
pub(crate) async fn after(mission: &MissionView, before: &Summary, outcome: &Result<()>) {
    let now = mission.summary();
    let (event, said) = match outcome {
        Ok(()) if now.state == State::Done && before.state != State::Done => {
            ("landed", format!("{} has landed on {}", now.slug, now.base))
        }
        Ok(()) => return,
        Err(error) if error.exit() == Exit::Interrupted => return,
        // They have been told of this one.
        Err(_) if now.attention.is_some() && now.attention == before.attention => return,
        Err(
            error @ (Error::Loop(px_review::Error::NeedsWaiver(_))
            | Error::Mission(
                MissionError::NeedsPerson { .. }
                | MissionError::AwaitsPerson { .. }
                | MissionError::PullWaits { .. },
            )),
        ) => ("attention", error.to_string()),
        Err(error) => ("failed", error.to_string()),
    };
    let context = &mission.project.context;
    let Ok(registry) = Registry::load(&context.host) else { return };
    let Some(command) = registry.notify_command() else { return };
    let said = text::printable(&said[..said.floor_char_boundary(MAX_TEXT_BYTES)]);
    let env = context.child_env().with("PX_EVENT", event).with("PX_SLUG", now.slug.as_str());
    let mut process = Process::shell(command, mission.project.home(), &env.with("PX_TEXT", said));
    process.input = serde_json::to_vec(&now).unwrap_or_default();
    process.time_limit = Some(TIME_LIMIT);
    match process.run(&context.cancel, |_| {}).await {
        Ok(finished) if finished.ending.is_success() => {}
        Ok(finished) => context.warn(format!("the notify command failed: {}", finished.ending)),
        Err(error) => context.warn(format!("the notify command failed: {error}")),
    }
}

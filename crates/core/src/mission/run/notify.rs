//! The operator's command for when a mission needs a person, lands or fails.

use std::time::Duration;

use px_agents::process::Process;
use px_agents::{Registry, text};

use crate::mission::claim::MissionView;
use crate::mission::project::Repository;
use crate::mission::record::Summary;
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::{Error, Exit, Result};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_TEXT_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notice {
    Attention,
    Landed,
    Failed,
    /// `px watch` starts no more work for now.
    Paused,
}

/// Whether `error` only says that a person must decide something.
pub(crate) fn is_for_a_person(error: &Error) -> bool {
    matches!(
        error,
        Error::Loop(px_review::Error::NeedsWaiver(_))
            | Error::Mission(
                MissionError::NeedsPerson { .. }
                    | MissionError::AwaitsPerson { .. }
                    | MissionError::PullWaits { .. }
            )
    )
}

/// Runs it for the `outcome` of a command that found the mission as `before`. A service tries some
/// things again, so it decides for itself.
pub(crate) async fn after(mission: &MissionView, before: &Summary, outcome: &Result<()>) {
    let now = mission.summary();
    let (notice, said) = match outcome {
        _ if mission.project.context.is_unattended => return,
        Ok(()) if now.state == State::Done && before.state != State::Done => {
            (Notice::Landed, format!("{} has landed on {}", now.slug, now.base))
        }
        Ok(()) if now.awaits_approval && !before.awaits_approval => {
            (Notice::Attention, format!("{}: {}", now.slug, now.notice.clone().unwrap_or_default()))
        }
        Ok(()) => return,
        Err(error) if error.exit() == Exit::Interrupted => return,
        // They have been told of this one.
        Err(_) if now.attention.is_some() && now.attention == before.attention => return,
        Err(error) if is_for_a_person(error) => (Notice::Attention, error.to_string()),
        Err(error) => (Notice::Failed, error.to_string()),
    };
    send(&mission.project, notice, Some(&now), &said).await;
}

pub(crate) async fn send(
    project: &Repository,
    notice: Notice,
    about: Option<&Summary>,
    said: &str,
) {
    let context = &project.context;
    let Ok(registry) = Registry::load(&context.host) else { return };
    let Some(command) = registry.notify_command() else { return };
    let event = match notice {
        Notice::Attention => "attention",
        Notice::Landed => "landed",
        Notice::Failed => "failed",
        Notice::Paused => "paused",
    };
    let said = text::printable(&said[..said.floor_char_boundary(MAX_TEXT_BYTES)]);
    let slug = about.map_or("", |mission| mission.slug.as_str());
    let env = context.child_env().with("PX_EVENT", event).with("PX_SLUG", slug);
    let mut process = Process::shell(command, project.home(), &env.with("PX_TEXT", said));
    process.input = serde_json::to_vec(&about).unwrap_or_default();
    process.time_limit = Some(TIME_LIMIT);
    match process.run(&context.cancel, |_| {}).await {
        Ok(finished) if finished.ending.is_success() => {}
        Ok(finished) => context.warn(format!("the notify command failed: {}", finished.ending)),
        Err(error) => context.warn(format!("the notify command failed: {error}")),
    }
}

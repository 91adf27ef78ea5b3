//! Asking another program, within the limits for a look-up.

use std::time::Duration;

use px_agents::process::{Activity, Process};
use px_agents::{store, text};

use super::settings::Settings;
use crate::shared::UserRepo;

const MAX_LOOKUP_BYTES: usize = 256 << 10;

/// What it printed, or why it failed.
pub(super) async fn ask(
    user_repo: &UserRepo,
    settings: &Settings,
    words: &[&str],
) -> Result<String, String> {
    let env = user_repo.context.child_env();
    let dir = user_repo.checkout.path();
    let program = env.find_program(words[0], dir).ok_or("the program is not installed")?;
    let mut process = Process::new(&program, dir, &env).args(&words[1..]);
    process.time_limit = Some(Duration::from_millis(settings.timeout_ms.into()));
    let mut failure = String::new();
    for _ in 0..=settings.retries {
        let mut start = Vec::new();
        let mut length = 0;
        let finished = process.clone().run(&user_repo.context.cancel, |activity| {
            if let Activity::Stdout(bytes) = activity {
                start.extend(bytes.iter().take(MAX_LOOKUP_BYTES - start.len()));
                length += bytes.len();
            }
        });
        let finished = finished.await.map_err(|error| error.to_string())?;
        if finished.ending.is_success() {
            let cut = if length > start.len() { "\n[the rest was cut]" } else { "" };
            return Ok(format!("{}{cut}", store::decode(&start).trim()));
        }
        failure = format!("{}\n{}", finished.ending, text::ending(&finished.stderr, 500));
    }
    Err(failure)
}

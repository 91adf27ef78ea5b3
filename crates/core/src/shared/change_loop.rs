//! The one place where a loop is built.

use std::path::Path;

use px_agents::Launcher;
use px_git::Repo;
use px_review::{ChangeLoop, Retries, Scratch};

use super::settings::Config;
use crate::{Context, Error};

/// The loop for `repo`. `home` is the user's checkout, which has the files to copy. Without a
/// `launcher`, it starts no agent.
pub(crate) fn build(
    context: &Context,
    repo: &Repo,
    scratch: &Scratch,
    config: &Config,
    home: &Path,
    launcher: Option<&Launcher>,
) -> ChangeLoop {
    let clock = context.host.clock.clone();
    let cancel = context.cancel.clone();
    let change_loop =
        ChangeLoop::new(repo.clone(), scratch.clone(), context.child_env(), clock, cancel)
            .observed_by(context.loop_observer())
            .also_checking(context.checks.clone())
            .preparing(config.preparation(home))
            .with_fresh_checkouts(config.adapters.verification.clean_checkout);
    match launcher {
        Some(launcher) => change_loop.with_launcher(launcher.clone()),
        None => change_loop,
    }
}

/// Whether the work that failed with `error` is to be begun again.
pub(crate) fn may_retry(
    retries: &mut Retries,
    context: &Context,
    repo: &Repo,
    error: &Error,
) -> bool {
    let Error::Git(error) = error else { return false };
    let is_allowed = !context.cancel.is_cancelled() && retries.allow(repo, error);
    if let (true, px_git::Error::BranchMoved { branch, .. }) = (is_allowed, error) {
        context.note(format!("{branch} moved meanwhile; starting over on its new tip"));
    }
    is_allowed
}

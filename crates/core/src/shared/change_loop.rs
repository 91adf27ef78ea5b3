//! The one place where a loop is built.

use std::path::{Path, PathBuf};

use px_agents::{Launcher, Sandbox};
use px_git::Repo;
use px_review::{ChangeLoop, Retries, Scratch, Setup};

use super::records::Records;
use super::settings::{Config, FILE_NAME};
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
    let verification = &config.adapters.verification;
    let mut setup = Setup::new(repo.clone(), context.host.clone(), context.cancel.clone())
        .confined_by(sandbox(context, repo, config), home);
    setup.launcher = launcher.cloned();
    setup.scratch = Some(scratch.clone());
    setup.env = context.child_env();
    setup.observer = context.loop_observer();
    setup.checks.clone_from(&context.checks);
    setup.preparation = config.preparation(home);
    setup.reuses_passes = !context.no_cache;
    setup.junit.clone_from(&verification.junit);
    setup.fresh_checkouts = verification.clean_checkout;
    setup.workers = context.workers.clone().map(|workers| (workers, verification.labels.clone()));
    if setup.workers.is_some() && !config.adapters.missions.copy_files.is_empty() {
        context.warn_once("copyFiles are not sent to workers: they may hold credentials");
    }
    ChangeLoop::new(setup)
}

pub(crate) fn sandbox(context: &Context, repo: &Repo, config: &Config) -> Sandbox {
    let main = repo.worktrees().unwrap_or_default().into_iter().find(|worktree| worktree.is_main);
    let root = main.map_or_else(|| repo.common_dir().to_owned(), |main| main.path);
    // What `px status`, `diff`, `verify` and `checkpoint` read when an agent runs them.
    let backlog = config.adapters.tasks.storage.folders().map(|it| it.as_path().to_owned());
    let names = [
        FILE_NAME,
        "config/integration-pipelines.json",
        "config/state-map.json",
        "backlog/config.yml",
    ];
    let for_px =
        names.map(Into::into).into_iter().chain(backlog).map(|name: PathBuf| root.join(name));
    // A change that has landed may have made one of them a link.
    let for_px =
        for_px.filter(|path| path.canonicalize().is_ok_and(|real| real.starts_with(&root)));
    // No mission has this name. It keeps a step out of the worktrees that are made while it runs.
    let later = config.worktree_path(&root, "<slug>");
    Sandbox::of(&context.host)
        .in_repository(repo.common_dir())
        .tightened_by(config.adapters.sandbox.clone())
        .protecting(context.protected.iter().cloned().chain([later]))
        .showing_agents(for_px.chain([Records::of(repo, "missions").path().to_owned()]))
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
        context.loop_observer().emit(px_review::Event::StartingOver { branch: branch.clone() });
    }
    is_allowed
}

//! The one place where a loop is built.

use std::path::{Path, PathBuf};

use px_agents::{Launcher, Sandbox};
use px_git::Repo;
use px_review::{ChangeLoop, Retries, Scratch};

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
    let clock = context.host.clock.clone();
    let cancel = context.cancel.clone();
    let change_loop =
        ChangeLoop::new(repo.clone(), scratch.clone(), context.child_env(), clock, cancel)
            .observed_by(context.loop_observer())
            .confined_by(sandbox(context, repo, config), home)
            .preparing(config.preparation(home))
            .reusing_passes(!context.no_cache)
            .with_fresh_checkouts(config.adapters.verification.clean_checkout);
    let change_loop = match context.workers.clone() {
        Some(workers) => {
            if config.preparation(home).copy.is_some_and(|(_, files)| !files.is_empty()) {
                let _ = context.check_once("copyFiles on workers", &[], || {
                    context.warn("copyFiles are not sent to workers: they may hold credentials");
                    Ok::<_, ()>(())
                });
            }
            change_loop.on_workers(workers, config.adapters.verification.labels.clone())
        }
        None => change_loop,
    };
    let change_loop = change_loop
        .also_checking(context.checks.clone())
        .needing_no_gate(config.adapters.verification.no_tests);
    match launcher {
        Some(launcher) => change_loop.with_launcher(launcher.clone()),
        None => change_loop,
    }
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

//! The paths that each level lets a step write to and read.

use std::path::{Path, PathBuf};

use px_os::sandbox::{Access, PathRules, real_path};

use super::{Confinement, Mechanism, UserPath, places, programs};
use crate::Environment;

/// The rules for a step that starts in `dir`. It makes the folders that the step could not.
pub(super) fn for_step(step: &Confinement, env: &Environment, dir: &Path) -> PathRules {
    let is_closed = step.is_strict() || step.is_read_only;
    let mut rules = if is_closed { PathRules::read_only() } else { PathRules::writable() };
    let mut open = Vec::new();
    if let Some(program) = step.program {
        program.create_state(env);
        open.extend(program.state(env));
    }
    let caches = if is_closed { Vec::new() } else { create_caches(env) };
    let listed = |paths: &[UserPath]| -> Vec<_> {
        paths.iter().filter_map(|path| path.under(env.get("HOME").map(Path::new))).collect()
    };
    let writable = listed(&step.settings.writable);
    for path in writable.iter().filter(|path| path.symlink_metadata().is_err()) {
        let _ = std::fs::create_dir_all(path);
    }

    // Opening a folder must not open what is protected inside it.
    for path in open.iter().chain(&writable).filter(|_| is_closed) {
        rules.allow(path, Access::Write);
    }
    for path in protected(step, env) {
        rules.restrict(&path, Access::Read);
    }
    if step.is_strict() {
        let logins = programs::ALL.into_iter().flat_map(|program| program.state(env));
        let secrets = logins.filter(|path| !open.contains(path)).chain(step.credentials.clone());
        for path in secrets.filter(|path| path.exists()) {
            rules.restrict(&path, Access::Hidden);
        }
    }
    step.stand_ins.keys().for_each(|path| rules.restrict(path, Access::Hidden));
    listed(&step.settings.readable).iter().for_each(|path| rules.allow(path, Access::Read));
    // The home folder itself may be a checkout.
    let is_protected = |path: &Path| step.protected.iter().any(|other| other == path);
    for path in open.iter().chain(caches.iter().filter(|path| !is_protected(path))).chain(&writable)
    {
        rules.allow(path, Access::Write);
    }
    rules.set(dir, if step.is_read_only { Access::Read } else { Access::Write });
    let caches = Some(&step.caches).filter(|_| step.is_strict());
    step.own.iter().chain(caches).for_each(|path| rules.set(path, Access::Write));
    rules
}

fn create_caches(env: &Environment) -> Vec<PathBuf> {
    let mut caches = Vec::new();
    for (program, folders) in places::CACHES {
        if env.find_program(program, "/".as_ref()).is_some() {
            places::create(folders, env);
            caches.extend(places::find(folders, env));
        }
    }
    caches
}

fn protected(step: &Confinement, env: &Environment) -> Vec<PathBuf> {
    let mut paths = vec![step.home.clone(), step.home.join("agents.json"), "/etc".into()];
    paths.extend(step.protected.iter().cloned());
    paths.extend(places::find(places::START_UP, env));
    paths.extend(
        places::find(places::START_UP_IF_PRESENT, env).into_iter().filter(|it| it.exists()),
    );
    paths.extend(std::env::current_exe());
    if let Some(Mechanism::Bubblewrap(program)) = &step.mechanism {
        paths.push(program.clone());
    }
    let folders = std::env::split_paths(env.get("PATH").unwrap_or_default());
    for folder in folders.filter(|folder| folder.is_absolute()) {
        // The system's own folders have too many links to follow for each step.
        if env.get("HOME").is_some_and(|home| folder.starts_with(home)) {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let links = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()));
            paths.extend(links.map(|link| link.path()).filter(|link| link.exists()));
        }
        paths.push(folder);
    }
    // Each rule costs time, so there is none for what the user could not change anyway.
    paths.retain(|path| px_os::may_change(path) || px_os::may_change(&real_path(path)));
    paths.sort();
    paths
}

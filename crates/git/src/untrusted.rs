//! Keeping git from running a program that a checkout holds.

use std::ffi::OsString;

use crate::Repo;
use crate::program::NO_HOOKS;

/// Settings that turn off every hook: those in a folder, and those that git's config defines.
pub(crate) fn no_hooks(repo: &Repo) -> Vec<OsString> {
    let keys = repo.config_entries().unwrap_or_default().iter().map(|(key, _)| key);
    let hooks =
        keys.filter(|key| key.starts_with("hook.")).filter_map(|it| it.strip_suffix(".event"));
    hooks.map(|hook| format!("{hook}.enabled=false").into()).chain([NO_HOOKS.into()]).collect()
}

/// Settings for git in a checkout whose files an agent may have chosen.
///
/// The user's own settings can name a hook, a monitor or a filter by a relative path, which would
/// find the candidate's file.
pub(crate) fn settings(repo: &Repo) -> Vec<OsString> {
    let mut settings = no_hooks(repo);
    settings.extend(["core.fsmonitor=false", "submodule.recurse=false"].map(Into::into));
    settings.extend(filters(repo));
    settings
}

/// Settings that run each filter in the user's folder, and with the repository's own git folder,
/// where it may keep a key.
pub(crate) fn filters(repo: &Repo) -> Vec<OsString> {
    let mut settings = Vec::new();
    // Where they cannot be listed, git cannot read them either.
    for (key, command) in repo.config_entries().unwrap_or_default() {
        let is_filter = key.starts_with("filter.") && !key.ends_with(".required");
        // Git LFS looks at the checkout, and runs nothing from it.
        if is_filter && !command.is_empty() && !command.starts_with("git-lfs ") {
            let mut setting = OsString::from(format!("{key}=cd "));
            setting.push(px_os::shell_word(repo.command_dir().as_os_str()));
            setting.push(" || exit; export GIT_DIR=");
            setting.push(px_os::shell_word(repo.common_dir().as_os_str()));
            setting.push(format!("; {command}"));
            settings.push(setting);
        }
    }
    settings
}

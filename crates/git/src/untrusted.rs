//! Keeping git from running a program that a checkout holds.

use std::ffi::OsString;

use crate::Repo;
use crate::program::NO_HOOKS;

/// Settings for git in a checkout whose files an agent may have chosen.
///
/// The user's own settings can name a hook, a monitor or a filter by a relative path, which would
/// find the candidate's file. Filters are needed, so they run in the user's folder.
pub(crate) fn settings(repo: &Repo) -> Vec<OsString> {
    let fixed = [NO_HOOKS, "core.fsmonitor=false", "submodule.recurse=false"];
    let mut settings: Vec<OsString> = fixed.map(Into::into).into();
    // Where they cannot be listed, git cannot read them either.
    for (key, command) in repo.config_entries().unwrap_or_default() {
        let is_filter = key.starts_with("filter.") && !key.ends_with(".required");
        // Git LFS looks at the checkout, and runs nothing from it.
        if is_filter && !command.is_empty() && !command.starts_with("git-lfs ") {
            let mut setting = OsString::from(format!("{key}=cd "));
            setting.push(px_os::shell_word(repo.command_dir().as_os_str()));
            setting.push(format!(" || exit; {command}"));
            settings.push(setting);
        }
    }
    settings
}

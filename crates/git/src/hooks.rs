//! The user's hooks.

use std::path::PathBuf;

use crate::program::path_from;
use crate::{Checkout, Repo, RepoPath, Result};

impl Repo {
    /// The folder of hooks, where `core.hooksPath` puts it inside each checkout.
    pub fn hooks_folder(&self) -> Result<Option<RepoPath>> {
        let is_inside = |path: &&str| {
            !path.starts_with(['/', '~', '%'])
                && path.split('/').all(|it| it != ".." && it != ".git")
        };
        let folder = self.config("core.hookspath")?.filter(is_inside).map(RepoPath::from);
        Ok(folder.filter(|folder| !folder.as_bytes().is_empty()))
    }
}

impl Checkout {
    /// Whether `git commit` would run a hook here that can refuse or change a commit.
    pub fn has_commit_hooks(&self) -> Result<bool> {
        self.has_hook(&["pre-commit", "prepare-commit-msg", "commit-msg"])
    }

    /// Whether any of these hooks is set up here, as a file or in git's config.
    pub fn has_hook(&self, names: &[&str]) -> Result<bool> {
        let is_configured = |(key, event): &(String, String)| {
            key.starts_with("hook.") && key.ends_with(".event") && names.contains(&event.as_str())
        };
        let hooks = self.hooks_dir()?;
        let is_file = |hook: &&str| {
            hooks.join(hook).metadata().is_ok_and(|file| px_os::is_executable_by_anyone(&file))
        };
        Ok(names.iter().any(is_file) || self.repo().config_entries()?.iter().any(is_configured))
    }

    fn hooks_dir(&self) -> Result<PathBuf> {
        if self.repo().config("core.hookspath")?.is_none() {
            return Ok(self.repo().common_dir().join("hooks"));
        }
        let call = self.repo().git("config --type=path core.hooksPath");
        let listed = call.env("GIT_DIR", self.git_dir()).output()?.stdout;
        Ok(self.path().join(path_from(listed.trim_ascii_end())))
    }
}

//! What decides where a repository's branches stand and which programs git runs in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::program::fields;
use crate::{BranchName, CommitId, Repo, Result};

/// The endings of settings that everyday commands write, and that name no program.
const EVERYDAY: [(&str, &[&str]); 7] = [
    ("notes.", &[".rewriteref"]),
    ("branch.", &[""]),
    ("gui.", &[""]),
    ("user.", &[".name", ".email"]),
    ("lfs.", &[".repositoryformatversion", ".access", ".locksverify"]),
    ("remote.", &[".url", ".fetch", ".gh-resolved"]),
    ("submodule.", &[".url", ".active"]),
];

/// The branches, hooks and settings of a repository at one moment.
#[derive(Debug)]
pub struct Controls {
    branches: BTreeMap<BranchName, CommitId>,
    hooks: BTreeMap<PathBuf, Option<[(i64, i64); 2]>>,
    config: Vec<u8>,
}

/// A difference between two [`Controls`].
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum ControlChange {
    /// A branch was made or moved. `reason` is what its reflog says of that, if anything.
    Branch { name: BranchName, from: Option<CommitId>, to: CommitId, reason: Option<String> },
    /// A branch is gone or broken, and git did not delete it.
    Wrecked(BranchName),
    /// A hook was made, changed or removed.
    Hook(PathBuf),
    /// So was a setting, other than those that everyday commands write.
    Setting(String),
}

impl Repo {
    /// Reads them, and starts no process.
    pub fn controls(&self) -> Result<Controls> {
        let hooks = self.common_dir().join("hooks").read_dir().into_iter().flatten().flatten();
        let dated = |path: PathBuf| {
            let times = path.metadata().ok().map(|file| px_os::file_times(&file));
            (path, times)
        };
        let branches = self.all_refs()?.into_iter().filter_map(|found| {
            let name = BranchName::from_full(found.name.as_bstr())?;
            Some((name, CommitId(found.target.try_id()?.into())))
        });
        Ok(Controls {
            branches: branches.collect(),
            hooks: hooks.map(|hook| dated(hook.path())).collect(),
            config: std::fs::read(self.common_dir().join("config")).unwrap_or_default(),
        })
    }

    /// What has changed since `before`.
    pub fn control_changes(&self, before: &Controls) -> Result<Vec<ControlChange>> {
        let after = self.controls()?;
        let mut changes = Vec::new();
        for name in before.branches.keys().filter(|name| !after.branches.contains_key(name)) {
            // Git deletes a branch's reflog first. The listing may have missed a ref as it moved.
            let has_reflog = || self.common_dir().join("logs").join(name.full()).is_file();
            if !matches!(self.branch(name), Ok(Some(_))) && has_reflog() {
                changes.push(ControlChange::Wrecked(name.clone()));
            }
        }
        for (name, to) in after.branches {
            let from = before.branches.get(&name).copied();
            if from != Some(to) {
                let reason = self.reason_for_move(&name, to);
                changes.push(ControlChange::Branch { name, from, to, reason });
            }
        }
        let hooks: BTreeSet<_> = before.hooks.keys().chain(after.hooks.keys()).collect();
        let differs = |hook: &&PathBuf| before.hooks.get(*hook) != after.hooks.get(*hook);
        changes.extend(hooks.into_iter().filter(differs).cloned().map(ControlChange::Hook));
        if before.config != after.config {
            let old = self.settings_in(&before.config)?;
            let new = self.settings_in(&after.config)?;
            let keys: BTreeSet<_> = old.symmetric_difference(&new).map(|(key, _)| key).collect();
            let unusual = keys.into_iter().filter(|key| !is_everyday(key));
            changes.extend(unusual.cloned().map(ControlChange::Setting));
        }
        Ok(changes)
    }

    fn reason_for_move(&self, name: &BranchName, to: CommitId) -> Option<String> {
        let (_, reason) = self.reflog(name).ok()?.into_iter().find(|(tip, _)| *tip == to)?;
        Some(reason).filter(|reason| !reason.is_empty())
    }

    fn settings_in(&self, file: &[u8]) -> Result<BTreeSet<(String, String)>> {
        let listed = self.git("config --file - --list -z").input(file).run()?;
        let setting = |field: &[u8]| {
            let (key, value) = field.split_once_str("\n").unwrap_or((field, b""));
            (key.to_str_lossy().into_owned(), value.to_str_lossy().into_owned())
        };
        Ok(fields(&listed).map(setting).collect())
    }

    /// Every place through which the repository can be changed: its checkouts, its git folder, the
    /// objects that it borrows, the user's settings and hooks, and git itself.
    pub fn controlling_paths(&self) -> Result<Vec<PathBuf>> {
        let git = self.program();
        let common = self.common_dir();
        let mut paths = vec![git.path().to_owned(), common.to_owned()];
        paths.extend(["hooks", "config", "objects"].map(|name| common.join(name)));
        let hooks = common.join("hooks").read_dir().into_iter().flatten().flatten();
        paths.extend(hooks.map(|hook| hook.path()).filter(|hook| hook.is_symlink()));
        paths.extend(self.worktrees()?.into_iter().map(|worktree| worktree.path));
        paths.extend(self.gix().objects.store_ref().alternate_db_paths().unwrap_or_default());

        let home = git.var("HOME").map(Path::new);
        let xdg = git.var("XDG_CONFIG_HOME").map(PathBuf::from);
        paths.extend(home.map(|home| home.join(".gitconfig")));
        paths.extend(xdg.or(home.map(|home| home.join(".config"))).map(|xdg| xdg.join("git")));
        let named = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].map(|name| git.var(name));
        paths.extend(named.into_iter().flatten().map(PathBuf::from));
        for (key, value) in self.config_entries()? {
            let is_include = key.starts_with("include") && key.ends_with(".path");
            match (value.strip_prefix("~/"), home) {
                _ if !is_include && key != "core.hookspath" => {}
                (Some(inside), Some(home)) => paths.push(home.join(inside)),
                // Which file a relative one came from is not known.
                _ if is_include => {
                    paths.extend(home.iter().chain([&common]).map(|it| it.join(value)))
                }
                _ => paths.push(value.into()),
            }
        }
        paths.retain(|path| path.is_absolute() && !path.starts_with("/dev"));
        Ok(paths)
    }
}

fn is_everyday(key: &str) -> bool {
    EVERYDAY.iter().any(|(section, endings)| {
        key.starts_with(section) && endings.iter().any(|ending| key.ends_with(ending))
    })
}
